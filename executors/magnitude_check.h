// An op for the training step, which the executors know but no graph saves. Internal.

#ifndef COTANGENT_EXECUTORS_MAGNITUDE_CHECK_H_
#define COTANGENT_EXECUTORS_MAGNITUDE_CHECK_H_

#include <string>

#include "cotangent/graph/ir.h"

namespace cotangent {

// `x`, after checking that no element of the floats `values` is NaN or above `limit` in magnitude.
// It is one op for any number of values, so that checking many small arrays costs one step.
SDVariable CheckMagnitudes(const SDVariable& x, const Variables& values, double limit,
                           std::string message);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_MAGNITUDE_CHECK_H_
