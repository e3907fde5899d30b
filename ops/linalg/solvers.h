// Linear systems a x = b, for float matrices in the last two axes. Each column of b is a right-hand
// side, and a b of rank 1 is one column. The leading axes broadcast.

#ifndef COTANGENT_OPS_LINALG_SOLVERS_H_
#define COTANGENT_OPS_LINALG_SOLVERS_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

struct SolveOptions {
  // Solves a^T x = b.
  bool transpose = false;
};

// For a square a. Running these throws `kNumerical` if a pivot is exactly 0.
SDVariable Solve(const Input& a, const Input& b, SolveOptions options = {});
SDVariable Inverse(const Input& a);

struct TrySolveResult {
  SDVariable x;
  SDVariable failed;  // bool, with the leading axes of a.
};

// `Solve`, but it reports the matrices that have a pivot of 0, or are not finite. The solutions for
// such a matrix are zeros, and have no derivative.
TrySolveResult TrySolve(const Input& a, const Input& b, SolveOptions options = {});

struct TriangularSolveOptions {
  // Which triangle of a is read. The other counts as zeros.
  bool lower = true;
  bool transpose = false;
  // The diagonal counts as ones, and is not read either.
  bool unit_diagonal = false;
};

// Running it throws `kNumerical` if there is a 0 on the diagonal.
SDVariable TriangularSolve(const Input& a, const Input& b, TriangularSolveOptions options = {});

// The Moore-Penrose inverse. Singular values that rounding could explain count as 0, and the
// gradient is that along the matrices of the same rank.
SDVariable PseudoInverse(const Input& a);

struct LeastSquaresOptions {
  double l2 = 0;
};

// The x that minimises |a x - b|^2 + l2 |x|^2, for an a of any shape and rank. Of several, it is
// the shortest.
SDVariable LeastSquares(const Input& a, const Input& b, LeastSquaresOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_SOLVERS_H_
