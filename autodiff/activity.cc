#include "cotangent/autodiff/activity.h"

#include <algorithm>
#include <ranges>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

using ValueSet = absl::flat_hash_set<ValueId>;

bool AnyIn(std::span<const ValueId> ids, const ValueSet& set) {
  return std::ranges::any_of(ids, [&](ValueId id) { return set.contains(id); });
}

Activity Between(const Ir& ir, std::span<const NodeId> nodes, ValueSet varied,
                 std::span<const ValueId> outputs) {
  for (const NodeId id : nodes) {
    const Node& node = ir.node(id);
    if (!node.op->differentiable || !AnyIn(node.inputs, varied)) continue;
    for (const ValueId output : node.outputs) {
      if (IsFloat(ir.value(output).type.dtype)) varied.insert(output);
    }
  }

  Activity activity;
  const auto use = [&](std::span<const ValueId> ids) {
    for (const ValueId id : ids) {
      if (varied.contains(id)) activity.values.insert(id);
    }
  };
  use(outputs);
  for (const NodeId id : std::views::reverse(nodes)) {
    const Node& node = ir.node(id);
    if (node.op->differentiable && AnyIn(node.outputs, activity.values) &&
        AnyIn(node.inputs, varied)) {
      use(node.inputs);
      activity.nodes.push_back(id);
    }
  }
  std::ranges::reverse(activity.nodes);
  return activity;
}

// A line for each node without a rule.
std::string Lacking(const Ir& ir, const Activity& activity, Sweep sweep) {
  std::string lines;
  for (const NodeId id : activity.nodes) {
    const Node& node = ir.node(id);
    const bool has_rule = node.op->gradient || node.op->is_composite() ||
                          (sweep == Sweep::kForward && node.op->tangent);
    if (!has_rule) lines += "\n  " + ir.Label(node);
    if (node.regions.empty()) continue;

    // The rules for loops differentiate every float of the state.
    const int carried = CarriedCount({ir, node});
    for (const RegionId inner : node.regions) {
      const Region& region = ir.region(inner);
      ValueSet varied;
      for (const ValueId capture : region.captures) {
        if (activity.values.contains(capture)) varied.insert(capture);
      }
      for (int i = 0; i < std::ssize(region.parameters); ++i) {
        const bool is_state = i < carried && IsFloat(ir.value(node.inputs[i]).type.dtype);
        if (is_state || activity.values.contains(node.inputs[i]))
          varied.insert(region.parameters[i]);
      }
      lines += Lacking(ir, Between(ir, region.nodes, std::move(varied), region.results), sweep);
    }
  }
  return lines;
}

}  // namespace

Activity FindActivity(const Variables& outputs, const Variables& wrt, Sweep sweep) {
  if (outputs.empty()) return {};
  const Ir& ir = outputs.front().ir();
  const std::vector<ValueId> ends = IdsOf(outputs);
  ValueSet starts;
  NodeId first = ir.node_count();
  for (const SDVariable& x : wrt) {
    starts.insert(x.id());
    first = std::min(first, ir.value(x.id()).producer + 1);
  }
  Activity activity = Between(ir, NodesBehind(ir, ends, first), std::move(starts), ends);
  if (const std::string lines = Lacking(ir, activity, sweep); !lines.empty()) {
    Fail(ErrorCode::kNotDifferentiable, "these nodes have no gradient rule:", lines,
         "\nPut StopGradient after those that should count as constants.");
  }
  return activity;
}

}  // namespace cotangent
