#include "cotangent/training/step/step_runner.h"

#include <utility>

#include "cotangent/executors/runtime/run_limits.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {

StepRunner::StepRunner(const Backend& backend, const Ir& model, StepGraph step, Exchange* exchange)
    : backend_(backend),
      model_(model),
      step_(std::move(step)),
      exchange_(exchange),
      learning_rate_(backend, step_.ir, {step_.learning_rate}),
      penalty_(backend, step_.ir, {step_.penalty}) {}

StepRunner::Outcome StepRunner::Run(const Feeds& batch, std::optional<double> weight) {
  if (weight && !exchange_) CheckSetting("weight", *weight, kPositive);
  std::optional<Feeds> weighted;
  if (step_.weight_input)
    weighted.emplace(batch)[*step_.weight_input] = NDArray::Scalar(weight.value_or(-1));
  const Feeds& feeds = weighted ? *weighted : batch;
  return RunGuarded(step_.main, main_, [&](const GraphRunner& runner) {
    if (!exchange_) return runner.Run(feeds);
    return exchange_->Round(weight != 0, [&] {
      CheckSetting("weight", weight.value_or(0), kNotNegative);
      return runner.Run(feeds);
    });
  });
}

StepRunner::Outcome StepRunner::Flush() {
  // The batches are in, so it is too late to cancel their step.
  const ScopedRunLimits unlimited({});
  return RunGuarded(*step_.flush, flush_, [](const GraphRunner& runner) { return runner.Run({}); });
}

// Ranks hold the same state and see the same sums, so all of them take the same way through this.
StepRunner::Outcome StepRunner::RunGuarded(const GuardedRun& run, Runners& runners, Call call) {
  int64_t& revision = model_.weights().training_revision();
  if (std::exchange(known_at_, revision) != revision)
    is_moderate_ = IsModerate(model_, step_.state);
  if (is_moderate_) {
    Outcome outcome = Attempt(runners.screened, run.screened_outputs, run, call);
    if (outcome.refusal != kFailedScreen) return outcome;
  }
  Outcome outcome = Attempt(runners.exact, run.exact_outputs, run, call);
  if (outcome.outputs.empty()) return outcome;
  is_moderate_ = outcome.outputs.back().Item<bool>();
  outcome.outputs.pop_back();
  // Another trainer of these weights may share their state.
  if (!is_moderate_) known_at_ = ++revision;
  return outcome;
}

StepRunner::Outcome StepRunner::Attempt(std::optional<GraphRunner>& runner,
                                        const std::vector<ValueId>& outputs, const GuardedRun& run,
                                        Call call) const {
  if (!runner) runner.emplace(backend_, step_.ir, outputs, run.updates);
  try {
    return {call(*runner)};
  } catch (const Error& error) {
    std::optional<std::string> refusal = RefusalIn(error);
    if (!refusal) throw;
    return {.refusal = *std::move(refusal)};
  }
}

}  // namespace cotangent
