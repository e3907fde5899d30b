// The exponential of square float matrices in the last two axes.

#ifndef COTANGENT_OPS_SPECIAL_MATRIX_EXPONENTIAL_H_
#define COTANGENT_OPS_SPECIAL_MATRIX_EXPONENTIAL_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// I + a + a^2 / 2! + ..., by scaling and squaring. The result for a matrix that holds NaN or
// infinity is all NaN, and the other matrices of the batch are not affected.
SDVariable MatrixExponential(const Input& a);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_MATRIX_EXPONENTIAL_H_
