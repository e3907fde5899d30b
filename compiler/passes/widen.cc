#include "cotangent/compiler/passes/widen.h"

#include <utility>

#include "cotangent/compiler/passes/narrow_operands.h"
#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {

// An op that compares its elements has to see the ties that rounding makes, and a gradient should
// not keep the wider value alive.
bool Widener::TakesUnrounded(const NodeView& op) const {
  if (op.input().dtype() == DataType::kBFloat16 && MultipliesInPairs(op, target_)) return false;
  return !IsGradient(op) && !op.IsOneOf({ops::kArgmax, ops::kArgmin, ops::kArgsort, ops::kMaxPool});
}

// The cast goes ahead of any views, where it joins the elementwise work that computes the value.
SDVariable Widener::Unrounded(const SDVariable& x) const {
  const Views views(x);
  const SDVariable& origin = views.origin();
  if (const auto found = unrounded_.find(origin.id()); found != unrounded_.end())
    return views.Of(x.ir().Handle(found->second));
  const std::optional<NodeView> producer = ProducerOf(origin);
  if (!producer || !producer->descriptor().elementwise) return CastNode(x, DataType::kFloat32);
  return views.Of(CastNode(origin, DataType::kFloat32));
}

// Each result goes back to its own type, since an op may mix float32 with a 16-bit type.
Variables Widener::InFloat32(Ir& ir, Node node, const NodeView& original, const std::string& name,
                             Emit emit) {
  const bool takes_unrounded = TakesUnrounded(original);
  for (ValueId& id : node.inputs) {
    const SDVariable x = ir.Handle(id);
    if (!IsShortFloat(x.dtype())) continue;
    id = (takes_unrounded ? Unrounded(x) : CastNode(x, DataType::kFloat32)).id();
  }
  const NodeId typed = ir.node_count();
  ir.AddNode(node, {&name, 1});
  Variables results = emit(std::move(node), {ir, ir.node(typed)});
  for (size_t i = 0; i < results.size(); ++i) {
    const DataType dtype = original.output(static_cast<int>(i)).dtype();
    if (results[i].dtype() == dtype) continue;
    const SDVariable wide = std::exchange(results[i], CastNode(results[i], dtype));
    unrounded_[results[i].id()] = wide.id();
  }
  return results;
}

}  // namespace cotangent
