// Products, diagonals, factorisations and solvers.

#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/determinant.h"
#include "cotangent/ops/linalg/eigen.h"
#include "cotangent/ops/linalg/einsum.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/ops/linalg/products.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

// The second tArg would scale what the result held before, which in a graph is nothing.
SDVariable MatrixProduct(const OpCall& op) {
  const Variables x = Promoted({op.input(), op.input(1)});
  const SDVariable product = MatMul(x[0], x[1],
                                    {.transpose_a = op.Int(0, 0) != 0,
                                     .transpose_b = op.Int(1, 0) != 0,
                                     .transpose_result = op.Int(2, 0) != 0});
  return op.Float(0, 1) == 1 ? product : op.Float(0) * product;
}

// The inputs are the alphas, the betas, all left operands and all right ones.
Variables BatchedProducts(const OpCall& op) {
  constexpr int64_t kBlasTranspose = 112;
  const auto transposed = [&](int i) { return op.Int(i) == 1 || op.Int(i) == kBlasTranspose; };
  const int count = op.output_count();
  const SDVariable alphas = BroadcastTo(Reshape(op.real(), {-1}), {count});
  Variables products;
  for (int i = 0; i < count; ++i) {
    products.push_back(At(alphas, i) *
                       MatMul(op.real(2 + i), op.real(2 + count + i),
                              {.transpose_a = transposed(0), .transpose_b = transposed(1)}));
  }
  return products;
}

// Each list of axes follows its length.
SDVariable Contraction(const OpCall& op) {
  const Variables x = Promoted({op.input(), op.input(1)});
  const Dims first = op.Ints(1, op.Int(0));
  const int next = 1 + static_cast<int>(first.size());
  return TensorDot(x[0], x[1], first, op.Ints(next + 1, op.Int(next)));
}

// These two double the rank and halve it.
SDVariable DiagonalTensor(const OpCall& op) {
  Dims shape = op.input().shape();
  shape.insert(shape.end(), op.input().shape().begin(), op.input().shape().end());
  return Reshape(Diag(Reshape(op.input(), {-1})), shape);
}

SDVariable DiagonalOfTensor(const OpCall& op) {
  Dims shape = op.input().shape();
  shape.resize(shape.size() / 2);
  return Reshape(DiagPart(Reshape(op.input(), {Product(shape), Product(shape)})), shape);
}

// Both factors share one matrix.
Variables PackedLu(const OpCall& op) {
  const LuResult lu = Lu(op.real());
  return {Tril(lu.l, -1) + lu.u, lu.permutation};
}

// The iArgs ask for full matrices, and for the vectors at all.
Variables Singular(const OpCall& op) {
  if (op.Int(1) == 0) return {SingularValues(op.real())};
  const SvdResult svd = Svd(op.real(), {.full = op.Int(0) != 0});
  return {svd.s, svd.u, svd.v};
}

}  // namespace

Converters LinalgConverters() {
  return {
      {"matmul mmul", MatrixProduct},
      {"batched_gemm", BatchedProducts},
      {"tensormmul tensordot", Contraction},
      {"einsum",
       [](const OpCall& op) {
         if (op.node().strings.empty()) Fail(ErrorCode::kCorruptData, "it has no equation.");
         return Einsum(op.node().strings.front(), Promoted(op.inputs()));
       }},
      {"cross",
       [](const OpCall& op) { return Cross(op.input(), As(op.input(1), op.input().dtype())); }},
      {"trace", [](const OpCall& op) { return MatrixTrace(op.input()); }},

      {"diag", DiagonalTensor},
      {"diag_part", DiagonalOfTensor},
      {"matrix_diag", [](const OpCall& op) { return Diag(op.input()); }},
      {"matrix_diag_part", [](const OpCall& op) { return DiagPart(op.input()); }},
      {"matrix_set_diag",
       [](const OpCall& op) { return SetDiag(op.input(), As(op.input(1), op.input().dtype())); }},
      {"matrix_band_part",
       [](const OpCall& op) { return BandPart(op.input(), op.DimOrInt(1, 0), op.DimOrInt(2, 1)); }},
      {"triu", [](const OpCall& op) { return Triu(op.input(), op.DimOrInt(1, 0, 0)); }},

      {"matrix_determinant", [](const OpCall& op) { return Determinant(op.real()); }},
      {"log_matrix_determinant logdet",
       [](const OpCall& op) { return LogDeterminant(op.real()).log_abs; }},
      {"matrix_inverse", [](const OpCall& op) { return Inverse(op.real()); }},
      {"cholesky", [](const OpCall& op) { return Cholesky(op.real()); }},
      {"lu", PackedLu},
      {"qr",
       [](const OpCall& op) {
         const QrResult qr = Qr(op.real(), {.full = op.Bool(0)});
         return Variables{qr.q, qr.r};
       }},
      {"svd", Singular},
      {"eig",
       [](const OpCall& op) {
         const EigResult eig = Eig(op.real());
         return Variables{eig.values, eig.vectors};
       }},
      {"solve",
       [](const OpCall& op) { return Solve(op.real(), op.real(1), {.transpose = op.Bool(0)}); }},
      {"triangular_solve",
       [](const OpCall& op) {
         return TriangularSolve(op.real(), op.real(1),
                                {.lower = op.Bool(0, true), .transpose = op.Bool(1)});
       }},
      {"lstsq solve_ls",
       [](const OpCall& op) {
         return LeastSquares(op.real(), op.real(1), {.l2 = op.Float(0, 0)});
       }},
  };
}

}  // namespace cotangent::samediff
