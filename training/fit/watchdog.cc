#include "cotangent/training/fit/watchdog.h"

#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/training/fit/evaluator.h"

namespace cotangent {

std::optional<std::string> Watchdog::Diagnose(const Feeds& batch, bool was_finite,
                                              bool epoch_was_in_vain) {
  constexpr int64_t kMostSkippedInARow = 100;
  if (was_finite) {
    last_good_ = batch;
    skipped_in_a_row_ = 0;
    return std::nullopt;
  }
  if (++skipped_in_a_row_ == 1 && last_good_ && !HasFiniteLoss(*last_good_)) {
    return "training has diverged: the loss is now non-finite on the batch before too. The step "
           "changed no weight.\n"
           "Try a lower learning rate, or clip the gradients.";
  }
  if (skipped_in_a_row_ < kMostSkippedInARow && !epoch_was_in_vain) return std::nullopt;
  return Text(skipped_in_a_row_,
              " batch(es) in a row had a non-finite loss or gradient, and changed no weight.\n",
              "Look for NaN in the data, or for an op such as Log or Sqrt outside its domain.");
}

bool Watchdog::HasFiniteLoss(const Feeds& batch) {
  if (!session_) {
    const SessionOptions& options = trainer_.options();
    session_.emplace(
        trainer_.graph(),
        SessionOptions{.device = options.device, .threads = options.threads, .training = true});
  }
  double sum = 0;
  for (const NDArray& loss : session_->Eval(batch, trainer_.graph().Losses())) {
    sum += SumOfElements(loss);
  }
  return std::isfinite(sum);
}

}  // namespace cotangent
