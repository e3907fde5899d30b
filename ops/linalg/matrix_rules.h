// What the ops on batches of matrices share. Internal.

#ifndef COTANGENT_OPS_LINALG_MATRIX_RULES_H_
#define COTANGENT_OPS_LINALG_MATRIX_RULES_H_

#include <functional>

#include "cotangent/ops/rules/op_families.h"

namespace cotangent {

// Floats with the axes [..., rows, columns], or [..., n, n].
void RequireMatrices(const SDVariable& a);
void RequireSquareMatrices(const SDVariable& a);
// Checks the system a x = b, and gives the broadcast of their leading axes.
Dims SystemBatchShape(const SDVariable& a, const SDVariable& b);

// The leading axes of `a`, and then `rest`.
Dims BatchShapeAnd(const SDVariable& a, const Dims& rest);
// The lesser of the numbers of rows and columns.
Dim ShorterSide(const SDVariable& a);

// Of each matrix.
SDVariable Transposed(const SDVariable& a);
// (a + a^T) / 2.
SDVariable SymmetricPart(const SDVariable& a);
// The symmetric matrix that has the lower triangle of `a`.
SDVariable MirroredLower(const SDVariable& a);
// Row i of the result is row `permutation[i]` of `a`. The leading axes broadcast.
SDVariable PermutedRows(const SDVariable& a, const SDVariable& permutation);

// Vectors, as matrices of one row or of one column.
SDVariable AsRow(const SDVariable& x);
SDVariable AsColumn(const SDVariable& x);
// The bool identity matrix.
SDVariable OnDiagonal(Ir& ir, const Dim& size);
// `a`, with the identity in the place of each matrix that has `failed`.
SDVariable IdentityWhere(const SDVariable& failed, const SDVariable& a);
// Columns that are orthonormal, with more of them to make the matrix square.
SDVariable CompleteBasis(const SDVariable& q);

// For the gradients of eigenvectors and singular vectors: slopes that divide by the distance
// between values i and j, at [i, j].
class GapSlope {
 public:
  // `distance` is [..., n, n], and `sizes` are the absolute values.
  GapSlope(const SDVariable& distance, const SDVariable& sizes);

  // g * slope, and 0 on the diagonal. A distance within rounding gives NaN unless g is 0. One that
  // is exactly 0 gives NaN even then, since g may be 0 only for having been scaled by f(value) = 0.
  SDVariable Times(const SDVariable& g, const SDVariable& slope) const;

  // Bools: where a slope must not be computed.
  const SDVariable& diagonal() const { return diagonal_; }

 private:
  SDVariable diagonal_;
  SDVariable within_rounding_;
  SDVariable zero_;
};

// Zeros like the cotangent `g`, but NaN where `condition` holds. It is linear in `g`, so forward
// mode sees the NaN too.
SDVariable NanWhere(const SDVariable& condition, const SDVariable& g);

// The distance from 1 to the next float of that type.
double EpsilonOf(DataType dtype);

// For the function that users call: adds the nodes of `build` as if they were one `op`. It sees
// 16-bit floats as float32, so that the gradient rules do too.
Variables BuildInWideFloat(const OpDescriptor& op, std::initializer_list<Input> inputs,
                           const std::function<Variables(const Variables&)>& build);
// The same for the op alone.
Variables ApplyInWideFloat(const OpDescriptor& op, const Input& a,
                           const Attributes& attributes = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_MATRIX_RULES_H_
