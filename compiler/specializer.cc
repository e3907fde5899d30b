#include "cotangent/compiler/specializer.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

Variables InFloat32(const NodeView& op, const Variables& narrow) {
  return InWideFloat(narrow, [&](const Variables& wide) {
    return ApplyAll(op.descriptor(), AsInputs(wide), op.attributes());
  });
}

class Specializer {
 public:
  Specializer(Ir& target, const SpecializeOptions& options) : target_(target), options_(options) {
    if (options.evaluate) simplifier_.emplace(target, options.evaluate);
  }

  // `name` labels the errors of the node, and of all that it expands to.
  Variables Emit(Node node, const std::string& name) {
    if (node.op->name == "is_training") {
      return Emit({&FindOp("literal"), {}, {{"value", NDArray::Scalar(options_.training)}}}, name);
    }
    if (node.op->name == "call" && !DefinesSymbols(target_.region(node.regions[0]))) {
      const Region& body = target_.region(node.regions[0]);
      return Inline(target_, body.parameters, node.inputs, body.nodes, body.results, name);
    }
    if (const std::optional<Expansion> expansion = ExpandUnlessKept(node, name)) {
      const std::vector<ValueId> results = IdsOf(expansion->outputs);
      return Inline(*expansion->ir, IdsOf(expansion->inputs), node.inputs,
                    NodesBehind(*expansion->ir, results), results, name);
    }
    return simplifier_ ? simplifier_->Add(std::move(node), name)
                       : target_.AddNode(std::move(node), {&name, 1});
  }

 private:
  // Such a region has to be compiled in stages, as a program of its own.
  bool DefinesSymbols(const Region& region) const {
    return std::ranges::any_of(region.nodes,
                               [&](NodeId id) { return target_.node(id).op->defines_symbols; });
  }

  Variables Inline(const Ir& source, std::span<const ValueId> parameters,
                   std::span<const ValueId> arguments, std::span<const NodeId> nodes,
                   std::span<const ValueId> results, const std::string& name) {
    Cloner cloner(source, target_);
    cloner.Map(parameters, target_.Handles(arguments));
    for (const NodeId id : nodes) {
      const Node& part = source.node(id);
      cloner.Map(part.outputs, Emit(cloner.Translate(part), name));
    }
    return cloner.Lookup(results);
  }

  bool IsToBeWidened(const Node& node) const {
    const OpDescriptor& forward = node.op->backward_of ? *node.op->backward_of : *node.op;
    if (!options_.widen_products || !forward.multiplies) return false;
    const DataType dtype = target_.value(node.inputs.front()).type.dtype;
    return IsFloat(dtype) && SizeOf(dtype) == 2;
  }

  std::optional<Expansion> ExpandUnlessKept(Node& node, const std::string& name) const {
    const bool widen = IsToBeWidened(node);
    if (!widen && !node.op->is_composite()) return std::nullopt;
    node.operand_count = static_cast<int>(node.inputs.size());
    const NodeView op(target_, node);
    try {
      if (node.op->infer) node.op->infer(op);
      if (widen) return Expand(op, InFloat32);
      if (options_.keep && options_.keep(op)) return std::nullopt;
      return Expand(op, Decompose);
    } catch (const Error& error) {
      throw error.In(LabelOf(node, name));
    }
  }

  Ir& target_;
  const SpecializeOptions& options_;
  std::optional<Simplifier> simplifier_;
};

}  // namespace

Function Specialize(const Function& function, const Binding& binding,
                    const SpecializeOptions& options) {
  const Ir& source = *function.ir;
  const std::shared_ptr<Ir> target = Ir::Create(Ir::Purpose::kCompiled);
  target->ShareWeightsOf(source);
  Cloner cloner(source, *target, binding);
  Specializer specializer(*target, options);
  const std::vector<NodeId> nodes = function.Nodes();

  Function specialized{target};
  for (const ValueId id : function.inputs) {
    const Value& input = source.value(id);
    const bool is_weight = input.kind == VariableKind::kVariable;
    const SDVariable copy = target->AddSource({input.name, cloner.Translate(input.type),
                                               is_weight ? input.kind : VariableKind::kPlaceholder,
                                               is_weight ? input.array : std::nullopt});
    cloner.Map(id, copy.id());
    specialized.inputs.push_back(copy.id());
  }
  for (const ValueId id : OuterValues(source, nodes, function.Results())) {
    const Value& value = source.value(id);
    if (value.kind != VariableKind::kConstant) continue;
    cloner.Map({&id, 1},
               specializer.Emit({&FindOp("literal"), {}, {{"value", *value.array}}}, value.name));
  }
  for (const NodeId id : nodes) {
    const Node& node = source.node(id);
    cloner.Map(node.outputs,
               specializer.Emit(cloner.Translate(node), source.value(node.outputs[0]).name));
  }

  specialized.outputs = IdsOf(cloner.Lookup(function.outputs));
  for (const StateUpdate& update : function.updates) {
    const Variables sides = cloner.Lookup(std::array{update.variable, update.value});
    if (sides[0].type() != sides[1].type()) {
      Fail(ErrorCode::kShapeMismatch, "an update must keep the shape: ", sides[0], ", ", sides[1],
           ".");
    }
    specialized.updates.push_back({sides[0].id(), sides[1].id()});
  }
  return specialized;
}

}  // namespace cotangent
