// Two sweeps through the schedule: the first gathers the nodes that work on a batch of tiny arrays,
// and the second the other nodes on few elements. In each, connected nodes form a group that stays
// open until something outside it needs one of its values, so no group closes a cycle. A group that
// then turns out not to pay is dissolved, and its nodes stay where they were.

#include "cotangent/compiler/passes/form_unrolled_groups.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cotangent/compiler/passes/row_splits.h"
#include "cotangent/compiler/unrolling/survey.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

using Entry = UnrolledSchedule::Entry;

constexpr int kNone = -1;
// What it takes to start a step of scalar code.
constexpr double kStepInstructions = 140;
// Of each operand of a node outside loops and branches, or of one row of it.
constexpr int64_t kMostElements = 256;
constexpr int64_t kMostRowElements = 64;
constexpr double kAssumedIterations = 16;
// A batch keeps all its operands alive until it runs, which for a long sum would be all the terms.
constexpr int kMostWaitingOperands = 128;

bool IsView(const NodeView& op) {
  return op.IsOneOf({ops::kReshape, ops::kTranspose, ops::kBroadcastTo, ops::kSlice});
}

// What a node brings to a group.
struct Membership {
  int64_t rows = 1;
  RowSplit split;  // If there are several rows.
  double scalar_ns = 0;
  double kernel_ns = 0;
};

class Sweep {
 public:
  // `reads` counts, by value, the nodes' inputs and the function's results.
  Sweep(const Function& function, const std::vector<int>& reads, const std::vector<bool>& stays_out,
        const Target& target, UnrolledSchedule& schedule)
      : ir_(*function.ir),
        reads_(reads),
        stays_out_(stays_out),
        target_(target),
        speed_(target.scalar_code),
        schedule_(schedule),
        is_result_(ir_.value_count()),
        inner_reads_(ir_.value_count()),
        candidate_of_(ir_.node_count(), kNone) {
    for (const ValueId id : function.Results()) is_result_[id] = true;
  }

  void Run(bool of_batches) && {
    for (const Entry entry : std::exchange(schedule_.order, {})) {
      if (entry.node == kNoNode) {
        for (const ValueId id : schedule_.groups[entry.group].inputs) Close(OpenGroupOf(id));
      } else {
        const NodeView op(ir_, ir_.node(entry.node));
        const bool may_join = !stays_out_[entry.node] && op.output_count() > 0 &&
                              (is_result_[op.output().id()] || !IsConstantView(op.output()));
        Add(entry.node, !may_join ? std::nullopt : of_batches ? InBatch(op) : Alone(op));
      }
      schedule_.order.push_back(entry);
    }
    // Nothing reads the groups that are still open, so those without a batch can be one step.
    int last = kNone;
    for (int i = 0; i < std::ssize(candidates_); ++i) {
      if (!candidates_[i].is_open) continue;
      if (of_batches) Close(i);
      if (!of_batches) last = last == kNone ? i : Merge(last, i);
    }
    Close(last);
    std::erase_if(schedule_.order, [&](const Entry& entry) {
      const int own = entry.node == kNoNode ? kNone : candidate_of_[entry.node];
      return own != kNone && candidates_[own].pays;
    });
  }

 private:
  struct Candidate {
    std::vector<NodeId> nodes;
    int64_t rows;
    double saved_ns;
    double kernel_ns;
    int waiting_operands = 0;  // Of a batch: the temporaries that only it reads.
    bool is_open = true;
    bool pays = false;
  };

  int OpenGroupOf(ValueId id) const {
    const NodeId producer = ir_.value(id).producer;
    const int group = producer == kNoNode ? kNone : candidate_of_[producer];
    return group != kNone && candidates_[group].is_open ? group : kNone;
  }

  // Of a value that a node of a batch computes.
  int AxisOf(ValueId id) const {
    const NodeId producer = ir_.value(id).producer;
    const std::vector<ValueId>& outputs = ir_.node(producer).outputs;
    return splits_.at(producer).outputs[std::ranges::find(outputs, id) - outputs.begin()];
  }

  std::vector<bool> WantedOutputs(const NodeView& op) const {
    std::vector<bool> wanted;
    for (const ValueId id : op.node().outputs) wanted.push_back(reads_[id] > 0);
    return wanted;
  }

  // A node may be a little slower than its kernel, since without it the group would fall in two.
  std::optional<Membership> Alone(const NodeView& op) const {
    const auto is_large = [&](ValueId id) { return ElementsOf(ir_.Handle(id)) > kMostElements; };
    const Node& node = op.node();
    if (node.regions.empty() &&
        (std::ranges::any_of(node.outputs, is_large) || std::ranges::any_of(node.inputs, is_large)))
      return std::nullopt;
    const std::optional<UnrollingCost> cost = SurveyNode(op, WantedOutputs(op), target_);
    if (!cost) return std::nullopt;
    const double runs = op.IsOneOf({ops::kScan, ops::kWhile}) ? kAssumedIterations : 1;
    // A result that is only a view or a constant would be copied to its place.
    const bool spares_copy = is_result_[node.outputs[0]] && (IsView(op) || op.Is(ops::kLiteral));
    Membership member = {.scalar_ns = runs * cost->ScalarNs(speed_),
                         .kernel_ns = runs * cost->KernelNs() + (spares_copy ? kStepNs : 0)};
    if (member.scalar_ns > member.kernel_ns + kStepNs) return std::nullopt;
    return member;
  }

  // The rows of the split, if every operand has a few elements for each of them; and otherwise 0.
  int64_t RowsOf(const NodeView& op, const RowSplit& split) const {
    if (split.outputs[0] < 0) return 0;
    const int64_t rows = op.output().dim(split.outputs[0]).value();
    const auto fits = [&](const SDVariable& x, int axis) {
      if (axis < 0) return axis == kShared && ElementsOf(x) <= kMostRowElements;
      return x.dim(axis).value() == rows && ElementsOf(x) <= rows * kMostRowElements;
    };
    const bool all_fit = rows >= kLeastBatchRows &&
                         std::ranges::equal(op.inputs(), split.inputs, fits) &&
                         std::ranges::equal(op.outputs(), split.outputs, fits);
    return all_fit ? rows : 0;
  }

  bool Continues(const NodeView& op, const RowSplit& split, int input) const {
    const ValueId id = op.node().inputs[input];
    return OpenGroupOf(id) != kNone && AxisOf(id) == split.inputs[input];
  }

  // The split that continues a group, or else the one with the most rows.
  std::optional<Membership> BestSplit(const NodeView& op) const {
    std::optional<Membership> best;
    std::pair<int, int64_t> best_rank = {0, 0};
    for (RowSplit& split : SplitsOf(op)) {
      std::pair<int, int64_t> rank = {0, RowsOf(op, split)};
      for (int i = 0; i < op.input_count(); ++i) rank.first += Continues(op, split, i);
      if (rank.second == 0 || rank <= best_rank) continue;
      best_rank = rank;
      best = {rank.second, std::move(split)};
    }
    return best;
  }

  // The code of a batch may have no checks. Of the ops that can be split, only `check` has any.
  std::optional<Membership> InBatch(const NodeView& op) const {
    const UnrollingRule* rule = FindUnrollingRule(op);
    const auto has_type = [&](ValueId id) { return IsScalarCodeType(ir_.value(id).type.dtype); };
    if (!rule || op.Is(ops::kCheck) || ElementsOf(op.output()) < kLeastBatchRows ||
        !std::ranges::all_of(op.node().inputs, has_type) || !has_type(op.output().id())) {
      return std::nullopt;
    }
    std::optional<Membership> member = BestSplit(op);
    if (!member) return std::nullopt;
    UnrollingCost cost = rule->cost(op);
    // Integer arithmetic takes a call for each lane.
    const bool has_integers = IsInteger(op.input().dtype()) || IsInteger(op.output().dtype());
    if (has_integers && !op.Is(ops::kSelect)) cost.calls += cost.instructions * speed_.lanes;
    member->scalar_ns = cost.ScalarNs(speed_) / speed_.lanes;
    member->kernel_ns = cost.KernelNs();
    if (member->scalar_ns > 1.5 * member->kernel_ns + 0.5 * static_cast<double>(member->rows))
      return std::nullopt;
    return member;
  }

  void Add(NodeId id, std::optional<Membership> member) {
    const NodeView op(ir_, ir_.node(id));
    for (int i = 0; i < op.input_count(); ++i) {
      const bool joins = member && (member->rows == 1 || Continues(op, member->split, i));
      if (!joins) Close(OpenGroupOf(op.node().inputs[i]));
    }
    if (!member) return;
    int own = candidate_of_[id] = static_cast<int>(candidates_.size());
    candidates_.push_back(
        {{id}, member->rows, member->kernel_ns - member->scalar_ns, member->kernel_ns});
    if (member->rows > 1) splits_.emplace(id, std::move(member->split));
    for (const ValueId input : op.node().inputs) {
      const int other = OpenGroupOf(input);
      if (other == kNone) {
        candidates_[own].waiting_operands += member->rows > 1 && reads_[input] == 1 &&
                                             ir_.value(input).producer != kNoNode &&
                                             !IsConstantView(ir_.Handle(input));
        continue;
      }
      ++inner_reads_[input];
      if (other != own) own = Merge(own, other);
    }
    if (candidates_[own].waiting_operands > kMostWaitingOperands) Close(own);
  }

  // The smaller one moves, which keeps the whole sweep near linear. Returns the other.
  int Merge(int into, int from) {
    if (candidates_[into].nodes.size() < candidates_[from].nodes.size()) std::swap(into, from);
    for (const NodeId id : std::exchange(candidates_[from].nodes, {})) {
      candidates_[into].nodes.push_back(id);
      candidate_of_[id] = into;
    }
    candidates_[into].saved_ns += candidates_[from].saved_ns;
    candidates_[into].kernel_ns += candidates_[from].kernel_ns;
    candidates_[into].waiting_operands += candidates_[from].waiting_operands;
    candidates_[from].is_open = false;
    return into;
  }

  // The time to load the inputs and to store the outputs. A loop has counted its own. In a batch,
  // only an array of one element to a row moves in whole vectors.
  double TrafficNs(const Candidate& candidate, const std::vector<ValueId>& inputs) const {
    double instructions = 0;
    const auto add = [&](ValueId id) {
      const int64_t count = ElementsOf(ir_.Handle(id));
      if (candidate.rows == 1 && count > kMostElements) return;
      const bool is_in_vectors = candidate.rows > 1 && count == candidate.rows;
      instructions += static_cast<double>(count) / (is_in_vectors ? speed_.lanes : 1);
    };
    for (const ValueId id : inputs) {
      if (!IsConstantView(ir_.Handle(id))) add(id);
    }
    for (const NodeId id : candidate.nodes) {
      for (const ValueId output : ir_.node(id).outputs) {
        if (inner_reads_[output] < reads_[output]) add(output);
      }
    }
    return instructions * speed_.instruction_ns;
  }

  RowChain BatchOf(const Candidate& candidate) const {
    RowChain batch = {.rows = candidate.rows, .tile_rows = 1};
    std::set<RowChain::Operand> inputs;
    for (const NodeId id : candidate.nodes) {
      const RowSplit& split = batch.members.emplace_back(id, splits_.at(id)).split;
      const std::vector<ValueId>& values = ir_.node(id).inputs;
      for (size_t i = 0; i < values.size(); ++i) {
        if (!std::ranges::binary_search(candidate.nodes, ir_.value(values[i]).producer))
          inputs.insert({values[i], split.inputs[i]});
      }
    }
    batch.inputs.assign(inputs.begin(), inputs.end());
    return batch;
  }

  // A batch has to gain clearly, since its kernels could also be fused or run in a row chain.
  void Close(int index) {
    if (index == kNone) return;
    Candidate& candidate = candidates_[index];
    candidate.is_open = false;
    const double least_ns = kStepInstructions * speed_.instruction_ns +
                            (candidate.rows > 1 ? 0.25 * candidate.kernel_ns : 0);
    if (candidate.saved_ns <= least_ns) return;
    std::ranges::sort(candidate.nodes);
    std::vector<ValueId> inputs = OuterValues(ir_, candidate.nodes, {});
    candidate.pays = candidate.saved_ns - TrafficNs(candidate, inputs) > least_ns;
    if (!candidate.pays) return;
    schedule_.order.push_back({kNoNode, schedule_.groups.size()});
    schedule_.groups.push_back(
        {candidate.nodes, std::move(inputs),
         candidate.rows > 1 ? std::optional(BatchOf(candidate)) : std::nullopt});
  }

  const Ir& ir_;
  const std::vector<int>& reads_;
  const std::vector<bool>& stays_out_;
  const Target& target_;
  ScalarCodeSpeed speed_;
  UnrolledSchedule& schedule_;
  std::vector<bool> is_result_;    // By value.
  std::vector<int> inner_reads_;   // By value: the reads from its own group.
  std::vector<int> candidate_of_;  // By node.
  std::vector<Candidate> candidates_;
  absl::flat_hash_map<NodeId, RowSplit> splits_;
};

}  // namespace

bool IsConstantView(const SDVariable& x) {
  constexpr int kMostViews = 6;
  SDVariable source = x;
  for (int views = 0; views <= kMostViews; ++views) {
    const std::optional<NodeView> op = ProducerOf(source);
    if (!op) return false;
    if (!IsView(*op)) return op->Is(ops::kLiteral);
    source = op->input();
  }
  return false;
}

UnrolledSchedule FormUnrolledGroups(const Function& function, const std::vector<NodeId>& nodes,
                                    const std::vector<bool>& stays_out, const Target& target) {
  UnrolledSchedule schedule;
  for (const NodeId id : nodes) schedule.order.push_back({id});
  if (target.scalar_code.instruction_ns == 0) return schedule;

  std::vector<int> reads(function.ir->value_count());
  for (const ValueId id : function.Results()) ++reads[id];
  for (const NodeId id : nodes) {
    for (const ValueId input : function.ir->node(id).inputs) ++reads[input];
  }
  if (target.scalar_code.lanes > 1)
    Sweep(function, reads, stays_out, target, schedule).Run(/*of_batches=*/true);
  Sweep(function, reads, stays_out, target, schedule).Run(/*of_batches=*/false);
  return schedule;
}

}  // namespace cotangent
