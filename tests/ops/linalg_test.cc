// What the rows of the case table cannot say about linear algebra.

#include <algorithm>
#include <cmath>

#include "cotangent/core/error.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/determinant.h"
#include "cotangent/ops/linalg/eigen.h"
#include "cotangent/ops/linalg/einsum.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/products.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/tests/support/everywhere.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent {
namespace {

constexpr DataType kDouble = DataType::kFloat64;

class LinalgTest : public EverywhereTest {
 protected:
  SDVariable Gaussian(Shape shape) {
    return Fed(NDArray::RandomNormal(std::move(shape), 7, {0, 1}, kDouble));
  }

  bool Agree(const SDVariable& a, const SDVariable& b) const {
    return AllClose(Eval(a), Eval(b), {1e-9, 1e-9});
  }

  bool AllFinite(const SDVariable& y) const {
    return std::ranges::all_of(Eval(y).ToVector<double>(),
                               [](double x) { return std::isfinite(x); });
  }
};
COTANGENT_ON_EACH_DEVICE(LinalgTest);

TEST_P(LinalgTest, AFailedMatrixLeavesTheRestOfItsBatchAndTheGradientsRight) {
  const SDVariable a =
      Fed("[[[4, 2], [2, 5]], [[1, 1], [1, 1]], [[1, 2], [2, 1]], [[inf, 0], [0, 1]]]");
  const SDVariable b = Fed("[2, 1]");
  const auto [l, indefinite] = TryCholesky(a);
  EXPECT_TRUE(Gives(indefinite, "[0, 1, 1, 1]"));
  EXPECT_TRUE(Gives(At(l, 0), "[[2, 0], [1, 2]]"));
  EXPECT_TRUE(Gives(At(l, 2), "[[1, 0], [0, 1]]"));
  const auto [x, singular] = TrySolve(a, b);
  EXPECT_TRUE(Gives(singular, "[0, 1, 0, 1]"));
  EXPECT_TRUE(Gives(x, "[[0.5, 0], [0, 0], [0, 1], [0, 0]]"));
  EXPECT_TRUE(Gives(Gradient(x, b), "[0.520833333, 0.458333333]"));
  EXPECT_TRUE(Gives(Slice(Gradient(Sum(l) + Sum(x), a), 0, Range{1, 4, 2}),
                    "[[[0, 0], [0, 0]], [[0, 0], [0, 0]]]"));
  // LAPACK takes over from a side of 33.
  EXPECT_TRUE(Gives(TryCholesky(Gaussian({40, 40})).failed, "1"));
}

TEST_P(LinalgTest, ASingularMatrixHasItsCofactorsForGradient) {
  const SDVariable a = Fed("[[1, 3], [2, 6]]");
  const SDVariable cofactors = Gradient(Determinant(a), a);
  EXPECT_TRUE(Gives(Determinant(a), "0"));
  EXPECT_TRUE(Gives(cofactors, "[[6, -2], [-3, 1]]"));
  EXPECT_TRUE(Gives(Pullback(cofactors, "[[1, 2], [3, 4]]", a), "[[4, -3], [-2, 1]]"));
}

TEST_P(LinalgTest, TheDeterminantCurvesWhereAllCofactorsVanish) {
  const SDVariable a = Fed("[[5, 0, 0], [0, 0, 0], [0, 0, 0]]");
  const SDVariable cofactors = Gradient(Determinant(a), a);
  EXPECT_TRUE(Gives(cofactors, "[[0, 0, 0], [0, 0, 0], [0, 0, 0]]"));
  EXPECT_TRUE(Gives(Pullback(cofactors, "[[9, 9, 9], [9, 1, 2], [9, 3, 4]]", a),
                    "[[0, 0, 0], [0, 20, -15], [0, -10, 5]]"));
}

TEST_P(LinalgTest, CofactorsSurviveRowsOfVeryDifferentSizes) {
  const SDVariable a = Fed("[[1, 2, 4], [3e20, -1e20, 2e20], [2, 1, 1]]", kDouble);
  EXPECT_TRUE(Gives(Gradient(Determinant(a), a),
                    "[[-3e20, 1e20, 5e20], [2, -7, 3], [8e20, 10e20, -7e20]]"));
}

TEST(DeterminantTest, ARegularMatrixHasAThirdDerivative) {
  Graph graph;
  const SDVariable a = graph.Placeholder("a", kDouble, {4, 4});
  const ValidationReport report =
      OpValidation::Validate(TestCase(graph)
                                 .Feed({{"a", NDArray::RandomNormal({4, 4}, 3, {0, 1}, kDouble)}})
                                 .CheckGradientsOf(Determinant(a))
                                 .UpToOrder(3));
  EXPECT_TRUE(report.ok()) << report;
}

TEST_P(LinalgTest, OneSingularMatrixLeavesTheLogDeterminantsOfItsBatchAlone) {
  const SDVariable a = Fed("[[[1, 3], [2, 6]], [[2, 0], [1, 4]]]");
  const SDVariable y = LogDeterminant(a).log_abs;
  EXPECT_TRUE(Gives(Pullback(y, "[0, 1]", a), "[[[0, 0], [0, 0]], [[0.5, -0.125], [0, 0.25]]]"));
  EXPECT_TRUE(Gives(Pullback(y, "[1, 0]", a), "[[[nan, nan], [nan, nan]], [[0, 0], [0, 0]]]"));
}

TEST_P(LinalgTest, RepeatedValuesKeepTheirOwnGradientsButSpoilThoseOfTheVectors) {
  // They repeat exactly in the first, and within rounding in the second.
  for (const char* matrix :
       {"[[3, 0, 0], [0, 1, 0], [0, 0, 1]]", "[[2, 1, 1], [1, 2, 1], [1, 1, 2]]"}) {
    const SDVariable a = Fed(matrix, DataType::kFloat64);
    const EigResult symmetric = SymmetricEig(a);
    const SvdResult svd = Svd(a);
    EXPECT_TRUE(Gives(Gradient(Square(symmetric.values) / 2, a), matrix));
    EXPECT_TRUE(Gives(Gradient(Square(svd.s) / 2, a), matrix));
    for (const SDVariable& vectors : {symmetric.vectors, svd.u, Eig(a).vectors})
      EXPECT_FALSE(AllFinite(Gradient(vectors, a)));
  }
}

TEST_P(LinalgTest, ACotangentThatAValueScaledToZeroGivesNoWrongGradient) {
  const SDVariable tall = Fed("[[1, 0], [2, 0], [3, 0]]");
  const SvdResult svd = Svd(tall);
  EXPECT_FALSE(AllFinite(Gradient(MatMul(svd.u * svd.s, Transpose(svd.v)), tall)));
  const SDVariable identity = Fed("[[1, 0], [0, 1]]");
  const EigResult eig = SymmetricEig(identity);
  EXPECT_FALSE(
      AllFinite(Gradient(MatMul(eig.vectors * Log(eig.values), Transpose(eig.vectors)), identity)));
}

TEST_P(LinalgTest, ADefectiveMatrixHasNoGradient) {
  for (const char* matrix : {"[[1, 1], [0, 1]]", "[[0, 1, 0], [0, 0, 1], [0, 0, 0]]"}) {
    const SDVariable a = Fed(matrix, DataType::kFloat64);
    EXPECT_FALSE(AllFinite(Gradient(Square(Eig(a).values), a)));
  }
}

TEST_P(LinalgTest, LargeFactorsMultiplyBack) {
  for (const Shape& shape : {Shape{2, 70, 45}, Shape{45, 70}}) {
    const SDVariable a = Gaussian(shape);
    const QrResult qr = Qr(a, {.full = true});
    EXPECT_TRUE(Agree(MatMul(qr.q, qr.r), a));
    EXPECT_TRUE(Agree(MatMul(qr.q, MatMul(qr.q, a, {.transpose_a = true})), a));
    const SvdResult svd = Svd(a);
    EXPECT_TRUE(Agree(Einsum("...ik,...k,...jk", {svd.u, svd.s, svd.v}), a));
    EXPECT_TRUE(Agree(MatMul(a, MatMul(PseudoInverse(a), a)), a));
  }
  const SDVariable a = Gaussian({70, 70});
  const SDVariable b = Gaussian({70, 3});
  EXPECT_TRUE(Agree(MatMul(a, Solve(a, b)), b));
  const auto [values, vectors] = Eig(a);
  const SDVariable times = Fed("[[[1, 0], [0, 1]], [[0, 1], [-1, 0]]]", kDouble);
  EXPECT_TRUE(Agree(Einsum("ij,jkc->ikc", {a, vectors}),
                    Einsum("ika,kb,abc->ikc", {vectors, values, times})));
}

TEST_P(LinalgTest, ExtremeValuesGiveAResultOrAnError) {
  const SDVariable a =
      Fed("[[1.7e308, -1.7e308, 1], [1.7e308, 1.7e308, 1e-320], [-1.7e308, 1.7e308, 1.7e308]]",
          kDouble);
  for (const SDVariable& y : {Cholesky(a), Lu(a).u, Qr(a).r, Svd(a).u, SymmetricEig(a).vectors,
                              Eig(a).vectors, Inverse(a)}) {
    try {
      EXPECT_EQ(Eval(y).dim(0), 3);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kNumerical) << error.what();
    }
  }
}

// From left to right, the first product would have 10^10 elements.
TEST_P(LinalgTest, EinsumAvoidsAHugeOuterProduct) {
  const SDVariable ones = Fed(NDArray::Ones({100000}));
  EXPECT_TRUE(Gives(Einsum("i,j,i,j", {ones, ones, ones, ones}), "1e10"));
}

}  // namespace
}  // namespace cotangent
