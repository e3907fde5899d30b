#include "cotangent/compiler/passes/expand.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {
namespace {

// Each result goes back to its own type, since an op may mix float32 with a 16-bit type.
Variables InFloat32(const NodeView& op, Variables values) {
  for (SDVariable& x : values) {
    if (IsFloat(x.dtype()) && SizeOf(x.dtype()) == 2) x = Cast(x, DataType::kFloat32);
  }
  values = ApplyAll(op.descriptor(), AsInputs(values), op.attributes());
  const std::vector<TensorType> types = InferTypes(op);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].dtype() != types[i].dtype) values[i] = Cast(values[i], types[i].dtype);
  }
  return values;
}

// What takes the node's place, or null if it stays.
Decomposition DecompositionOf(const NodeView& op, const Target& target) {
  if (target.Widens(op)) return InFloat32;
  if (op.descriptor().is_composite() && !target.FindRule(op)) return Decompose;
  return nullptr;
}

Expansion Checked(const NodeView& op, const Decomposition& decompose, const std::string& name) try {
  Expansion expansion = Expand(op, decompose);
  if (TypesOf(expansion.outputs) != TypesOf(op.outputs())) {
    Fail(ErrorCode::kShapeMismatch, "its decomposition gives ",
         Bracketed(TypesOf(expansion.outputs)), ", but its type rule gives ",
         Bracketed(TypesOf(op.outputs())), ".");
  }
  return expansion;
} catch (const Error& error) {
  throw error.In(LabelOf(op.node(), name));
}

// Every node that a composite expands to takes its name, which then labels their errors.
Variables Emit(Ir& ir, Node node, const NodeView& original, const std::string& name,
               const Target& target) {
  const Decomposition decompose = DecompositionOf(original, target);
  if (!decompose) return CopyNode(ir, std::move(node), original, name);

  const Expansion expansion = Checked(original, decompose, name);
  const std::vector<ValueId> results = IdsOf(expansion.outputs);
  Cloner cloner(*expansion.ir, ir);
  cloner.Map(IdsOf(expansion.inputs), ir.Handles(node.inputs));
  for (const NodeId id : NodesBehind(*expansion.ir, results)) {
    const Node& part = expansion.ir->node(id);
    cloner.Map(part.outputs, Emit(ir, cloner.Translate(part), {*expansion.ir, part}, name, target));
  }
  return cloner.Lookup(results);
}

}  // namespace

Function ExpandComposites(const Function& function, const Target& target) {
  const auto changes = [&](NodeId id) {
    return DecompositionOf({*function.ir, function.ir->node(id)}, target) != nullptr;
  };
  if (std::ranges::none_of(function.Nodes(), changes)) return function;
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    return Emit(ir, std::move(node), original, NameOf(original), target);
  });
}

}  // namespace cotangent
