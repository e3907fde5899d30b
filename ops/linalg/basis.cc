// The full forms of QR and of the SVD. Any completion of a basis would do for their values. This
// one is a smooth function of the columns that are given, so it has a gradient too.

#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kReflectionSigns = RegisterOp({
    .name = "reflection_signs",
    .summary = "Signs s that keep each pivot of a + diag(s) away from 0, with no row exchanges.",
    .infer = [](const NodeView& op) -> Types {
      RequireSquareMatrices(op.input());
      return {{op.input().dtype(), BatchShapeAnd(op.input(), {op.input().dim(-1)})}};
    },
    .batch = BatchOverLeadingAxes,
    .differentiable = false,
});

// With q = [top; bottom] and w = q + [s; 0], the block reflection I - w (I + top^T s)^-1 w^T takes
// the first columns of the identity to -q s, and so the others to what is missing.
const OpDescriptor& kCompleteBasis = RegisterOp({
    .name = "complete_basis",
    .summary = "Extends orthonormal columns to an orthogonal matrix.",
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const SDVariable& q = in[0];
      RequireMatrices(q);
      const Dim& given = q.dim(-1);
      const Dim missing = q.dim(-2) - given;
      const Variables rows = SplitSizes(q, {given, missing}, -2);
      const SDVariable s = Apply(kReflectionSigns, {rows[0]});
      const SDVariable top = rows[0] + Diag(s);
      const SDVariable weights = Solve(Transposed(top) * AsRow(s), Transposed(rows[1]));
      const SDVariable others =
          Eye(op.ir(), q.dim(-2), {.columns = missing, .offset = 0 - given, .dtype = q.dtype()});
      return Concat({q, others - MatMul(Concat({top, rows[1]}, -2), weights)}, -1);
    }),
});

}  // namespace

SDVariable CompleteBasis(const SDVariable& q) {
  return q.dim(-2) == q.dim(-1) ? q : Apply(kCompleteBasis, {q});
}

}  // namespace cotangent
