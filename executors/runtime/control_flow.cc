// ops/control says how each node's inputs and outputs are arranged.

#include "cotangent/executors/runtime/control_flow.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/executors/runtime/loop_flow.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/executors/runtime/region_plan.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/control/in_place.h"

namespace cotangent {
namespace {

// A node that runs one of its regions once: a cond, or a recompute.
class BranchFlow final : public ControlFlow {
 public:
  BranchFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted)
      : backend_(backend), first_argument_(op.Is(ops::kCond) ? 1 : 0) {
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) outputs_.push_back(i);
    }
    for (const auto [input, output] : OverwritesOf(op, wanted)) {
      const size_t result = std::ranges::find(outputs_, output) - outputs_.begin();
      overwrites_.push_back({input - first_argument_, result});
      overwritten_bytes_.push_back(BytesOf(op.output(static_cast<int>(output)).type()));
    }
    for (int i = 0; i < op.descriptor().regions; ++i)
      branches_.emplace_back(backend, op, i, ResultsToCompute(op, i, wanted), overwrites_,
                             Binding());
  }

  int64_t scratch_bytes() const override {
    return std::max(branches_.front().scratch_bytes(), branches_.back().scratch_bytes());
  }

  void Run(Buffers inputs, Buffers outputs, std::byte* scratch) const override {
    using Pointers = absl::InlinedVector<void*, kMostOperandsOnStack>;
    Pointers arguments(inputs.begin() + first_argument_, inputs.end());
    Pointers results;
    for (const size_t i : outputs_) results.push_back(outputs[i]);
    for (size_t k = 0; k < overwrites_.size(); ++k) {
      void* const place = results[overwrites_[k].output];
      backend_.CopyIfApart(place, std::exchange(arguments[overwrites_[k].input], place),
                           overwritten_bytes_[k]);
    }
    const bool is_first = branches_.size() == 1 || backend_.IsTrue(inputs[0]);
    (is_first ? branches_.front() : branches_.back()).Run(arguments, results, scratch);
  }

 private:
  const Backend& backend_;
  size_t first_argument_;
  std::vector<size_t> outputs_;  // The wanted ones.
  std::vector<Overwrite> overwrites_;
  std::vector<int64_t> overwritten_bytes_;
  std::deque<RegionPlan> branches_;
};

}  // namespace

std::vector<Overwrite> OverwritesOf(const NodeView& op, const std::vector<bool>& wanted) {
  const std::vector<ValueId> inputs = RunTimeInputs(op);
  std::vector<Overwrite> overwrites;
  for (int i = 0; i < op.output_count(); ++i) {
    const std::optional<int> changed = wanted[i] ? InputChangedInPlace(op, i) : std::nullopt;
    if (!changed) continue;
    size_t input = *changed;
    if (*changed >= op.node().operand_count) {
      const auto captures = inputs.begin() + op.node().operand_count;
      input = std::find(captures, inputs.end(), op.node().inputs[*changed]) - inputs.begin();
    }
    if (input < inputs.size() && std::ranges::count(overwrites, input, &Overwrite::input) == 0)
      overwrites.push_back({input, static_cast<size_t>(i)});
  }
  return overwrites;
}

std::unique_ptr<ControlFlow> ControlFlow::Create(const Backend& backend, const NodeView& op,
                                                 const std::vector<bool>& wanted) {
  if (op.IsOneOf({ops::kWhile, ops::kScan}))
    return std::make_unique<LoopFlow>(backend, op, wanted, Binding(), LoopFlow::Place::kInPlan);
  return std::make_unique<BranchFlow>(backend, op, wanted);
}

void LowerControlFlow(const Backend& backend, PlanBuilder& plan, const NodeView& op) {
  Tensors reads;
  for (const SDVariable& input : op.ir().Handles(RunTimeInputs(op))) {
    const bool is_capture = std::ssize(reads) >= op.node().operand_count;
    reads.push_back(plan.Dense(plan.Of(input)));
    // The regions' own plans know a captured weight as one.
    if (is_capture && input.kind() == VariableKind::kVariable) reads.back().is_indirect = true;
  }
  std::vector<bool> wanted;
  for (const ValueId output : op.node().outputs) wanted.push_back(plan.cluster().IsOutput(output));
  for (const auto [input, output] : OverwritesOf(op, wanted)) {
    reads[input].is_indirect = false;
    reads[input] = plan.CopyToChange(reads[input]);
    plan.Bind(op.output(static_cast<int>(output)), reads[input]);
  }
  Tensors writes;
  for (int i = 0; i < op.output_count(); ++i) {
    const SDVariable output = op.output(i);
    writes.push_back(!wanted[i]                  ? plan.Scratch(0)
                     : plan.IsBound(output.id()) ? plan.Of(output)
                                                 : plan.Define(output));
  }
  const std::shared_ptr<const ControlFlow> flow = ControlFlow::Create(backend, op, wanted);
  writes.push_back(plan.Scratch(flow->scratch_bytes()));
  plan.AddStep(reads, writes,
               [flow, inputs = reads.size(), outputs = wanted.size()](Buffers operands) {
                 flow->Run(operands.first(inputs), operands.subspan(inputs, outputs),
                           static_cast<std::byte*>(operands.back()));
               });
}

}  // namespace cotangent
