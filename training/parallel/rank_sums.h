// The part of a step's graph that makes it data-parallel. Internal.

#ifndef COTANGENT_TRAINING_PARALLEL_AVERAGING_H_
#define COTANGENT_TRAINING_PARALLEL_AVERAGING_H_

#include "cotangent/training/parallel/exchange.h"
#include "cotangent/training/step/batch_result.h"

namespace cotangent {

// The weighted means over the ranks of the loss, the gradients and the new values of float state;
// and the sum of the weights. `backward` is the first node of the backward pass, and `first_token`
// any variable that is not a constant.
BatchResult AverageOverRanks(BatchResult batch, NodeId backward, const SDVariable& first_token,
                             const Exchange& exchange);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_PARALLEL_AVERAGING_H_
