// Eigenvalues and eigenvectors of the float matrices [..., n, n] in the last two axes. A matrix
// that holds NaN or infinity gives NaN throughout.
//
// Each vector has length 1, and its first element within 1% of the largest size is real and
// positive. The vectors of a repeated eigenvalue have no derivative, so a gradient through a
// matrix's vectors is then NaN. So is any gradient for a matrix that cannot be diagonalised.

#ifndef COTANGENT_OPS_LINALG_EIGEN_H_
#define COTANGENT_OPS_LINALG_EIGEN_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

struct EigResult {
  SDVariable values;   // [..., n].
  SDVariable vectors;  // [..., n, n]. Column j belongs to value j.
};

// Of (a + a^T) / 2, with the least value first.
EigResult SymmetricEig(const Input& a);

// Of any matrix. Both results are complex: they have a further last axis of 2, for the real and the
// imaginary part. The values rise by their real parts, and then by their imaginary ones.
EigResult Eig(const Input& a);

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_EIGEN_H_
