#include "cotangent/ops/linalg/solvers.h"

#include <cmath>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

Types SolutionType(const NodeView& op) {
  const SDVariable b = op.input(1);
  RequireSquareMatrices(op.input(0));
  return {{b.dtype(), Joined(SystemBatchShape(op.input(0), b), {b.dim(-2), b.dim(-1)})}};
}

// dx = a^-1 (db - da x), whose adjoint solves the transposed system.
Variables SolutionGradient(const Backward& op) {
  const bool transpose = op.Get<bool>("transpose");
  Attributes adjoint = op.attributes();
  adjoint["transpose"] = !transpose;
  const SDVariable g_b = Apply(op.descriptor(), {op.input(0), op.cotangent()}, std::move(adjoint));
  Variables cotangents = {{}, SumTo(g_b, op.input(1).shape())};
  if (op.Needs(0)) {
    const SDVariable g_a = MatMul(-g_b, Transposed(op.output()));
    cotangents[0] = SumTo(transpose ? Transposed(g_a) : g_a, op.input(0).shape());
  }
  return cotangents;
}

const OpDescriptor& kTriangularSolve = RegisterOp({
    .name = "triangular_solve",
    .summary = "Solves a x = b or a^T x = b, for a triangular a.",
    .operands = {2},
    .attributes = {{"lower", AttributeType::kBool},
                   {"transpose", AttributeType::kBool},
                   {"unit_diagonal", AttributeType::kBool}},
    .infer = SolutionType,
    .gradient =
        [](const Backward& op) {
          Variables g = SolutionGradient(op);
          const int unread = op.Get<bool>("unit_diagonal") ? 1 : 0;
          if (op.Needs(0)) g[0] = op.Get<bool>("lower") ? Tril(g[0], -unread) : Triu(g[0], unread);
          return g;
        },
    .batch = BatchByBroadcasting,
});

// Both directions factor a itself, so a solution and its gradient share that work.
Variables SolveByLu(const NodeView& op, const Variables& in) {
  const auto [l, u, permutation] = Lu(in[0]);
  if (!op.Get<bool>("transpose")) {
    const SDVariable y =
        TriangularSolve(l, PermutedRows(in[1], permutation), {.unit_diagonal = true});
    return {TriangularSolve(u, y, {.lower = false})};
  }
  const SDVariable y = TriangularSolve(u, in[1], {.lower = false, .transpose = true});
  const SDVariable x = TriangularSolve(l, y, {.transpose = true, .unit_diagonal = true});
  return {PermutedRows(x, InvertPermutation(permutation))};
}

const OpDescriptor& kSolve = RegisterOp({
    .name = "solve",
    .summary = "Solves a x = b or a^T x = b, for a square a.",
    .operands = {2},
    .attributes = {{"transpose", AttributeType::kBool}},
    .infer = SolutionType,
    .decompose = SolveByLu,
    .gradient = SolutionGradient,
    .batch = BatchByBroadcasting,
});

const OpDescriptor& kInverse = RegisterOp({
    .name = "inverse",
    .summary = "The inverse of a square matrix.",
    .decompose = OverFloats([](const NodeView& op, const Variables& a) {
      RequireSquareMatrices(a[0]);
      return Solve(a[0], Eye(op.ir(), a[0].dim(-1), {.dtype = a[0].dtype()}));
    }),
});

SDVariable PseudoInverseBySvd(const NodeView& op, const Variables& in) {
  const SDVariable& a = in[0];
  RequireMatrices(a);
  const auto [u, s, v] = Svd(a);
  // The rounding of the elements, and that of the factorisation, which is done in float64.
  const SDVariable longer_side = ScalarOf(op.ir(), MaxDim(a.dim(-2), a.dim(-1)), a.dtype());
  const SDVariable noise = EpsilonOf(a.dtype()) + EpsilonOf(DataType::kFloat64) * longer_side;
  const SDVariable inverses = Select(s <= noise * Norm(s, -1, {.keep_dims = true}), 0, 1 / s);
  return MatMul(v * AsRow(inverses), Transposed(u));
}

// dp = -p da p + p p^T da^T (I - a p) + (I - p a) da^T p^T p, which unlike the derivative of the
// SVD holds at repeated singular values. No product here has the square of the number of rows.
SDVariable PseudoInverseAdjoint(V a, V p, V g) {
  const SDVariable p_t = Transposed(p);
  const SDVariable inner = MatMul(p, Transposed(g));
  return MatMul(Transposed(g) - MatMul(a, inner), MatMul(p, p_t)) +
         MatMul(p_t, inner - MatMul(inner, MatMul(p, a)) - Transposed(inner));
}

const OpDescriptor& kPseudoInverse = RegisterOp({
    .name = "pseudo_inverse",
    .summary = "The Moore-Penrose inverse.",
    .decompose = OverFloats(PseudoInverseBySvd),
    .gradient = [](const Backward& op) -> Variables {
      const SDVariable a = op.input();
      if (IsNegative(a.dim(-2) - a.dim(-1)) != 1) {
        return {PseudoInverseAdjoint(a, op.output(), op.cotangent())};
      }
      return {Transposed(PseudoInverseAdjoint(Transposed(a), Transposed(op.output()),
                                              Transposed(op.cotangent())))};
    },
    .batch = BatchOverLeadingAxes,
});

// The penalty is n more equations, sqrt(l2) x = 0.
const OpDescriptor& kLeastSquares = RegisterOp({
    .name = "least_squares",
    .summary = "The shortest x that minimises |a x - b|^2 + l2 |x|^2.",
    .operands = {2},
    .attributes = {{"l2", AttributeType::kFloat}},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const SDVariable& a = in[0];
      const double l2 = op.Get<double>("l2");
      SystemBatchShape(a, in[1]);
      if (!(l2 >= 0)) Fail(ErrorCode::kInvalidArgument, "l2 must be 0 or more, not ", l2, ".");
      if (l2 == 0) return MatMul(PseudoInverse(a), in[1]);
      const Dim& n = a.dim(-1);
      const SDVariable penalty = std::sqrt(l2) * Eye(op.ir(), n, {.dtype = a.dtype()});
      const SDVariable all = Concat({a, BroadcastTo(penalty, BatchShapeAnd(a, {n, n}))}, -2);
      return MatMul(WithSize(PseudoInverse(all), -1, a.dim(-2)), in[1]);
    }),
});

SDVariable ApplySolver(const OpDescriptor& op, const Input& a, const Input& b,
                       const Attributes& attributes) {
  const auto solve = [&](const Variables& in) -> Variables {
    if (b.rank() != 1) return {Apply(op, {in[0], in[1]}, attributes)};
    return {Squeeze(Apply(op, {in[0], AsColumn(in[1])}, attributes), {-1})};
  };
  return BuildInWideFloat(op, {a, b}, solve).front();
}

}  // namespace

SDVariable Solve(const Input& a, const Input& b, SolveOptions options) {
  return ApplySolver(kSolve, a, b, {{"transpose", options.transpose}});
}

TrySolveResult TrySolve(const Input& a, const Input& b, SolveOptions options) {
  const Variables results = BuildInWideFloat(kSolve, {a, b}, [&](const Variables& in) -> Variables {
    RequireSquareMatrices(in[0]);
    const SDVariable failed = Not(All(Abs(DiagPart(Lu(StopGradient(in[0])).u)) > 0, -1));
    const SDVariable x = Solve(IdentityWhere(failed, in[0]), in[1], options);
    return {Select(b.rank() == 1 ? AsColumn(failed) : AsColumn(AsColumn(failed)), 0, x), failed};
  });
  return {results[0], results[1]};
}

SDVariable Inverse(const Input& a) { return Apply(kInverse, {a}); }

SDVariable TriangularSolve(const Input& a, const Input& b, TriangularSolveOptions options) {
  return ApplySolver(kTriangularSolve, a, b,
                     {{"lower", options.lower},
                      {"transpose", options.transpose},
                      {"unit_diagonal", options.unit_diagonal}});
}

SDVariable PseudoInverse(const Input& a) { return ApplyInWideFloat(kPseudoInverse, a).front(); }

SDVariable LeastSquares(const Input& a, const Input& b, LeastSquaresOptions options) {
  return ApplySolver(kLeastSquares, a, b, {{"l2", options.l2}});
}

}  // namespace cotangent
