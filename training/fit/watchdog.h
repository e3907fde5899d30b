// Tells bad batches, which a run can skip, from trouble that ends it. Internal.

#ifndef COTANGENT_TRAINING_FIT_WATCHDOG_H_
#define COTANGENT_TRAINING_FIT_WATCHDOG_H_

#include <optional>
#include <string>

#include "cotangent/training/data/batches.h"
#include "cotangent/training/trainer.h"

namespace cotangent {

class Watchdog {
 public:
  explicit Watchdog(const Trainer& trainer) : trainer_(trainer) {}

  // Is shown each batch after its step. Returns how many in a row have now been refused.
  int64_t Note(const Batch& batch, std::optional<double> loss);

  // Why the run cannot go on, if too many have been. `blame` is that of the last.
  std::optional<std::string> DiagnoseRefusals(const std::string& blame,
                                              bool epoch_was_in_vain) const;

  // A step may leave finite weights on which no loss is finite, and only the next step would tell.
  // This tries the last batch that was learnt on the weights as they are, and returns the like.
  std::optional<std::string> DiagnoseWeights();

 private:
  const Trainer& trainer_;
  std::optional<Session> session_;
  SDVariable loss_;
  int64_t revision_ = 0;  // Of the graph, when the session was made.
  std::optional<Feeds> last_good_;
  int64_t skipped_in_a_row_ = 0;
};

// Names the batch whose step was refused, and the first of its inputs that is not finite, if any.
std::string Blame(const Batch& batch, const std::string& refusal);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_WATCHDOG_H_
