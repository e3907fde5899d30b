// The part of a step's graph that makes it data-parallel. Internal.

#ifndef COTANGENT_TRAINING_PARALLEL_RANK_SUMS_H_
#define COTANGENT_TRAINING_PARALLEL_RANK_SUMS_H_

#include <vector>

#include "cotangent/training/parallel/exchange.h"
#include "cotangent/training/step/batch_sums.h"

namespace cotangent {

// Replaces `sums` with their totals over the ranks, and the floats among `statistics` with their
// means by rows. `backward` is the first node of the backward pass, and `first_token` any variable
// that is not a constant. Returns the types of the buckets that the ranks exchange.
std::vector<TensorType> SumOverRanks(BatchSums& sums, Variables& statistics, NodeId backward,
                                     const SDVariable& first_token, const Exchange& exchange);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_PARALLEL_RANK_SUMS_H_
