// Internal.

#ifndef COTANGENT_TRAINING_STEP_FROZEN_NORMS_H_
#define COTANGENT_TRAINING_STEP_FROZEN_NORMS_H_

#include <unordered_set>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// A batch norm is frozen if neither its scale nor its bias can be trained, and its user has frozen
// one of its arrays. The second condition spares a norm that never had a trainable scale.

// Of a `batch_norm` node, which has the running statistics among its inputs.
bool IsFrozenNorm(const NodeView& op);

// The variables whose updates come from the batch statistics of frozen norms.
std::unordered_set<ValueId> FrozenStatistics(const Ir& ir);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_FROZEN_NORMS_H_
