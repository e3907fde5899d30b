#include "cotangent/training/step/wide_copies.h"

#include <set>

#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {
namespace {

bool IsNarrow(const SDVariable& x) { return IsShortFloat(x.dtype()); }

SDVariable& CopyOf(StepMemory& memory, const SDVariable& variable) {
  return memory.Of(variable, "float32/value", {DataType::kFloat32, variable.shape()});
}

// Of the unbroken chains of elementwise ops that end in `value`.
std::set<NodeId> ElementwiseNodesBehind(const SDVariable& value) {
  const Ir& ir = value.ir();
  std::set<NodeId> nodes;
  for (std::vector<ValueId> pending = {value.id()}; !pending.empty();) {
    const NodeId id = ir.value(pending.back()).producer;
    pending.pop_back();
    if (id == kNoNode) continue;
    const Node& node = ir.node(id);
    const bool is_elementwise =
        (node.op->elementwise && !node.op->kernel) || node.op->name == ops::kEnsureShape;
    if (is_elementwise && nodes.insert(id).second)
      pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return nodes;
}

}  // namespace

SDVariable Widened(const SDVariable& x) { return IsNarrow(x) ? Cast(x, DataType::kFloat32) : x; }

SDVariable WideValue(StepMemory& memory, const SDVariable& variable) {
  if (!IsNarrow(variable)) return variable;
  const SDVariable& copy = CopyOf(memory, variable);
  return Select(Equal(Cast(copy, variable.dtype()), variable), copy, Widened(variable));
}

SDVariable WideUpdate(StepMemory& memory, const StateUpdate& update) {
  Ir& ir = memory.ir();
  const SDVariable variable = ir.Handle(update.variable);
  if (!IsNarrow(variable)) return EnsureShape(ir.Handle(update.value), variable.shape());
  Cloner cloner(ir, ir);
  cloner.Map(update.variable, WideValue(memory, variable).id());
  for (const NodeId id : ElementwiseNodesBehind(ir.Handle(update.value))) {
    const NodeView op(ir, ir.node(id));
    Variables inputs = cloner.Lookup(op.node().inputs);
    for (SDVariable& x : inputs) x = Widened(x);
    const bool narrows = op.Is(ops::kCast) && IsNarrow(op.output());
    cloner.Map(op.node().outputs,
               narrows ? Variables{Cast(inputs.front(), DataType::kFloat32)} : Reapply(op, inputs));
  }
  return EnsureShape(Widened(ir.Handle(cloner.Lookup(update.value))), variable.shape());
}

void AssignWide(StepMemory& memory, const SDVariable& variable, const SDVariable& value) {
  if (IsNarrow(variable)) CopyOf(memory, variable) = value;
  memory.Of(variable) = value.dtype() == variable.dtype() ? value : Cast(value, variable.dtype());
}

}  // namespace cotangent
