// Determinants of the float matrices [..., n, n] in the last two axes.

#ifndef COTANGENT_OPS_LINALG_DETERMINANT_H_
#define COTANGENT_OPS_LINALG_DETERMINANT_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// Its gradient is the matrix of cofactors. That and the second derivative hold for singular
// matrices too, where higher ones throw `kNumerical`.
SDVariable Determinant(const Input& a);

struct LogDeterminantResult {
  SDVariable sign;     // 1, -1, or 0 for a singular matrix.
  SDVariable log_abs;  // log |det a|. For a singular matrix it is -infinity, with a NaN gradient.
};

// For determinants that would overflow or underflow.
LogDeterminantResult LogDeterminant(const Input& a);

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_DETERMINANT_H_
