#include "cotangent/graph/graph.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/cloner.h"

namespace cotangent {
namespace {

SDVariable AddHolder(Ir& ir, std::string name, VariableKind kind, NDArray array, bool trainable) {
  const Workspace::Pause on_the_heap;
  array = array.To(Device::kCpu);
  if (!array.IsSoleOwner() || !array.IsContiguous()) array = array.Dup();
  TensorType type = TypeOf(array);
  return ir.AddSource({std::move(name), std::move(type), kind, std::move(array), trainable});
}

std::vector<ValueId> RootIds(const Ir& ir, const std::vector<SDVariable>& variables) {
  std::vector<ValueId> ids;
  ids.reserve(variables.size());
  for (const SDVariable& variable : variables) ids.push_back(ir.RootIdOf(variable));
  return ids;
}

// Marks, by id, the values with a path that passes `test`.
template <typename Test>
std::vector<bool> WithPath(const Ir& ir, Test test) {
  std::vector<bool> found(ir.value_count());
  for (const ModulePath& path : ir.record().paths.all()) {
    if (test(path)) found[path.value] = true;
  }
  return found;
}

}  // namespace

Graph::Graph() : ir_(Ir::Create()) {}

Ir& Graph::ir() const {
  if (!ir_) Fail(ErrorCode::kInvalidArgument, "this Graph has been moved from.");
  return *ir_;
}

Graph Graph::Clone() const { return Graph(CloneGraph(ir())); }

Graph Graph::WithFloatType(DataType dtype) const {
  if (!IsFloat(dtype)) Fail(ErrorCode::kTypeMismatch, dtype, " is not a float type.");
  return Graph(CloneGraph(ir(), {.float_type = dtype}));
}

Graph Graph::WithTypes(const std::map<std::string, DataType, std::less<>>& types) const {
  CloneOptions options;
  for (const auto& [name, dtype] : types) {
    if (Get(name).kind() == VariableKind::kComputed) {
      Fail(ErrorCode::kInvalidArgument, Quoted(name), " is computed, and takes its type from its ",
           "op. Use WithFloatType, or Cast.");
    }
    options.source_types.emplace(Get(name).id(), dtype);
  }
  return Graph(CloneGraph(ir(), options));
}

SDVariable Graph::Placeholder(std::string_view name, DataType dtype, Dims shape) {
  const std::string scoped = ir().names().Scoped(name);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != -1) continue;
    std::string symbol = Text(scoped, '.', axis);
    if (IsValueSymbol(symbol)) symbol.insert(0, 1, '_');
    while (ir().FindSymbol(symbol)) symbol += '_';
    shape[axis] = Dim::Symbol(symbol);
  }
  return ir().AddSource({scoped, {dtype, std::move(shape)}, VariableKind::kPlaceholder});
}

SDVariable Graph::Variable(std::string_view name, NDArray value, VariableOptions options) {
  return AddHolder(ir(), ir().names().Scoped(name), VariableKind::kVariable, std::move(value),
                   options.trainable);
}

SDVariable Graph::Constant(std::string_view name, NDArray value) {
  return AddHolder(ir(), ir().names().Scoped(name), VariableKind::kConstant, std::move(value),
                   false);
}

SDVariable Graph::Constant(NDArray value) {
  return AddHolder(ir(), ir().names().Fresh("constant"), VariableKind::kConstant, std::move(value),
                   false);
}

bool Graph::Has(std::string_view name) const {
  return ir().names().Find(name) || ir().record().paths.Find(name);
}

SDVariable Graph::Get(std::string_view name) const { return ir().Handle(ir().Find(name)); }

std::vector<SDVariable> Graph::Variables() const {
  std::vector<ValueId> ids = ir().sources();
  for (const NodeId id : ir().region(kRootRegion).nodes) {
    const std::vector<ValueId>& outputs = ir().node(id).outputs;
    ids.insert(ids.end(), outputs.begin(), outputs.end());
  }
  std::ranges::sort(ids);
  return ir().Handles(ids);
}

std::vector<SDVariable> Graph::Variables(VariableKind kind) const {
  std::vector<SDVariable> variables = Variables();
  std::erase_if(variables, [&](const SDVariable& variable) { return variable.kind() != kind; });
  return variables;
}

std::vector<SDVariable> Graph::TrainableVariables() const {
  std::vector<SDVariable> variables = ir().Handles(ir().sources());
  std::erase_if(variables, [](const SDVariable& variable) { return !variable.trainable(); });
  return variables;
}

std::vector<SDVariable> Graph::VariablesInScope(std::string_view scope) const {
  const std::string prefix = Text(scope, scope.empty() || scope.ends_with('/') ? "" : "/");
  const std::string module = Text(scope, scope.ends_with('.') ? "" : ".");
  const std::vector<bool> in_module =
      WithPath(ir(), [&](const ModulePath& x) { return x.path.starts_with(module); });
  std::vector<SDVariable> variables = Variables();
  std::erase_if(variables, [&](const SDVariable& x) {
    return !x.name().starts_with(prefix) && !in_module[x.id()];
  });
  return variables;
}

std::vector<SDVariable> Graph::Match(std::string_view pattern) const {
  if (Has(pattern) || pattern.find('*') == std::string_view::npos) return {Get(pattern)};
  const auto fitting = [&](bool parameters) {
    const std::vector<bool> by_path = WithPath(ir(), [&](const ModulePath& x) {
      return x.NamesParameter() == parameters && FitsPattern(x.path, pattern);
    });
    std::vector<SDVariable> found = Variables();
    std::erase_if(found, [&](const SDVariable& x) {
      return !by_path[x.id()] && !FitsPattern(x.name(), pattern);
    });
    return found;
  };
  std::vector<SDVariable> variables = fitting(/*parameters=*/true);
  const auto is_weight = [](const SDVariable& x) { return x.kind() == VariableKind::kVariable; };
  if (std::ranges::none_of(variables, is_weight)) {
    if (std::vector<SDVariable> values = fitting(/*parameters=*/false); !values.empty())
      variables = std::move(values);
  }
  if (variables.empty()) {
    Fail(ErrorCode::kNotFound, "no name in the graph fits the pattern ", Quoted(pattern), ".");
  }
  return variables;
}

std::vector<SDVariable> Graph::Consumers(const SDVariable& variable) const {
  const ValueId id = ir().RootIdOf(variable);
  std::vector<ValueId> results;
  for (const NodeId user : ir().region(kRootRegion).nodes) {
    const Node& node = ir().node(user);
    if (std::ranges::find(node.inputs, id) == node.inputs.end()) continue;
    results.insert(results.end(), node.outputs.begin(), node.outputs.end());
  }
  return ir().Handles(results);
}

std::vector<SDVariable> Graph::Freeze(std::string_view scope) {
  std::vector<SDVariable> weights = VariablesInScope(scope);
  if (weights.empty() && !scope.empty()) {
    Fail(ErrorCode::kNotFound, "the graph has no scope named ", Quoted(scope), ".");
  }
  // Freezing also holds a running statistic still, and settles an importer's doubt about an array.
  for (const SDVariable& x : weights) {
    if (x.kind() == VariableKind::kComputed || x.trainable()) continue;
    if (ir().record().PendingValue(x.id()) != x.id() ||
        ir().annotations(x.id()).contains("training/doubtful"))
      x.Freeze();
  }
  std::erase_if(weights, [](const SDVariable& x) { return !x.trainable(); });
  for (const SDVariable& weight : weights) weight.Freeze();
  return weights;
}

std::vector<SDVariable> Graph::Outputs() const {
  if (!ir().record().outputs.empty()) return ir().Handles(ir().record().outputs);
  const std::vector<NodeId>& nodes = ir().region(kRootRegion).nodes;
  std::vector<bool> used(ir().value_count());
  for (const StateUpdate& update : ir().record().state_updates) used[update.value] = true;
  for (const NodeId id : nodes) {
    for (const ValueId input : ir().node(id).inputs) used[input] = true;
  }
  std::vector<SDVariable> outputs;
  for (const NodeId id : nodes) {
    for (const ValueId output : NodeView(ir(), ir().node(id)).UnsavedOutputs()) {
      if (!used[output]) outputs.push_back(ir().Handle(output));
    }
  }
  return outputs;
}

void Graph::SetOutputs(const std::vector<SDVariable>& outputs) {
  ir().record().outputs = RootIds(ir(), outputs);
}

std::vector<SDVariable> Graph::Losses() const { return ir().Handles(ir().record().losses); }

void Graph::SetLosses(const std::vector<SDVariable>& losses) {
  for (const SDVariable& loss : losses) {
    if (!IsFloat(loss.dtype()))
      Fail(ErrorCode::kTypeMismatch, "a loss must be a float, but ", loss, ".");
  }
  ir().record().losses = RootIds(ir(), losses);
}

void Graph::AddLoss(const SDVariable& loss) {
  std::vector<SDVariable> losses = Losses();
  if (std::ranges::none_of(losses, [&](const SDVariable& x) { return x.Is(loss); })) {
    losses.push_back(loss);
  }
  SetLosses(losses);
}

void Graph::UpdateOnStep(const SDVariable& variable, const SDVariable& value) {
  const StateUpdate update{ir().RootIdOf(variable), ir().IdOf(value)};
  ir().CheckVisible(update.value);
  if (variable.kind() != VariableKind::kVariable || variable.trainable()) {
    Fail(ErrorCode::kInvalidArgument, Quoted(variable.name()), " cannot be updated on each step. ",
         "Make it with Graph::Variable and {.trainable = false}.");
  }
  if (value.dtype() != variable.dtype() || !MayBeEqual(value.shape(), variable.shape())) {
    Fail(value.dtype() != variable.dtype() ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch,
         "an update must keep the type and shape: ", variable, ", ", value, ".");
  }
  std::vector<StateUpdate>& updates = ir().record().state_updates;
  if (std::ranges::find(updates, update.variable, &StateUpdate::variable) != updates.end()) {
    Fail(ErrorCode::kAlreadyExists, Quoted(variable.name()), " already has an update.");
  }
  updates.push_back(update);
}

std::map<std::string, std::string, std::less<>>& Graph::metadata() {
  return ir().record().metadata;
}

const std::map<std::string, std::string, std::less<>>& Graph::metadata() const {
  return ir().record().metadata;
}

Graph::NameScope::NameScope(Graph& graph, std::string_view name)
    : ir_(graph.ir().shared_from_this()), outer_(ir_->names().scope) {
  if (name.empty()) Fail(ErrorCode::kInvalidArgument, "a name scope needs a name.");
  ir_->names().scope = Text(outer_, name, '/');
}

Graph::NameScope::~NameScope() { ir_->names().scope = std::move(outer_); }

Variables Lookup(const Graph& graph, const std::vector<std::string>& names) {
  Variables variables(names.size());
  std::ranges::transform(names, variables.begin(), [&](auto& name) { return graph.Get(name); });
  return variables;
}

}  // namespace cotangent
