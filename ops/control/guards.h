// Results for a branch that has none to give. Internal.

#ifndef COTANGENT_OPS_CONTROL_GUARDS_H_
#define COTANGENT_OPS_CONTROL_GUARDS_H_

#include <vector>

#include "cotangent/core/error.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

// Values of those types, whose computation throws `error`.
Variables FailWhenRun(Ir& ir, const std::vector<TensorType>& types, const Error& error);

// An array whose elements nothing will look at, and which therefore costs no time.
SDVariable Undefined(Ir& ir, const TensorType& type);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_GUARDS_H_
