// ops/control says how each node's inputs and outputs are arranged.

#include "cotangent/executors/runtime/control_flow.h"

#include <algorithm>
#include <array>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/executors/runtime/program.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

using Pointers = absl::InlinedVector<void*, 32>;

// A region as a function of its parameters and of all the node's captures.
class RegionProgram {
 public:
  // It computes those of the region's results that `results` marks; by default, all.
  RegionProgram(const Backend& backend, const NodeView& op, int index,
                const std::vector<bool>& results = {})
      : program_(backend, AsFunction(op, op.region(index), results)) {}

  void Run(Buffers inputs, Buffers outputs) const {
    program_.Prepare({}, inputs)->Run(inputs, outputs);
  }

 private:
  static Function AsFunction(const NodeView& op, const Region& region,
                             const std::vector<bool>& results) {
    Function function{op.ir().shared_from_this(), region.parameters};
    function.inputs.insert(function.inputs.end(),
                           op.node().inputs.begin() + op.node().operand_count,
                           op.node().inputs.end());
    for (size_t i = 0; i < region.results.size(); ++i) {
      if (results.empty() || results[i]) function.outputs.push_back(region.results[i]);
    }
    return function;
  }

  Program program_;
};

bool IsTrue(const Backend& backend, const void* flag) {
  bool value = false;
  backend.Read(&value, flag, sizeof value);
  return value;
}

Pointers Wanted(Buffers outputs, const std::vector<bool>& wanted) {
  Pointers results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (wanted[i]) results.push_back(outputs[i]);
  }
  return results;
}

class CondFlow final : public ControlFlow {
 public:
  CondFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted)
      : backend_(backend),
        wanted_(wanted),
        if_true_(backend, op, 0, wanted),
        if_false_(backend, op, 1, wanted) {}

  int64_t scratch_bytes() const override { return 0; }

  void Run(Buffers inputs, Buffers outputs, std::byte*) const override {
    const RegionProgram& branch = IsTrue(backend_, inputs[0]) ? if_true_ : if_false_;
    branch.Run(inputs.subspan(1), Wanted(outputs, wanted_));
  }

 private:
  const Backend& backend_;
  std::vector<bool> wanted_;
  RegionProgram if_true_;
  RegionProgram if_false_;
};

class BlockFlow final : public ControlFlow {
 public:
  BlockFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted)
      : wanted_(wanted), body_(backend, op, 0, wanted) {}

  int64_t scratch_bytes() const override { return 0; }

  void Run(Buffers inputs, Buffers outputs, std::byte*) const override {
    body_.Run(inputs, Wanted(outputs, wanted_));
  }

 private:
  std::vector<bool> wanted_;
  RegionProgram body_;
};

// A loop's state is the first of its node's inputs and outputs. It alternates between two halves
// of the scratch memory, so that no step overwrites what it reads. The verdict of a condition
// follows them.
class LoopFlow : public ControlFlow {
 public:
  LoopFlow(const Backend& backend, const NodeView& op, size_t states, std::vector<bool> wanted)
      : backend_(backend), wanted_(std::move(wanted)) {
    for (size_t i = 0; i < states; ++i) {
      bytes_.push_back(BytesOf(op.input(static_cast<int>(i)).type()));
      offsets_.push_back(half_);
      half_ += RoundUp(bytes_.back(), kAlignment);
    }
  }

  int64_t scratch_bytes() const final { return 2 * half_ + 1; }

 protected:
  const Backend& backend() const { return backend_; }
  size_t states() const { return bytes_.size(); }
  bool wanted(size_t output) const { return wanted_[output]; }

  // Runs step number `step`. `arguments` start with the state, and point at the new one afterwards.
  void Advance(const RegionProgram& body, int64_t step, Pointers& arguments, Pointers& results,
               std::byte* scratch) const {
    RunMeter::CountIteration();
    for (size_t i = 0; i < states(); ++i) results[i] = scratch + step % 2 * half_ + offsets_[i];
    body.Run(arguments, results);
    std::copy_n(results.begin(), states(), arguments.begin());
  }

  // Copies the state to the outputs from `first` on, as element `row` of each.
  void Store(const Pointers& state, Buffers outputs, size_t first, int64_t row) const {
    for (size_t i = 0; i < states(); ++i) {
      if (!wanted(first + i)) continue;
      backend_.Copy(static_cast<std::byte*>(outputs[first + i]) + row * bytes_[i], state[i],
                    bytes_[i]);
    }
  }

 private:
  const Backend& backend_;
  std::vector<bool> wanted_;
  std::vector<int64_t> bytes_;
  std::vector<int64_t> offsets_;
  int64_t half_ = 0;
};

class WhileFlow final : public LoopFlow {
 public:
  WhileFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted)
      : LoopFlow(backend, op, op.node().operand_count, wanted),
        condition_(backend, op, 0),
        body_(backend, op, 1) {}

  void Run(Buffers inputs, Buffers outputs, std::byte* scratch) const override {
    Pointers arguments(inputs.begin(), inputs.end());
    Pointers results(states());
    const auto holds = [&] {
      void* verdict = scratch + scratch_bytes() - 1;
      condition_.Run(arguments, std::array{verdict});
      return IsTrue(backend(), verdict);
    };
    int64_t trips = 0;
    for (; holds(); ++trips) Advance(body_, trips, arguments, results, scratch);
    Store(arguments, outputs, 0, 0);
    if (wanted(states())) backend().Write(outputs[states()], &trips, sizeof trips);
  }

 private:
  RegionProgram condition_;
  RegionProgram body_;
};

class ScanFlow final : public LoopFlow {
 public:
  ScanFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted)
      : LoopFlow(backend, op, op.Get<int64_t>("states"), wanted),
        length_(op.Get<Dim>("length").value()),
        reverse_(op.Get<bool>("reverse")),
        body_(backend, op, 0, ResultsToCompute(wanted)) {
    const Region& body = op.region(0);
    for (size_t i = states(); i < body.parameters.size(); ++i) {
      sequences_.push_back({i, BytesOf(op.ir().value(body.parameters[i]).type)});
    }
    for (size_t i = states(); i < body.results.size(); ++i) {
      if (wanted[i]) stacks_.push_back({i, BytesOf(op.ir().value(body.results[i]).type)});
    }
  }

  void Run(Buffers inputs, Buffers outputs, std::byte* scratch) const override {
    Pointers arguments(inputs.begin(), inputs.end());
    Pointers results(states() + stacks_.size());
    for (int64_t step = 0; step < length_; ++step) {
      const int64_t row = reverse_ ? length_ - 1 - step : step;
      for (const Rows& sequence : sequences_) arguments[sequence.index] = sequence.At(inputs, row);
      for (size_t i = 0; i < stacks_.size(); ++i)
        results[states() + i] = stacks_[i].At(outputs, row);
      Store(arguments, outputs, outputs.size() - states(), row);
      Advance(body_, step, arguments, results, scratch);
    }
    Store(arguments, outputs, 0, 0);
  }

 private:
  struct Rows {
    size_t index;
    int64_t row_bytes;

    void* At(Buffers buffers, int64_t row) const {
      return static_cast<std::byte*>(buffers[index]) + row * row_bytes;
    }
  };

  std::vector<bool> ResultsToCompute(std::vector<bool> wanted) const {
    std::fill_n(wanted.begin(), states(), true);
    return wanted;
  }

  int64_t length_;
  bool reverse_;
  RegionProgram body_;
  std::vector<Rows> sequences_;
  std::vector<Rows> stacks_;
};

}  // namespace

std::unique_ptr<ControlFlow> ControlFlow::Create(const Backend& backend, const NodeView& op,
                                                 const std::vector<bool>& wanted) {
  if (op.Is(ops::kCond)) return std::make_unique<CondFlow>(backend, op, wanted);
  if (op.Is(ops::kWhile)) return std::make_unique<WhileFlow>(backend, op, wanted);
  if (op.Is(ops::kScan)) return std::make_unique<ScanFlow>(backend, op, wanted);
  return std::make_unique<BlockFlow>(backend, op, wanted);
}

void LowerControlFlow(const Backend& backend, PlanBuilder& plan, const NodeView& op) {
  Tensors reads;
  for (const SDVariable& input : op.inputs()) reads.push_back(plan.Dense(plan.Of(input)));
  std::vector<bool> wanted;
  Tensors writes;
  for (const SDVariable& output : op.outputs()) {
    wanted.push_back(plan.cluster().IsOutput(output.id()));
    writes.push_back(wanted.back() ? plan.Define(output) : plan.Scratch(0));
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
