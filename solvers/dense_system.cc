#include "cotangent/solvers/dense_system.h"

#include "cotangent/autodiff/gradients.h"
#include "cotangent/autodiff/vectorize.h"
#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {

SDVariable RowJacobian(const SDVariable& y, const SDVariable& x) {
  if (x.dim(-1) == 1) return AsColumn(Jvp({y}, {x}, {FullLike(x, 1)}).front());
  const auto column = [&](const Variables& seed) {
    return Jvp({y}, {x}, {BroadcastTo(seed[0], x.shape())});
  };
  const SDVariable columns =
      Vectorize({Eye(x.ir(), x.dim(-1), {.dtype = x.dtype()})}, column).front();
  Dims axes;
  for (int axis = 1; axis <= x.rank(); ++axis) axes.emplace_back(axis);
  return Transpose(columns, Joined(axes, {0}));
}

SDVariable RowProduct(const SDVariable& matrices, const SDVariable& x, bool transpose) {
  if (x.dim(-1) == 1) return Squeeze(matrices, {-1}) * x;
  return Squeeze(MatMul(transpose ? Transposed(matrices) : matrices, AsColumn(x)), {-1});
}

DenseSolution SolveRows(const SDVariable& a, const SDVariable& b, bool transpose) {
  const auto is_usable = [](const SDVariable& pivot) {
    return And(IsFinite(pivot), NotEqual(pivot, 0));
  };
  if (b.dim(-1) == 1) {
    const SDVariable slope = Squeeze(a, {-1});
    const SDVariable regular = is_usable(slope);
    return {b / Select(regular, slope, 1), regular};
  }
  const SDVariable regular = RowAll(is_usable(DiagPart(Lu(a).u)));
  const SDVariable identity = Eye(a.ir(), a.dim(-1), {.dtype = a.dtype()});
  const SDVariable safe = Select(AsColumn(regular), a, identity);
  return {Squeeze(Solve(safe, AsColumn(b), {.transpose = transpose}), {-1}), regular};
}

}  // namespace cotangent
