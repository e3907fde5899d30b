#include "cotangent/training/step/frozen_norms.h"

#include <unordered_map>

#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

bool IsFrozenByUser(const Value& value) { return value.annotations.contains(kFrozenByUser); }

struct Arrays {
  bool any_varies = false;
  bool any_frozen = false;
};

Arrays ArraysBehind(const Ir& ir, std::span<const ValueId> values) {
  Arrays arrays;
  for (const ValueId id : OuterValues(ir, NodesBehind(ir, values), values)) {
    const Value& source = ir.value(id);
    arrays.any_varies |= source.trainable || !source.array;
    arrays.any_frozen |= IsFrozenByUser(source);
  }
  return arrays;
}

}  // namespace

bool IsFrozenNorm(const NodeView& op) {
  const Arrays arrays = ArraysBehind(op.ir(), op.node().operands().subspan(1));
  return !arrays.any_varies && arrays.any_frozen;
}

std::map<ValueId, ValueId> FrozenStatistics(const Ir& ir) {
  // For each value, the statistics of norms without trainable weights that it is computed from, and
  // whether the user has frozen those weights. A node in a region comes before the region's owner.
  std::unordered_map<ValueId, std::map<ValueId, bool>> derived;
  const auto pass_on = [&](ValueId from, ValueId to) {
    if (!derived.contains(from)) return;
    const std::map<ValueId, bool>& origins = derived.at(from);
    derived[to].insert(origins.begin(), origins.end());
  };
  for (NodeId id = 0; id < ir.node_count() && !ir.record().state_updates.empty(); ++id) {
    const Node& node = ir.node(id);
    if (node.op->name == ops::kBatchNormTraining) {
      const Arrays weights = ArraysBehind(ir, node.operands().subspan(1));
      if (weights.any_varies) continue;
      for (const int i : {1, 2}) derived[node.outputs[i]][node.outputs[i]] = weights.any_frozen;
    } else if (node.op->elementwise || node.op->name == ops::kReshape ||
               node.op->name == ops::kEnsureShape) {
      for (const ValueId input : node.inputs) pass_on(input, node.outputs.front());
    } else if (node.op->name == ops::kCond || node.op->name == ops::kRecompute) {
      for (const RegionId region : node.regions) {
        for (size_t i = 0; i < node.outputs.size(); ++i)
          pass_on(ir.region(region).results[i], node.outputs[i]);
      }
    }
  }
  std::map<ValueId, ValueId> frozen;
  for (const auto [variable, value] : ir.record().FinalUpdates()) {
    for (const auto [statistic, has_frozen_weights] : derived[value]) {
      if (has_frozen_weights || IsFrozenByUser(ir.value(variable)))
        frozen.emplace(statistic, variable);
    }
  }
  return frozen;
}

}  // namespace cotangent
