// The loop over the steps of a plan, which the CPU and the CUDA executor share. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_STEP_LOOP_H_
#define COTANGENT_EXECUTORS_RUNTIME_STEP_LOOP_H_

#include <array>
#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "cotangent/compiler/plan/plan.h"
#include "cotangent/executors/runtime/backend.h"
#include "cotangent/executors/runtime/run_meter.h"

namespace cotangent {

using RunStep = absl::FunctionRef<void(const Step&)>;

// While one lives, it runs the steps of every plan on its thread, and so can time them.
class StepObserver {
 public:
  StepObserver();
  StepObserver(const StepObserver&) = delete;
  StepObserver& operator=(const StepObserver&) = delete;
  virtual ~StepObserver();

  // The innermost observer of this thread, or null.
  static StepObserver* Current();

  // Calls `run_step` on each step in turn.
  virtual void Run(const Plan& plan, RunStep run_step) = 0;

 private:
  StepObserver* outer_;
};

// One run of a plan.
class StepLoop {
 public:
  StepLoop(const Plan& plan, void* arena, Buffers inputs, Buffers outputs, Buffers constants)
      : plan_(plan), arena_(arena), spaces_{Buffers(&arena_, 1), inputs, outputs, constants} {}
  StepLoop(const StepLoop&) = delete;
  StepLoop& operator=(const StepLoop&) = delete;

  // The addresses of a step's operands, which last until the next call. Throws if the run has been
  // told to stop, unless it has begun to write variables.
  Buffers Enter(const Step& step) {
    if (may_stop_) RunMeter::CheckStop();
    may_stop_ = may_stop_ && !step.writes_input;
    operands_.resize(step.operands.size());
    for (void** operand = operands_.data(); const auto& [space, index, offset] : step.operands) {
      *operand++ = static_cast<std::byte*>(spaces_[static_cast<size_t>(space)][index]) + offset;
    }
    return operands_;
  }

  // Has `run_step`, which calls `Enter`, run every step in order.
  template <typename Function>
  void RunAll(const Function& run_step) {
    if (StepObserver* observer = StepObserver::Current()) return observer->Run(plan_, run_step);
    for (const Step& step : plan_.steps) run_step(step);
  }

 private:
  const Plan& plan_;
  void* arena_;
  std::array<Buffers, 4> spaces_;  // In the order of `Address::Space`.
  absl::InlinedVector<void*, 1024> operands_;
  bool may_stop_ = RunMeter::IsOn();
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_STEP_LOOP_H_
