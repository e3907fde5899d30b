// Products of vectors, matrices and tensors, beyond the plain `MatMul` of matmul.h.

#ifndef COTANGENT_OPS_LINALG_PRODUCTS_H_
#define COTANGENT_OPS_LINALG_PRODUCTS_H_

#include <cstdint>

#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// Each of these swaps the last two axes. It does nothing to a vector.
struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  bool transpose_result = false;
};

// `MatMul` with operands or the result transposed, at no cost.
SDVariable MatMul(const Input& a, const Input& b, MatMulOptions options);

// sum(a b) along axes. The shapes broadcast first.
SDVariable Dot(const Input& a, const Input& b, const Axes& axes = {}, ReduceOptions options = {});

// Sums the products over each pair of axes (a_axes[i], b_axes[i]). The result has the other axes of
// a, and then those of b.
SDVariable TensorDot(const Input& a, const Input& b, Dims a_axes, Dims b_axes);

// The cross product of vectors that lie along an axis of size 3. The shapes broadcast first.
SDVariable Cross(const Input& a, const Input& b, int64_t axis = -1);

// The sum of the diagonal of each matrix in the last two axes.
SDVariable MatrixTrace(const Input& a);

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_PRODUCTS_H_
