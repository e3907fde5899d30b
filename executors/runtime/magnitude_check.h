// An op for the training step, which the executors know but no graph saves. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_MAGNITUDE_CHECK_H_
#define COTANGENT_EXECUTORS_RUNTIME_MAGNITUDE_CHECK_H_

#include <string>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

namespace ops {
inline constexpr OpHandle kCheckMagnitudes{"check_magnitudes"};
}  // namespace ops

// `x`, after checking that no element of the floats `values` is NaN or above `limit` in magnitude.
// It is one op for any number of values, so that checking many small arrays costs one step.
SDVariable CheckMagnitudes(const SDVariable& x, const Variables& values, double limit,
                           std::string message);

// For lowering such a node: its values, less repeats and the literals that pass.
Variables ValuesToCheck(const NodeView& op);
// Throws its error.
[[noreturn]] void FailMagnitudeCheck(const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_MAGNITUDE_CHECK_H_
