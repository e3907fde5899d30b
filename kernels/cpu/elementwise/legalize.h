// Rewrites a scalar program in the instructions that have elementwise loops.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_LEGALIZE_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_LEGALIZE_H_

#include <vector>

#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cpu {

// Returns a program with the same inputs and outputs, in which:
// - the arithmetic of 16-bit floats is done in float32, and rounded where a value is stored, is
//   cast, or meets an op with a jump, such as a comparison or a floor;
// - there is no square, greater or greater_equal;
// - no output that `overwrites_input` is computed before the last read of an input.
ScalarProgram Legalize(const ScalarProgram& program, const std::vector<bool>& overwrites_input);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_LEGALIZE_H_
