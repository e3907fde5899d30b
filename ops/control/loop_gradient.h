// The gradient of `scan` and `while`. Internal.

#ifndef COTANGENT_OPS_CONTROL_LOOP_GRADIENT_H_
#define COTANGENT_OPS_CONTROL_LOOP_GRADIENT_H_

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// A scan in the other direction, of as many steps as the loop took, over the residuals that the
// loop stacks for it. It carries the cotangents of the float states and the running sums for the
// captures, and it emits the cotangents of the sequences' elements.
Variables LoopGradient(const Backward& op);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_LOOP_GRADIENT_H_
