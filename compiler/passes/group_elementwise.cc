#include "cotangent/compiler/passes/group_elementwise.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "cotangent/compiler/passes/form_unrolled_groups.h"

namespace cotangent {
namespace {

bool IsScalarOpOf(const Target& target, const NodeView& op) {
  const std::optional<ScalarOp> scalar = ScalarOpOf(op);
  return scalar && target.has_scalar_op(*scalar, op.input(op.input_count() - 1).dtype());
}

// Nodes that run together: one of any kind, several elementwise ones of one shape, or those of an
// unrolled group.
struct Group {
  std::vector<NodeId> nodes;
  bool is_elementwise;
  bool only_updates = false;
  bool is_open = true;
  UnrolledGroup* unrolled = nullptr;
};

// By node: whether it is elementwise, and leads only to updates of variables through other such
// nodes. A group of these alone can run last and write in place. With a node that something else
// reads, such as the sum that gives a shared weight its gradient, it would write to copies.
std::vector<bool> OnlyUpdates(const Function& function, const std::vector<NodeId>& nodes) {
  const Ir& ir = *function.ir;
  std::vector<bool> only_updates(ir.node_count());
  std::vector<bool> is_needed_early(ir.value_count());
  for (const ValueId id : function.outputs) is_needed_early[id] = true;
  for (const NodeId id : std::views::reverse(nodes)) {
    const Node& node = ir.node(id);
    only_updates[id] = node.op->elementwise && !is_needed_early[node.outputs.front()];
    if (only_updates[id]) continue;
    for (const ValueId input : node.inputs) is_needed_early[input] = true;
  }
  return only_updates;
}

// One pass in the order of the nodes. An elementwise group stays open, and out of the schedule,
// until a node that cannot join it needs one of its values. Nothing outside an open group depends
// on it, so growing it or merging two can never close a cycle.
class Scheduler {
 public:
  explicit Scheduler(const Ir& ir) : ir_(ir), group_of_(ir.node_count(), kNone) {}

  void Add(NodeId id, bool is_elementwise, bool only_updates) {
    const int own = static_cast<int>(groups_.size());
    groups_.push_back({{id}, is_elementwise, only_updates});
    group_of_[id] = own;
    for (const ValueId input : ir_.node(id).inputs) {
      const int other = GroupOf(input);
      if (other == kNone || other == own || !groups_[other].is_open) continue;
      if (CanMerge(groups_[own], groups_[other])) {
        Merge(own, other);
      } else {
        Close(other);
      }
    }
    if (!is_elementwise) Close(own);
  }

  void Add(UnrolledGroup& unrolled) {
    for (const ValueId input : unrolled.inputs) {
      if (const int other = GroupOf(input); other != kNone && groups_[other].is_open) Close(other);
    }
    schedule_.push_back({.nodes = unrolled.nodes, .is_elementwise = false, .unrolled = &unrolled});
  }

  std::vector<Group> Finish() && {
    for (int group = 0; group < std::ssize(groups_); ++group) {
      if (groups_[group].is_open) Close(group);
    }
    return std::move(schedule_);
  }

 private:
  static constexpr int kNone = -1;

  int GroupOf(ValueId id) const {
    const NodeId producer = ir_.value(id).producer;
    return producer == kNoNode ? kNone : group_of_[producer];
  }

  const Dims& ShapeOf(const Group& group) const {
    return ir_.value(ir_.node(group.nodes.front()).outputs.front()).type.shape;
  }

  bool CanMerge(const Group& a, const Group& b) const {
    return a.is_elementwise && b.is_elementwise && a.only_updates == b.only_updates &&
           a.nodes.size() + b.nodes.size() <= ElementwiseGroup::kMostNodes &&
           ShapeOf(a) == ShapeOf(b);
  }

  void Merge(int into, int from) {
    for (const NodeId id : std::exchange(groups_[from].nodes, {})) {
      groups_[into].nodes.push_back(id);
      group_of_[id] = into;
    }
    groups_[from].is_open = false;
  }

  void Close(int index) {
    Group& group = groups_[index];
    group.is_open = false;
    std::ranges::sort(group.nodes);
    schedule_.push_back({std::exchange(group.nodes, {}), group.is_elementwise});
  }

  const Ir& ir_;
  std::vector<int> group_of_;  // By node.
  std::vector<Group> groups_;
  std::vector<Group> schedule_;
};

// Inputs are numbered in the order of their first use. Unlike the order of their ids, that is the
// same wherever a group recurs, so equal groups share their generated code.
ElementwiseGroup WithProgram(const Ir& ir, std::vector<NodeId> nodes,
                             std::vector<ValueId> outputs) {
  ElementwiseGroup group{.nodes = std::move(nodes), .outputs = std::move(outputs)};
  std::unordered_map<ValueId, int> numbers;
  for (const NodeId id : group.nodes) {
    for (const ValueId input : ir.node(id).inputs) {
      if (std::ranges::binary_search(group.nodes, ir.value(input).producer)) continue;
      if (!numbers.emplace(input, group.program.input_count()).second) continue;
      group.inputs.push_back(input);
      group.program.inputs.push_back(ir.value(input).type.dtype);
    }
  }
  for (const NodeId id : group.nodes) {
    const NodeView op(ir, ir.node(id));
    ScalarProgram::Instruction instruction{*ScalarOpOf(op), op.output().dtype()};
    for (const ValueId input : op.node().inputs) instruction.operands.push_back(numbers.at(input));
    numbers.emplace(op.output().id(), group.program.Add(std::move(instruction)));
  }
  for (const ValueId id : group.outputs) group.program.outputs.push_back(numbers.at(id));
  return group;
}

}  // namespace

std::vector<Cluster> GroupElementwise(const Function& function, const Target& target) {
  const Ir& ir = *function.ir;
  Scheduler scheduler(ir);
  const std::vector<NodeId> nodes = function.Nodes();
  const std::vector<bool> only_updates = OnlyUpdates(function, nodes);
  UnrolledSchedule schedule = FormUnrolledGroups(function, nodes, only_updates, target);
  for (const auto [id, group] : schedule.order) {
    if (id == kNoNode) {
      scheduler.Add(schedule.groups[group]);
    } else {
      scheduler.Add(id, IsScalarOpOf(target, {ir, ir.node(id)}), only_updates[id]);
    }
  }
  std::vector<Group> groups = std::move(scheduler).Finish();

  std::vector<bool> escapes(ir.value_count());
  for (const ValueId id : function.Results()) escapes[id] = true;
  for (const Group& group : groups) {
    for (const NodeId id : group.nodes) {
      for (const ValueId input : ir.node(id).inputs) {
        if (!std::ranges::binary_search(group.nodes, ir.value(input).producer))
          escapes[input] = true;
      }
    }
  }

  std::vector<Cluster> clusters;
  for (Group& group : groups) {
    Cluster& cluster = clusters.emplace_back();
    for (const NodeId id : group.nodes) {
      std::ranges::copy_if(ir.node(id).outputs, std::back_inserter(cluster.outputs),
                           [&](ValueId output) { return escapes[output]; });
    }
    if (group.unrolled) {
      cluster.unrolled = std::move(*group.unrolled);
    } else if (group.is_elementwise) {
      cluster.epilogue = WithProgram(ir, std::move(group.nodes), cluster.outputs);
    } else {
      cluster.anchor = group.nodes.front();
    }
  }
  return clusters;
}

}  // namespace cotangent
