// Internal.

#ifndef COTANGENT_TRAINING_STEP_BATCH_RESULT_H_
#define COTANGENT_TRAINING_STEP_BATCH_RESULT_H_

#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// What a training step learns from one batch, as values of its graph.
struct BatchResult {
  SDVariable loss;  // A scalar.
  Variables gradients;
  // Of running statistics and the like.
  std::vector<StateUpdate> updates;
  // What the batch counts for among others: a float64 scalar.
  SDVariable weight;
  // What ranks have exchanged to find all this.
  std::vector<TensorType> buckets;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_BATCH_RESULT_H_
