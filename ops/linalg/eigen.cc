#include "cotangent/ops/linalg/eigen.h"

#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// With p = v^T da v, dw is the diagonal of p, and beside it v^T dv = p / (w_j - w_i).
Variables SymmetricEigGradient(const Backward& op) {
  const SDVariable w = op.output(0);
  const SDVariable v = op.output(1);
  const SDVariable g_w = OrZeros(op.cotangent(0), w);
  if (!op.cotangent(1).valid()) return {MatMul(v * AsRow(g_w), Transposed(v))};
  const SDVariable gap = AsRow(w) - AsColumn(w);
  const SDVariable beside =
      GapSlope(Abs(gap), Abs(w)).Times(MatMul(Transposed(v), op.cotangent(1)), 1 / gap);
  const SDVariable g_p = Diag(g_w) + beside;
  return {MatMul(MatMul(v, SymmetricPart(g_p)), Transposed(v))};
}

const OpDescriptor& kSymmetricEig = RegisterOp({
    .name = "symmetric_eig",
    .summary = "The eigenvalues and eigenvectors of (a + a^T) / 2.",
    .infer = [](const NodeView& op) -> Types {
      const SDVariable a = op.input();
      RequireSquareMatrices(a);
      const Dim n = Better(a.dim(-2), a.dim(-1));
      return {{a.dtype(), BatchShapeAnd(a, {n})}, {a.dtype(), BatchShapeAnd(a, {n, n})}};
    },
    .gradient = SymmetricEigGradient,
    .batch = BatchOverLeadingAxes,
});

struct Complex {
  SDVariable re;
  SDVariable im;
};

Complex Parts(V z) { return {At(z, 0, -1), At(z, 1, -1)}; }

// The conjugate transpose.
Complex Adjoint(const Complex& a) { return {Transposed(a.re), -Transposed(a.im)}; }

Complex Times(const Complex& a, const Complex& b) {
  return {MatMul(a.re, b.re) - MatMul(a.im, b.im), MatMul(a.re, b.im) + MatMul(a.im, b.re)};
}

// The real part of a^-1 b, from a real system of twice the size. It is NaN if a is singular within
// rounding, as the eigenvectors of a defective matrix are.
SDVariable RealPartOfSolution(const Complex& a, const Complex& b) {
  const SDVariable blocks = Concat({Concat({a.re, -a.im}, -1), Concat({a.im, a.re}, -1)}, -2);
  const SDVariable s = SingularValues(StopGradient(blocks));
  const SDVariable singular = ExpandDims(Any(s <= 16 * EpsilonOf(s.dtype()), -1), {-2, -1});
  const SDVariable regular = Select(singular, CastLike(OnDiagonal(s.ir(), s.dim(-1)), s), blocks);
  const SDVariable x = Split(Solve(regular, Concat({b.re, b.im}, -2)), 2, -2).front();
  return x + NanWhere(singular, x);
}

// Each column of v moves along itself so as to keep its length, and to keep its anchor element
// real. This is the adjoint of that correction.
Complex WithoutNormalization(const Complex& g, const Complex& v, V anchors) {
  const SDVariable stretch = Sum(v.re * g.re + v.im * g.im, -2, {.keep_dims = true});
  const SDVariable turn = Sum(v.re * g.im - v.im * g.re, -2, {.keep_dims = true});
  const SDVariable rows = AsColumn(Arange(anchors.ir(), anchors.dim(-1), DataType::kInt64));
  const SDVariable at_anchor = Select(Equal(rows, AsRow(anchors)), 1 / v.re, 0);
  return {g.re - stretch * v.re, g.im - stretch * v.im - turn * at_anchor};
}

// z[i, j] / conj(w_j - w_i), and 0 on the diagonal.
Complex OverConjugateGaps(const Complex& z, const Complex& w) {
  const Complex gap = {AsRow(w.re) - AsColumn(w.re), AsRow(w.im) - AsColumn(w.im)};
  const SDVariable square = Square(gap.re) + Square(gap.im);
  const GapSlope over(Abs(gap.re) + Abs(gap.im), Abs(w.re) + Abs(w.im));
  const SDVariable divisor = Select(over.diagonal(), 1, square);
  const Complex slope = {gap.re / divisor, gap.im / divisor};
  return {over.Times(z.re, slope.re) - over.Times(z.im, slope.im),
          over.Times(z.re, slope.im) + over.Times(z.im, slope.re)};
}

// With p = v^-1 da v, dw is the diagonal of p, and beside it v^-1 dv = p / (w_j - w_i).
Variables EigGradient(const Backward& op) {
  const Complex v = Parts(op.output(1));
  const Complex adjoint = Adjoint(v);
  const Complex g_w = Parts(OrZeros(op.cotangent(0), op.output(0)));
  Complex g_p = {Diag(g_w.re), Diag(g_w.im)};
  if (op.cotangent(1).valid()) {
    const Complex g_v = WithoutNormalization(Parts(op.cotangent(1)), v, op.output(2));
    const Complex beside = OverConjugateGaps(Times(adjoint, g_v), Parts(op.output(0)));
    g_p = {g_p.re + beside.re, g_p.im + beside.im};
  }
  return {RealPartOfSolution(adjoint, Times(g_p, adjoint))};
}

const OpDescriptor& kEig = RegisterOp({
    .name = "eig",
    .summary =
        "Complex eigenvalues and eigenvectors, and which element of each vector is made real.",
    .infer = [](const NodeView& op) -> Types {
      const SDVariable a = op.input();
      RequireSquareMatrices(a);
      const Dim n = Better(a.dim(-2), a.dim(-1));
      return {{a.dtype(), BatchShapeAnd(a, {n, 2})},
              {a.dtype(), BatchShapeAnd(a, {n, n, 2})},
              {DataType::kInt64, BatchShapeAnd(a, {n})}};
    },
    .gradient = EigGradient,
    .batch = BatchOverLeadingAxes,
});

EigResult ApplyEig(const OpDescriptor& op, const Input& a) {
  const Variables outputs = ApplyInWideFloat(op, a);
  return {outputs[0], outputs[1]};
}

}  // namespace

EigResult SymmetricEig(const Input& a) { return ApplyEig(kSymmetricEig, a); }
EigResult Eig(const Input& a) { return ApplyEig(kEig, a); }

}  // namespace cotangent
