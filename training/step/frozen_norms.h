// Internal.

#ifndef COTANGENT_TRAINING_STEP_FROZEN_NORMS_H_
#define COTANGENT_TRAINING_STEP_FROZEN_NORMS_H_

#include <map>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// A batch norm is frozen if neither its scale nor its bias can be trained, and its user has frozen
// one of its arrays. The second condition spares a norm that never had a trainable scale.

// Of a `batch_norm` node, which has the running statistics among its inputs.
bool IsFrozenNorm(const NodeView& op);

// The running statistics of frozen norms, each by the batch statistic that would move it: an output
// of a `batch_norm_training` node.
std::map<ValueId, ValueId> FrozenStatistics(const Ir& ir);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_FROZEN_NORMS_H_
