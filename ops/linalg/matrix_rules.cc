#include "cotangent/ops/linalg/matrix_rules.h"

#include <algorithm>
#include <limits>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

void RequireMatrices(const SDVariable& a) {
  RequireType(a, TypeClass::kFloat);
  RequireRank(a, 2, Arity::kAny, "[..., rows, columns]");
}

void RequireSquareMatrices(const SDVariable& a) {
  RequireMatrices(a);
  if (!MayBeEqual(a.dim(-2), a.dim(-1))) {
    Fail(ErrorCode::kShapeMismatch, "it needs square matrices, but ", a,
         ".\nOthers have Qr, Svd, PseudoInverse and LeastSquares.");
  }
}

Dims SystemBatchShape(const SDVariable& a, const SDVariable& b) {
  RequireMatrices(a);
  RequireMatrices(b);
  RequireSameType(a, b);
  if (!MayBeEqual(a.dim(-2), b.dim(-2))) {
    Fail(ErrorCode::kShapeMismatch, "the numbers of rows differ: ", a, ", ", b,
         ".\nEach column of ", b.name(), " is one right-hand side.");
  }
  const std::optional<Dims> batch = BroadcastShapes(BatchShapeAnd(a, {}), BatchShapeAnd(b, {}));
  if (!batch) {
    Fail(ErrorCode::kShapeMismatch, "the axes before the last two do not broadcast: ", a, ", ", b,
         ".");
  }
  return *batch;
}

Dims BatchShapeAnd(const SDVariable& a, const Dims& rest) {
  return Joined(Part(a.shape(), 0, a.rank() - 2), rest);
}

Dim ShorterSide(const SDVariable& a) { return MinDim(a.dim(-2), a.dim(-1)); }

SDVariable Transposed(const SDVariable& a) { return SwapAxes(a, -1, -2); }
SDVariable SymmetricPart(const SDVariable& a) { return 0.5 * (a + Transposed(a)); }
SDVariable MirroredLower(const SDVariable& a) { return Tril(a) + Transposed(Tril(a, -1)); }

SDVariable PermutedRows(const SDVariable& a, const SDVariable& permutation) {
  const auto aligned = [rank = std::max(a.rank(), permutation.rank() + 1)](const SDVariable& x) {
    return Reshape(x, Joined(Dims(rank - x.rank(), 1), x.shape()));
  };
  return TakeAlongAxis(aligned(a), aligned(AsColumn(permutation)), -2);
}

SDVariable AsRow(const SDVariable& x) { return ExpandDims(x, {-2}); }
SDVariable AsColumn(const SDVariable& x) { return ExpandDims(x, {-1}); }

SDVariable OnDiagonal(Ir& ir, const Dim& size) { return Eye(ir, size, {.dtype = DataType::kBool}); }

Variables BuildInWideFloat(const OpDescriptor& op, std::initializer_list<Input> inputs,
                           const std::function<Variables(const Variables&)>& build) {
  const Input& first = *inputs.begin();
  const Variables variables(inputs.begin(), inputs.end());
  BeforeNode(op, first.location(), [&] { RequireFloats(variables); });
  const Ir::Transaction transaction(first.ir());
  const Ir::ScopedOrigin origin(first.ir(), first.location());
  return InWideFloat(variables, build);
}

Variables ApplyInWideFloat(const OpDescriptor& op, const Input& a, const Attributes& attributes) {
  return BuildInWideFloat(
      op, {a}, [&](const Variables& in) { return ApplyAll(op, AsInputs(in), attributes); });
}

double EpsilonOf(DataType dtype) {
  if (SizeOf(dtype) > 2) return dtype == DataType::kFloat64 ? 0x1p-52 : 0x1p-23;
  return dtype == DataType::kFloat16 ? 0x1p-10 : 0x1p-7;
}

SDVariable IdentityWhere(const SDVariable& failed, const SDVariable& a) {
  return Select(AsColumn(AsColumn(failed)), Cast(OnDiagonal(a.ir(), a.dim(-1)), a.dtype()), a);
}

// LAPACK's error is a share of the largest value, and then each is rounded to its own type.
GapSlope::GapSlope(const SDVariable& distance, const SDVariable& sizes)
    : diagonal_(OnDiagonal(sizes.ir(), sizes.dim(-1))),
      zero_(And(Equal(distance, 0), Not(diagonal_))) {
  const SDVariable largest =
      Norm(sizes, -1, {.p = std::numeric_limits<double>::infinity(), .keep_dims = true});
  const SDVariable error =
      32 * EpsilonOf(DataType::kFloat64) * largest + EpsilonOf(sizes.dtype()) * sizes;
  within_rounding_ = distance <= AsRow(error) + AsColumn(error);
}

SDVariable GapSlope::Times(const SDVariable& g, const SDVariable& slope) const {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  return ChainMul(g, Select(diagonal_, 0, Select(within_rounding_, kNan, slope))) +
         NanWhere(zero_, g);
}

SDVariable NanWhere(const SDVariable& condition, const SDVariable& g) {
  return Select(condition, g * std::numeric_limits<double>::quiet_NaN(), 0);
}

}  // namespace cotangent
