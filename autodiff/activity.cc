#include "cotangent/autodiff/activity.h"

#include <algorithm>
#include <ranges>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/rules/custom_registry.h"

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

std::string Lacking(const Ir& ir, const Activity& activity, Sweep sweep);

// In both of these, `active` has an entry for each input of the node.
std::string LackingInRegions(const NodeView& op, std::vector<bool> active, Sweep sweep) {
  active = SpreadThroughLoop(op, op.descriptor().regions - 1, std::move(active));
  // Forward mode carries a tangent for every float of a loop's state.
  if (sweep == Sweep::kForward) std::fill_n(active.begin(), CarriedCount(op), true);
  std::string lines;
  for (int index = 0; index < op.descriptor().regions; ++index) {
    const Region& region = op.region(index);
    ValueSet varied;
    for (int i = 0; i < op.input_count(); ++i) {
      if (!active[i] || !IsFloat(op.input(i).dtype())) continue;
      varied.insert(i < std::ssize(region.parameters) ? region.parameters[i] : op.node().inputs[i]);
    }
    lines +=
        Lacking(op.ir(), Between(op.ir(), region.nodes, std::move(varied), region.results), sweep);
  }
  return lines;
}

std::string LackingInDecomposition(const NodeView& op, const std::vector<bool>& active,
                                   Sweep sweep) {
  const auto [ir, inputs, outputs] = Expand(op, op.descriptor().decompose);
  ValueSet varied;
  for (int i = 0; i < op.input_count(); ++i) {
    if (active[i]) varied.insert(inputs[i].id());
  }
  const std::string lines = Lacking(
      *ir, Between(*ir, ir->region(kRootRegion).nodes, std::move(varied), IdsOf(outputs)), sweep);
  return lines.empty() ? "" : Text(lines, ", within ", op.ir().Label(op.node()));
}

// A line for each node without a rule. Only a custom op can lack one, or be made of ops that do.
std::string Lacking(const Ir& ir, const Activity& activity, Sweep sweep) {
  std::string lines;
  for (const NodeId id : activity.nodes) {
    const NodeView op(ir, ir.node(id));
    const OpDescriptor& rules = op.descriptor();
    const bool has_rule = rules.gradient || (sweep == Sweep::kForward && rules.tangent);
    const bool look_inside =
        rules.regions > 0 || (!has_rule && rules.decompose && FindCustomOp(rules.name));
    if (!has_rule && !rules.is_composite()) lines += "\n  " + ir.Label(op.node());
    if (!look_inside) continue;

    std::vector<bool> active(op.input_count());
    for (int i = 0; i < op.input_count(); ++i)
      active[i] = activity.values.contains(op.node().inputs[i]);
    lines += rules.regions > 0 ? LackingInRegions(op, active, sweep)
                               : LackingInDecomposition(op, active, sweep);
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

Activity FindActivityWithin(const Region& region, const Variables& outputs, const Variables& wrt) {
  const std::vector<ValueId> starts = IdsOf(wrt);
  return Between(outputs.front().ir(), region.nodes, {starts.begin(), starts.end()},
                 IdsOf(outputs));
}

}  // namespace cotangent
