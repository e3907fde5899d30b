// The dense Jacobian of a function of rows, and linear systems with it. Internal.

#ifndef COTANGENT_SOLVERS_DENSE_SYSTEM_H_
#define COTANGENT_SOLVERS_DENSE_SYSTEM_H_

#include "cotangent/solvers/iteration.h"

namespace cotangent {

// [..., n, n]: the Jacobian of each row of `y` by the same row of `x`, on which alone it depends.
SDVariable RowJacobian(const SDVariable& y, const SDVariable& x);

// Each row of `x` times its matrix, or times the transpose of that.
SDVariable RowProduct(const SDVariable& matrices, const SDVariable& x, bool transpose = false);

struct DenseSolution {
  SDVariable y;        // It equals b where the matrix is not regular.
  SDVariable regular;  // For each row: whether the matrix is finite, and has no pivot of 0.
};

// Solves a y = b or a^T y = b. Unlike `Solve`, it never throws when it runs.
DenseSolution SolveRows(const SDVariable& a, const SDVariable& b, bool transpose = false);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_DENSE_SYSTEM_H_
