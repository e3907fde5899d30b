// Tells bad batches, which a run can skip, from trouble that ends it. Internal.

#ifndef COTANGENT_TRAINING_FIT_WATCHDOG_H_
#define COTANGENT_TRAINING_FIT_WATCHDOG_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cotangent/training/trainer.h"

namespace cotangent {

class Watchdog {
 public:
  explicit Watchdog(const Trainer& trainer) : trainer_(trainer) {}

  // Is shown each batch after its step. Returns why the run cannot go on, if it cannot.
  std::optional<std::string> Diagnose(const Feeds& batch, bool was_finite, bool epoch_was_in_vain);

 private:
  bool HasFiniteLoss(const Feeds& batch);

  const Trainer& trainer_;
  std::optional<Session> session_;
  std::optional<Feeds> last_good_;
  int64_t skipped_in_a_row_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_WATCHDOG_H_
