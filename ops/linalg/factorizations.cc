// Each gradient rule is the adjoint of the factorisation's differential, which its comment gives.

#include "cotangent/ops/linalg/factorizations.h"

#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// x u^-T, for an upper triangular u.
SDVariable OverTransposedUpper(V x, V u) {
  return Transposed(TriangularSolve(u, Transposed(x), {.lower = false}));
}

// The first `count` positions of an axis, and the rest.
Variables CutAt(V x, int64_t axis, const Dim& count) {
  return SplitSizes(x, {count, x.dim(axis) - count}, axis);
}

// dl = l phi(l^-1 da l^-T), where phi keeps the lower triangle and halves the diagonal.
const OpDescriptor& kCholesky = RegisterOp({
    .name = "cholesky",
    .summary = "The lower triangular l with l l^T = (a + a^T) / 2.",
    // If it does not throw, it factors a matrix that is not positive definite into NaN.
    .attributes = {{"throws", AttributeType::kBool, true}},
    .infer = [](const NodeView& op) -> Types {
      RequireSquareMatrices(op.input());
      return {op.input().type()};
    },
    .gradient = [](const Backward& op) -> Variables {
      const SDVariable l = op.output();
      const SDVariable middle = 0.5 * MirroredLower(MatMul(Transposed(l), Tril(op.cotangent())));
      const SDVariable left = TriangularSolve(l, middle, {.transpose = true});
      return {TriangularSolve(l, Transposed(left), {.transpose = true})};
    },
    .batch = BatchOverLeadingAxes,
});

// Let l = [l1; l2] and u = [u1, u2] with square l1 and u1, and let [a1; a2] be the rows in their
// new order. With x the part below the diagonal of l1^-1 da1 u1^-1,
//   dl1 = l1 x,  du = l1^-1 da1 - x u,  dl2 = (da2 - l2 du1) u1^-1.
Variables LuGradient(const Backward& op) {
  if (!op.cotangent(0).valid() && !op.cotangent(1).valid()) return {};
  const SDVariable u = op.output(1);
  const Dim& k = u.dim(-2);
  const Dim& n = u.dim(-1);
  const Variables l = CutAt(op.output(0), -2, k);
  const Variables g_l = CutAt(Tril(OrZeros(op.cotangent(0), op.output(0)), -1), -2, k);
  const SDVariable u1 = WithSize(u, -1, k);

  const SDVariable g_a2 = WithSize(OverTransposedUpper(g_l[1], u1), -1, n);
  const SDVariable g_u = Triu(OrZeros(op.cotangent(1), u) - MatMul(Transposed(l[1]), g_a2));
  const SDVariable g_x = Tril(MatMul(Transposed(l[0]), g_l[0]) - MatMul(g_u, Transposed(u)), -1);
  // x does not depend on the last pivot, which may be 0.
  const SDVariable last = Equal(Arange(op.ir(), k, DataType::kInt64), k - 1);
  const SDVariable regular = Select(And(AsColumn(last), last), 1, u1);
  const SDVariable g_a1 =
      TriangularSolve(l[0], g_u + WithSize(OverTransposedUpper(g_x, regular), -1, n),
                      {.transpose = true, .unit_diagonal = true});
  return {PermutedRows(Concat({g_a1, g_a2}, -2), InvertPermutation(op.output(2)))};
}

const OpDescriptor& kLu = RegisterOp({
    .name = "lu",
    .summary = "Triangular factors with partial pivoting, the rows' order, and whether it is odd.",
    .infer = [](const NodeView& op) -> Types {
      const SDVariable a = op.input();
      RequireMatrices(a);
      return {{a.dtype(), BatchShapeAnd(a, {a.dim(-2), ShorterSide(a)})},
              {a.dtype(), BatchShapeAnd(a, {ShorterSide(a), a.dim(-1)})},
              {DataType::kInt64, BatchShapeAnd(a, {a.dim(-2)})},
              {DataType::kBool, BatchShapeAnd(a, {})}};
    },
    .gradient = LuGradient,
    .batch = BatchOverLeadingAxes,
});

// Let a = [a1, a2] and r = [r1, r2] with square r1. Then q^T dq is the skew matrix that agrees
// below the diagonal with q^T da1 r1^-1, and r2 = q^T a2.
Variables QrGradient(const Backward& op) {
  const SDVariable q = op.output(0);
  const Dim& k = q.dim(-1);
  const SDVariable r1 = WithSize(op.output(1), -1, k);
  const Variables g_r = CutAt(Triu(OrZeros(op.cotangent(1), op.output(1))), -1, k);
  const SDVariable g_q =
      OrZeros(op.cotangent(0), q) + MatMul(CutAt(op.input(), -1, k)[1], Transposed(g_r[1]));
  const SDVariable inner =
      MirroredLower(MatMul(r1, Transposed(g_r[0])) - MatMul(Transposed(g_q), q));
  return {Concat({OverTransposedUpper(g_q + MatMul(q, inner), r1), MatMul(q, g_r[1])}, -1)};
}

const OpDescriptor& kQr = RegisterOp({
    .name = "qr",
    .summary = "Orthonormal columns q and an upper triangular r, with a = q r.",
    .infer = [](const NodeView& op) -> Types {
      const SDVariable a = op.input();
      RequireMatrices(a);
      return {{a.dtype(), BatchShapeAnd(a, {a.dim(-2), ShorterSide(a)})},
              {a.dtype(), BatchShapeAnd(a, {ShorterSide(a), a.dim(-1)})}};
    },
    .gradient = QrGradient,
    .batch = BatchOverLeadingAxes,
});

// (I - w w^T) g / s: what turns the singular vectors w out of their own span. If they are square it
// is 0, and rounding must not be divided by a small s.
SDVariable OutOfSpan(V w, V g, V s) {
  const SDVariable has_room = ScalarOf(w.ir(), w.dim(-2) - w.dim(-1), DataType::kBool);
  const SDVariable outside = Select(has_room, g - MatMul(w, MatMul(Transposed(w), g)), 0);
  return ChainMul(outside, 1 / AsRow(s)) + NanWhere(And(has_room, Equal(AsRow(s), 0)), outside);
}

// With p = u^T da v, ds is the diagonal of p, and beside it
//   u^T du + v^T dv = (p + p^T) / (s_j - s_i),  u^T du - v^T dv = (p - p^T) / (s_j + s_i).
// Each term is divided before it meets its transpose, so that a repeated value is never passed over
// in silence.
Variables SvdGradient(const Backward& op) {
  const auto [u, s, v] = op.output_count() == 1
                             ? Svd(op.input())
                             : SvdResult{op.output(1), op.output(0), op.output(2)};
  const SDVariable g_s = OrZeros(op.cotangent(0), s);
  if (op.output_count() == 1 || (!op.cotangent(1).valid() && !op.cotangent(2).valid())) {
    return {MatMul(u * AsRow(g_s), Transposed(v))};
  }
  const SDVariable g_u = OrZeros(op.cotangent(1), u);
  const SDVariable g_v = OrZeros(op.cotangent(2), v);
  const SDVariable x = MatMul(Transposed(u), g_u);
  const SDVariable y = MatMul(Transposed(v), g_v);
  const SDVariable gap = AsRow(s) - AsColumn(s);
  const SDVariable sum = AsRow(s) + AsColumn(s);
  const SDVariable even = GapSlope(Abs(gap), s).Times(x + y, 0.5 / gap);
  const SDVariable odd = GapSlope(sum, s).Times(x - y, 0.5 / sum);
  const SDVariable g_p = Diag(g_s) + even + odd + Transposed(even - odd);
  return {MatMul(MatMul(u, g_p) + OutOfSpan(u, g_u, s), Transposed(v)) +
          MatMul(u, Transposed(OutOfSpan(v, g_v, s)))};
}

const OpDescriptor& kSvd = RegisterOp({
    .name = "svd",
    .summary = "The singular values s and, on request, the u and v with a = u diag(s) v^T.",
    .attributes = {{"vectors", AttributeType::kBool}},
    .infer =
        [](const NodeView& op) {
          const SDVariable a = op.input();
          RequireMatrices(a);
          Types types = {{a.dtype(), BatchShapeAnd(a, {ShorterSide(a)})}};
          if (!op.Get<bool>("vectors")) return types;
          for (const Dim& rows : {a.dim(-2), a.dim(-1)}) {
            types.push_back({a.dtype(), BatchShapeAnd(a, {rows, ShorterSide(a)})});
          }
          return types;
        },
    .gradient = SvdGradient,
    .batch = BatchOverLeadingAxes,
});

}  // namespace

SDVariable Cholesky(const Input& a) { return ApplyInWideFloat(kCholesky, a).front(); }

TryCholeskyResult TryCholesky(const Input& a) {
  const Variables results = BuildInWideFloat(kCholesky, {a}, [](const Variables& in) -> Variables {
    RequireSquareMatrices(in[0]);
    const SDVariable trial = Apply(kCholesky, {StopGradient(in[0])}, {{"throws", false}});
    const SDVariable failed = Not(All(DiagPart(trial) > 0, -1));
    return {Cholesky(IdentityWhere(failed, in[0])), failed};
  });
  return {results[0], results[1]};
}

LuResult Lu(const Input& a) {
  const Variables factors = ApplyInWideFloat(kLu, a);
  return {factors[0], factors[1], factors[2]};
}

QrResult Qr(const Input& a, FactorOptions options) {
  const Variables factors = BuildInWideFloat(kQr, {a}, [&](const Variables& in) -> Variables {
    Variables thin = ApplyAll(kQr, AsInputs(in));
    if (!options.full) return thin;
    return {CompleteBasis(thin[0]), WithSize(thin[1], -2, a.dim(-2))};
  });
  return {factors[0], factors[1]};
}

SvdResult Svd(const Input& a, FactorOptions options) {
  const Variables factors = BuildInWideFloat(kSvd, {a}, [&](const Variables& in) -> Variables {
    Variables thin = ApplyAll(kSvd, AsInputs(in), {{"vectors", true}});
    if (!options.full) return thin;
    return {thin[0], CompleteBasis(thin[1]), CompleteBasis(thin[2])};
  });
  return {.u = factors[1], .s = factors[0], .v = factors[2]};
}

SDVariable SingularValues(const Input& a) {
  return ApplyInWideFloat(kSvd, a, {{"vectors", false}}).front();
}

}  // namespace cotangent
