#include "cotangent/compiler/passes/expand.h"

#include <algorithm>
#include <utility>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/compiler/passes/widen.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

bool Decomposes(const NodeView& op, const Target& target) {
  return op.descriptor().is_composite() && !target.FindRule(op);
}

Expansion Checked(const NodeView& op, const std::string& name) try {
  Expansion expansion = Expand(op, Decompose);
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
               const Target& target, Widener& widener) {
  if (target.Widens(original)) {
    return widener.InFloat32(ir, std::move(node), original, name,
                             [&](Node wide, const NodeView& op) {
                               return Emit(ir, std::move(wide), op, name, target, widener);
                             });
  }
  if (!Decomposes(original, target)) return CopyNode(ir, std::move(node), original, name);

  const Expansion expansion = Checked(original, name);
  const std::vector<ValueId> results = IdsOf(expansion.outputs);
  Cloner cloner(*expansion.ir, ir);
  cloner.Map(IdsOf(expansion.inputs), ir.Handles(node.inputs));
  for (const NodeId id : NodesBehind(*expansion.ir, results)) {
    const Node& part = expansion.ir->node(id);
    cloner.Map(part.outputs,
               Emit(ir, cloner.Translate(part), {*expansion.ir, part}, name, target, widener));
  }
  return cloner.Lookup(results);
}

}  // namespace

Function ExpandComposites(const Function& function, const Target& target) {
  const auto changes = [&](NodeId id) {
    const NodeView op(*function.ir, function.ir->node(id));
    return target.Widens(op) || Decomposes(op, target);
  };
  if (std::ranges::none_of(function.Nodes(), changes)) return function;
  Widener widener(target);
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    return Emit(ir, std::move(node), original, NameOf(original), target, widener);
  });
}

}  // namespace cotangent
