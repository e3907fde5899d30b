#include "cotangent/executors/runtime/loop_flow.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/compiler/unrolling/open_loop.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/control/in_place.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

using Pointers = absl::InlinedVector<void*, kMostOperandsOnStack>;

// A body that is wrong at these sizes is left to plans of its own, which throw only if it runs.
std::shared_ptr<const Executable> Unrolled(const Backend& backend, const OpenLoop& loop) try {
  return backend.Compile(loop);
} catch (const Error&) {
  return nullptr;
}

}  // namespace

LoopFlow::LoopFlow(const Backend& backend, const NodeView& op, const std::vector<bool>& wanted,
                   const Binding& binding, Place place)
    : backend_(backend),
      output_count_(wanted.size()),
      unrolled_(place == Place::kInPlan
                    ? nullptr
                    : Unrolled(backend, {op, RunTimeInputs(op), wanted, binding})),
      is_scan_(op.Is(ops::kScan)) {
  using enum State::Kind;
  const Region& body = BodyOf(op);
  const size_t states = CarriedCount(op);
  const auto bytes_of = [&](ValueId id) {
    const TensorType& type = op.ir().value(id).type;
    return BytesOf({type.dtype, Substitute(type.shape, binding)});
  };
  std::vector<ValueId> results;
  std::vector<Overwrite> overwrites;
  for (size_t i = 0; i < states; ++i) {
    const State::Kind kind = unrolled_                                      ? kAlternating
                             : body.results[i] == body.parameters[i]        ? kConstant
                             : InputChangedInPlace(op, static_cast<int>(i)) ? kInPlace
                                                                            : kAlternating;
    State& state = states_.emplace_back(State{i, kind, bytes_of(body.parameters[i]), wanted[i]});
    if (kind == kConstant) continue;
    if (kind == kAlternating || !wanted[i]) state.offset = Reserve(state.bytes);
    if (kind == kAlternating) state.stride = Reserve(state.bytes) - state.offset;
    if (kind == kInPlace) overwrites.push_back({i, results.size()});
    results.push_back(body.results[i]);
    computed_.push_back(state);
  }
  for (size_t i = states; i < body.parameters.size(); ++i)
    sequences_.push_back({i, bytes_of(body.parameters[i])});
  for (size_t i = states; i < body.results.size(); ++i) {
    if (!wanted[i]) continue;
    stacks_.push_back({i, bytes_of(body.results[i])});
    results.push_back(body.results[i]);
  }

  if (is_scan_) {
    const Dim& length = op.Get<Dim>("length");
    length_ = length.is_constant() ? length.value() : 0;
    reverse_ = op.Get<bool>("reverse");
  } else if (wanted.back()) {
    trips_output_ = wanted.size() - 1;
  }
  if (unrolled_) {
    arena_offset_ = Reserve(unrolled_->arena_bytes());
    return;
  }
  body_.emplace(backend, op, is_scan_ ? 0 : 1, std::move(results), std::move(overwrites), binding);
  if (!is_scan_) {
    condition_.emplace(backend, op, 0, op.region(0).results, std::vector<Overwrite>(), binding);
    verdict_offset_ = Reserve(1);
  }
  arena_offset_ =
      Reserve(std::max(body_->scratch_bytes(), condition_ ? condition_->scratch_bytes() : 0));
}

int64_t LoopFlow::Reserve(int64_t bytes) {
  return std::exchange(scratch_bytes_, scratch_bytes_ + RoundUp(bytes, kAlignment));
}

bool LoopFlow::Holds(Buffers arguments, std::byte* scratch) const {
  void* const verdict = scratch + verdict_offset_;
  condition_->Run(arguments, {&verdict, 1}, scratch + arena_offset_);
  return backend_.IsTrue(verdict);
}

void LoopFlow::Run(Buffers inputs, Buffers outputs, std::byte* scratch) const {
  // In a plan, a while has no stacks.
  Run(inputs, outputs, scratch, length_, [](int64_t) { return INT64_MAX; });
}

int64_t LoopFlow::Run(Buffers inputs, Buffers outputs, std::byte* scratch, int64_t rows,
                      Grow grow) const {
  Pointers arguments(inputs.begin(), inputs.end());
  const int64_t steps =
      unrolled_
          ? RunUnrolled({arguments.data(), arguments.size()}, outputs, scratch, rows, grow)
          : RunSteps({arguments.data(), arguments.size()}, inputs, outputs, scratch, rows, grow);
  for (const State& state : states_) {
    if (state.is_wanted)
      backend_.CopyIfApart(outputs[state.index], arguments[state.index], state.bytes);
  }
  if (trips_output_) backend_.Write(outputs[*trips_output_], &steps, sizeof steps);
  return steps;
}

// A while goes on from where its stacks were full.
int64_t LoopFlow::RunUnrolled(std::span<void*> arguments, Buffers outputs, std::byte* scratch,
                              int64_t rows, Grow grow) const {
  std::array<int64_t, 2> range = {reverse_ ? rows - 1 : 0, reverse_ ? -1 : rows};
  if (!is_scan_ && stacks_.empty()) range[1] = INT64_MAX;
  for (int64_t turn = 0;; ++turn) {
    int64_t stopped_at = 0;
    Pointers operands(arguments.begin(), arguments.end());
    operands.push_back(range.data());
    for (const State& state : states_)
      operands.push_back(arguments[state.index] = scratch + state.offset + turn % 2 * state.stride);
    for (const Rows& stack : stacks_) operands.push_back(outputs[stack.index]);
    operands.push_back(&stopped_at);
    unrolled_->RunIn(scratch + arena_offset_, operands, {});
    if (is_scan_ || stopped_at < range[1]) return is_scan_ ? rows : stopped_at;
    range = {stopped_at, grow(stopped_at)};
  }
}

int64_t LoopFlow::RunSteps(std::span<void*> arguments, Buffers inputs, Buffers outputs,
                           std::byte* scratch, int64_t rows, Grow grow) const {
  Pointers results(computed_.size() + stacks_.size());
  for (size_t k = 0; k < computed_.size(); ++k) {
    const State& state = computed_[k];
    if (state.kind != State::Kind::kInPlace) continue;
    results[k] = state.is_wanted ? outputs[state.index] : scratch + state.offset;
    backend_.CopyIfApart(results[k], std::exchange(arguments[state.index], results[k]),
                         state.bytes);
  }

  const bool is_metered = RunMeter::IsOn();
  int64_t step = 0;
  for (; condition_ ? Holds(arguments, scratch) : step < rows; ++step) {
    if (is_metered) RunMeter::CountIteration();
    if (step == rows) rows = grow(rows);
    const int64_t row = reverse_ ? rows - 1 - step : step;
    for (const Rows& sequence : sequences_) arguments[sequence.index] = sequence.At(inputs, row);
    void** result = results.data();
    for (const State& state : computed_) {
      if (state.kind == State::Kind::kAlternating)
        *result = scratch + state.offset + step % 2 * state.stride;
      ++result;
    }
    for (const Rows& stack : stacks_) *result++ = stack.At(outputs, row);
    body_->Run(arguments, results, scratch + arena_offset_);
    for (size_t k = 0; k < computed_.size(); ++k) arguments[computed_[k].index] = results[k];
  }
  return step;
}

}  // namespace cotangent
