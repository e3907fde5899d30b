// Matrix-free solvers of a y = b, for each row of b. They are not to be differentiated. Internal.

#ifndef COTANGENT_SOLVERS_KRYLOV_H_
#define COTANGENT_SOLVERS_KRYLOV_H_

#include "cotangent/solvers/iteration.h"

namespace cotangent {

struct KrylovResult {
  SDVariable y;
  SDVariable converged;  // For each row. A b that is not finite gives NaN, and counts as solved.
};

// For a matrix that is symmetric and positive definite. `product` multiplies each row by it.
KrylovResult ConjugateGradients(const RowFunction& product, const SDVariable& b);

// For any regular matrix. It restarts, so it may stall unless the eigenvalues lie on one side of
// 0, as those of a contraction less the identity do.
KrylovResult Gmres(const RowFunction& product, const SDVariable& b);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_KRYLOV_H_
