// Both ops run a region once, with their operands as its parameters. The compiler inlines a `call`,
// so that its gradient shares the forward pass. It never inlines a `recompute`.

#include "cotangent/ops/control/functions.h"

#include <algorithm>
#include <ranges>
#include <shared_mutex>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/control/residuals.h"
#include "cotangent/ops/random/keys.h"

namespace cotangent {
namespace {

Types BlockTypes(const NodeView& op) {
  RequireLike(Parameters(op, 0), TypesOf(op.ir().Handles(op.node().operands())), "parameters",
              "the inputs");
  if (Results(op, 0).empty()) Fail(ErrorCode::kInvalidArgument, "the body must return something.");
  Types types;
  for (const SDVariable& result : Results(op, 0)) types.push_back(TypeOutside(op, 0, result));
  return types;
}

Variables Block(Ir& ir, Node node, const Variables& operands, const Backward::Function& body) {
  const Ir::Transaction transaction(ir);
  for (const SDVariable& x : operands) node.inputs.push_back(ir.IdOf(x));
  node.regions = {ir.AddRegion(TypesOf(operands), body)};
  return ir.AddNode(std::move(node));
}

// A node like `op` around what `build` makes. Symbolic zeros stay outside.
Variables InBlockLike(const NodeView& op, const std::function<Variables()>& build) {
  Variables all;
  const Variables made = Block(op.ir(), {&op.descriptor()}, {}, [&](const Variables&) {
    Variables valid = all = build();
    std::erase_if(valid, [](const SDVariable& x) { return !x.valid(); });
    return valid.empty() ? Variables{op.input()} : valid;
  });
  auto next = made.begin();
  for (SDVariable& x : all) x = x.valid() ? *next++ : x;
  return all;
}

Variables BlockGradient(const Backward& op) { return op.Through(RegionFunction(op, 0)); }

// The compiler merges a second copy of the body with the first only if both are plain nodes of one
// function, and otherwise the call keeps residuals.
Variables CallGradient(const Backward& op) {
  const Ir& ir = op.ir();
  const bool is_plain = ir.value(op.output().id()).region == kRootRegion &&
                        std::ranges::all_of(op.region(0).nodes, [&](NodeId id) {
                          return ir.node(id).regions.empty() && !ir.node(id).op->defines_symbols;
                        });
  if (is_plain) return BlockGradient(op);
  return BranchGradient(op, [](const auto& backward) { return backward(0); });
}

Variables BlockTangent(const ForwardNode& op) {
  return op.Pushforward(RegionFunction(op, 0), {op.inputs(), op.tangents()}).tangents;
}

Variables BlockOfEach(const BatchedNode& op) {
  Variables current(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) current[i] = op.Current(i);
  return op.Vectorize(RegionFunction(op, 0), current, BatchedInLoop(op, 0));
}

const OpDescriptor& kCall = RegisterOp({
    .name = "call",
    .summary = "The results of one of the graph's functions.",
    .operands = {0, Arity::kAny},
    .attributes = {{"function", AttributeType::kString}, ResidualsAttribute()},
    .regions = 1,
    .infer =
        [](const NodeView& op) {
          CheckResidualCount(op, op.region(0).results.size());
          return BlockTypes(op);
        },
    .gradient = CallGradient,
    .tangent = BlockTangent,
    .batch = BlockOfEach,
    .saved_outputs = ResidualCount,
});

const OpDescriptor& kRecompute = RegisterOp({
    .name = "recompute",
    .summary = "The results of a body whose intermediates the gradient computes again.",
    .operands = {0, Arity::kAny},
    .regions = 1,
    .infer = BlockTypes,
    .gradient =
        [](const Backward& op) { return InBlockLike(op, [&] { return BlockGradient(op); }); },
    .tangent =
        [](const ForwardNode& op) { return InBlockLike(op, [&] { return BlockTangent(op); }); },
    .batch = [](const BatchedNode& op) { return InBlockLike(op, [&] { return BlockOfEach(op); }); },
});

const Subroutine& FindFunction(const Ir& ir, std::string_view name) {
  if (const auto entry = ir.record().functions.find(name); entry != ir.record().functions.end())
    return entry->second;
  std::vector<std::string_view> known;
  known.reserve(ir.record().functions.size());
  for (const auto& [key, function] : ir.record().functions) known.emplace_back(key);
  Fail(ErrorCode::kNotFound, "the graph has no function named ", Quoted(name), ".",
       DidYouMean(name, known));
}

Variables ParametersOf(const Subroutine& function) {
  Variables parameters = function.body->Handles(function.body->sources());
  std::erase_if(parameters, [&](const SDVariable& x) {
    return function.bound.contains(x.name()) || x.name() == kRandomState;
  });
  return parameters;
}

// The values that the arguments give to the parameters' named sizes.
Binding BindSizes(const Variables& parameters, const Variables& arguments) {
  Binding sizes;
  for (size_t i = 0; i < std::min(parameters.size(), arguments.size()); ++i) {
    for (int axis = 0; axis < std::min(parameters[i].rank(), arguments[i].rank()); ++axis) {
      if (const auto symbol = SymbolName(parameters[i].dim(axis))) {
        sizes.emplace(*symbol, arguments[i].dim(axis));
      }
    }
  }
  return sizes;
}

}  // namespace

void DefineFunction(Graph& graph, std::string_view name, const Graph& body) {
  Ir& owner = graph.ir();
  const Ir& source = body.ir();
  const auto refuse = [&](ErrorCode code, std::string_view reason) {
    Fail(code, "the function ", Quoted(name), " cannot be defined: ", reason, ".");
  };
  if (name.empty()) refuse(ErrorCode::kInvalidArgument, "it needs a name");
  if (owner.record().functions.contains(name))
    refuse(ErrorCode::kAlreadyExists, "the graph has one of that name");
  if (&owner == &source) refuse(ErrorCode::kInvalidArgument, "its body must be another graph");
  if (body.Outputs().empty()) refuse(ErrorCode::kInvalidArgument, "its body has no outputs");
  if (!source.record().state_updates.empty())
    refuse(ErrorCode::kUnsupported, "its body updates state on each step");

  const auto is_shared = [](const Value& value) {
    return value.array && value.name != kRandomState;
  };
  const std::shared_ptr<Ir> copy = Ir::Create();
  Cloner cloner(source, *copy);
  for (const ValueId id : source.sources()) {
    const Value& value = source.value(id);
    if (is_shared(value)) owner.names().CheckFree(Text(name, '/', value.name));
    cloner.Map(id, copy->AddSource({value.name, value.type, VariableKind::kPlaceholder}).id());
  }
  cloner.CloneNodes(source.region(kRootRegion));
  copy->record().outputs = IdsOf(cloner.Lookup(IdsOf(body.Outputs())));

  Subroutine function{copy};
  const Workspace::Pause on_the_heap;
  for (const SDVariable& x : source.Handles(source.sources())) {
    if (!is_shared(source.value(x.id()))) continue;
    function.bound[x.name()] =
        owner.AddSource({Text(name, '/', x.name()), x.type(), x.kind(), x.value(), x.trainable()})
            .id();
  }
  owner.record().functions.emplace(name, std::move(function));
}

std::vector<std::string> FunctionNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& [name, function] : graph.ir().record().functions) names.push_back(name);
  return names;
}

Variables Call(Graph& graph, std::string_view name, const Variables& arguments,
               std::source_location location) {
  Ir& ir = graph.ir();
  const Subroutine& function =
      *BeforeNode(kCall, location, [&] { return &FindFunction(ir, name); });
  const Ir& body = *function.body;
  const Variables parameters = ParametersOf(function);
  const Binding sizes = BindSizes(parameters, arguments);
  Types expected = TypesOf(parameters);
  for (TensorType& type : expected) type.shape = Substitute(type.shape, sizes);
  BeforeNode(kCall, location, [&] {
    RequireLike(arguments, expected, "the arguments", "the function's placeholders");
  });

  const Ir::Transaction transaction(ir);
  const Ir::ScopedOrigin origin(ir, location);
  const auto instantiate = [&](const Variables& in) {
    const Graph::NameScope scope(graph, name);
    Cloner cloner(body, ir, sizes, {.fresh_names = true});
    cloner.Map(IdsOf(parameters), in);
    for (const auto& [placeholder, id] : function.bound) cloner.Map(body.Find(placeholder), id);
    if (const auto state = body.names().Find(kRandomState))
      cloner.Map(*state, NewRandomKey(ir).id());
    cloner.CloneNodes(body.region(kRootRegion));
    return cloner.Lookup(body.record().outputs);
  };
  return Block(ir, {&kCall, {}, {{"function", std::string(name)}}}, ShapedLike(arguments, expected),
               instantiate);
}

Variables Recompute(const Variables& inputs, const Backward::Function& body,
                    std::source_location location) {
  BeforeNode(kRecompute, location, [&] {
    if (inputs.empty()) Fail(ErrorCode::kInvalidArgument, "it needs at least one input.");
  });
  Ir& ir = inputs.front().ir();
  const Ir::Transaction transaction(ir);
  std::vector<StateUpdate> updates;
  // The body captures its inputs, so that it is in every way what it would be without the region.
  Variables outputs =
      Block(ir, {.op = &kRecompute, .location = location}, {}, [&](const Variables&) {
        const size_t first = ir.record().state_updates.size();
        Variables results = body(inputs);
        updates = TakeUpdates(ir, first);
        for (const StateUpdate& update : updates) results.push_back(ir.Handle(update.value));
        return results;
      });
  for (const StateUpdate& update : std::views::reverse(updates)) {
    ir.record().state_updates.push_back({update.variable, outputs.back().id()});
    outputs.pop_back();
  }
  return outputs;
}

}  // namespace cotangent
