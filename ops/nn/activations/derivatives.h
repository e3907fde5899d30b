// The derivatives of activations that SameDiff offers as ops. They agree with `Gradient` and `Vjp`,
// which serve every other function as well.

#ifndef COTANGENT_OPS_NN_ACTIVATIONS_DERIVATIVES_H_
#define COTANGENT_OPS_NN_ACTIVATIONS_DERIVATIVES_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// The slope at x.
SDVariable HardTanhDerivative(const Input& x);
SDVariable LeakyReluDerivative(const Input& x, double slope = 0.01);
SDVariable SoftsignDerivative(const Input& x);

// The cotangent of x, from that of the function's result.
SDVariable SigmoidDerivative(const Input& x, const Input& cotangent);
SDVariable SoftmaxDerivative(const Input& x, const Input& cotangent, int64_t axis = -1);

// s (1 - s) for s = Softmax(x, axis). This is what old ND4J calls SoftMaxDerivative.
SDVariable SoftmaxJacobianDiagonal(const Input& x, int64_t axis = -1);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_ACTIVATIONS_DERIVATIVES_H_
