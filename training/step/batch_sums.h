// Internal.

#ifndef COTANGENT_TRAINING_STEP_BATCH_SUMS_H_
#define COTANGENT_TRAINING_STEP_BATCH_SUMS_H_

#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// What a batch adds to the others that it is merged with, as values of a step's graph.
struct BatchSums {
  // `factor` times `value` is the gradient of one of `SplitLoss::terms` for one weight.
  struct Gradient {
    size_t term;
    size_t weight;
    SDVariable value;
    SDVariable factor;  // A float64 scalar.
  };

  // See `SplitLoss`.
  Variables amounts;
  std::vector<Gradient> gradients;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_BATCH_SUMS_H_
