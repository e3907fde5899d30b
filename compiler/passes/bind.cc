#include "cotangent/compiler/passes/bind.h"

#include <utility>

#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"

namespace cotangent {
namespace {

// `name` labels the errors of the node, and of the nodes of a call's body.
Variables Emit(Ir& ir, Node node, const std::string& name, bool training) {
  if (node.op->name == ops::kIsTraining) {
    node = {&ops::kLiteral.descriptor(), {}, {{"value", NDArray::Scalar(training)}}};
  }
  if (node.op->name != ops::kCall) {
    return ir.AddNode(std::move(node), {&name, 1});
  }
  const Region& body = ir.region(node.regions[0]);
  Cloner cloner(ir, ir);
  cloner.Map(body.parameters, ir.Handles(node.inputs));
  for (const NodeId id : body.nodes) {
    cloner.Map(ir.node(id).outputs, Emit(ir, cloner.Translate(ir.node(id)), name, training));
  }
  return cloner.Lookup(body.results);
}

}  // namespace

Function Bind(const Function& function, const Binding& binding, bool training) {
  return Rebuild(function, binding, [&](Ir& ir, Node node, const NodeView& original) {
    return Emit(ir, std::move(node), NameOf(original), training);
  });
}

}  // namespace cotangent
