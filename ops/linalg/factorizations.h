// Factorisations of the float matrices [..., m, n] in the last two axes, with k = min(m, n). A
// matrix that holds NaN or infinity gives factors that are all NaN.

#ifndef COTANGENT_OPS_LINALG_FACTORIZATIONS_H_
#define COTANGENT_OPS_LINALG_FACTORIZATIONS_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// The lower triangular l with l l^T = (a + a^T) / 2. Running it throws `kNumerical` unless that is
// positive definite.
SDVariable Cholesky(const Input& a);

struct TryCholeskyResult {
  SDVariable l;       // [..., n, n]
  SDVariable failed;  // bool[...]
};

// The same, but it reports the matrices that are not positive definite, or not finite. The factor
// of such a matrix is the identity and has no derivative, so that masking what follows from it
// leaves every other result and gradient right.
TryCholeskyResult TryCholesky(const Input& a);

struct LuResult {
  SDVariable l;            // [..., m, k], lower triangular with ones on the diagonal.
  SDVariable u;            // [..., k, n], upper triangular.
  SDVariable permutation;  // int64[..., m]. Row i of l u is row permutation[i] of a.
};

// With partial pivoting. A singular matrix has factors too, but their gradient throws `kNumerical`
// where it would divide by a zero pivot.
LuResult Lu(const Input& a);

struct FactorOptions {
  // Adds columns to make each orthogonal factor square.
  bool full = false;
};

struct QrResult {
  SDVariable q;  // [..., m, k], with orthonormal columns. In full, [..., m, m].
  SDVariable r;  // [..., k, n], upper triangular. In full, [..., m, n].
};

// a = q r, with no negative element on the diagonal of r. The gradient throws `kNumerical` if one
// is 0.
QrResult Qr(const Input& a, FactorOptions options = {});

struct SvdResult {
  SDVariable u;  // [..., m, k], with orthonormal columns. In full, [..., m, m].
  SDVariable s;  // [..., k], the greatest first.
  SDVariable v;  // [..., n, k], with orthonormal columns. In full, [..., n, n].
};

// a = u diag(s) v^T. In each column of v, the first element within 1% of the largest size is
// positive. The vectors of a repeated singular value have no derivative, nor have those of a zero
// one unless the matrix is square. A gradient through a matrix's vectors is then NaN.
SvdResult Svd(const Input& a, FactorOptions options = {});
// s alone, which is faster.
SDVariable SingularValues(const Input& a);

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_FACTORIZATIONS_H_
