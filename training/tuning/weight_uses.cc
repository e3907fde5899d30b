#include "cotangent/training/tuning/weight_uses.h"

#include <algorithm>
#include <string_view>

#include "cotangent/graph/op_handles.h"

namespace cotangent {

bool IsDense(const NodeView& op) { return op.Is(ops::kMatmul) || op.Is(ops::kLinear); }

bool IsConvolution(const NodeView& op) {
  return op.Is(ops::kConv1d) || op.Is(ops::kConv2d) || op.Is(ops::kConv3d) ||
         op.Is(ops::kConvolution);
}

const ModulePath* PathOfWeightAt(const Ir& ir, ValueId weight, NodeId reader) {
  const ModulePaths& paths = ir.record().paths;
  const std::vector<const ModulePath*> own = paths.Of(weight);
  if (own.empty()) return nullptr;
  // A step of an imported op is named after the op's result, which has the path.
  const std::string_view name = ir.value(ir.node(reader).outputs.front()).name;
  for (const std::string_view result : {name, name.substr(0, name.rfind('/'))}) {
    for (const ModulePath* place : paths.Of(ir.names().Find(result).value_or(kNoValue))) {
      const auto found = std::ranges::find(own, place->module(), &ModulePath::module);
      if (found != own.end()) return *found;
    }
  }
  return own.front();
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
