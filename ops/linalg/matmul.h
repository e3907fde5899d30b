#ifndef COTANGENT_OPS_LINALG_MATMUL_H_
#define COTANGENT_OPS_LINALG_MATMUL_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// NumPy's matmul: [..., m, k] times [..., k, n], with the leading axes broadcast. A vector counts
// as one row on the left and as one column on the right, and that axis is dropped from the result.
SDVariable MatMul(const Input& a, const Input& b);

// MatMul(x, weights) + bias, with weights [inputs, outputs] and bias [outputs].
SDVariable Linear(const Input& x, const Input& weights, const Input& bias);

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_MATMUL_H_
