#include "cotangent/training/tuning/weight_uses.h"

#include "cotangent/graph/op_handles.h"

namespace cotangent {

bool IsDense(const NodeView& op) { return op.Is(ops::kMatmul) || op.Is(ops::kLinear); }

bool IsConvolution(const NodeView& op) {
  return op.Is(ops::kConv1d) || op.Is(ops::kConv2d) || op.Is(ops::kConv3d) ||
         op.Is(ops::kConvolution);
}

WeightViews::WeightViews(const Ir& ir) {
  for (const ValueId id : ir.sources()) {
    if (ir.value(id).kind == VariableKind::kVariable) views_[id] = {id};
  }
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const NodeView op(ir, ir.node(id));
    for (int i = 0; i < op.input_count(); ++i) {
      const std::optional<WeightView> view = Of(op.node().inputs[i]);
      if (!view) continue;
      const bool transposes = op.Is(ops::kTranspose) && op.Get<Dims>("axes") == Dims{1, 0};
      if (transposes || op.Is(ops::kIdentity) ||
          (op.Is(ops::kCast) && IsFloat(op.output().dtype()))) {
        views_[op.output().id()] = {view->weight, view->transposed != transposes};
      } else {
        uses_[view->weight].push_back({id, i, view->transposed});
      }
    }
  }
}

std::optional<WeightView> WeightViews::Of(ValueId value) const {
  const auto entry = views_.find(value);
  return entry == views_.end() ? std::nullopt : std::optional(entry->second);
}

std::vector<WeightUse> WeightViews::UsesOf(ValueId weight) const {
  const auto entry = uses_.find(weight);
  return entry == uses_.end() ? std::vector<WeightUse>() : entry->second;
}

}  // namespace cotangent
