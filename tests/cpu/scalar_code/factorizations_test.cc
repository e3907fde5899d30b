// Small factorisations against LAPACK's, both as kernels and as scalar code.

#include <limits>

#include "cotangent/graph/op_handles.h"
#include "tests/cpu/scalar_code/against_reference.h"

namespace cotangent {
namespace {

using enum DataType;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

class SmallFactorizationTest : public testing::TestWithParam<Unrolling>, public AgainstReference {
 protected:
  void ExpectTuned(const Variables& outputs) const {
    const double tolerance = outputs[0].dtype() == kFloat32 ? 1e-6 : 1e-11;
    EXPECT_THAT(Expect(outputs, tolerance, /*are_sums=*/true), Each(Not(HasSubstr("reference"))));
  }

  SDVariable Matrix(int64_t side, const std::vector<double>& elements) {
    return Fed(NDArray::From<double>({side, side}, elements));
  }

  static Variables Factors(OpHandle op, const SDVariable& a) { return ApplyAll(op, AsInputs({a})); }

  // Positive definite, and not quite symmetric.
  SDVariable Dominant(Shape shape, DataType dtype) {
    const int64_t side = shape.back();
    shape.push_back(side);
    const SDVariable diagonal = Diag(Fed(NDArray::Full({side}, 8.0 + 2 * std::sqrt(side), dtype)));
    return Normal(shape, dtype) + diagonal;
  }

 private:
  const ScopedUnrolling unrolling_{GetParam()};
};

TEST_P(SmallFactorizationTest, LuAndQrOfAnyShape) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const Shape& shape :
         std::vector<Shape>{{1, 1}, {2, 2}, {3, 5}, {5, 3}, {2, 4, 4}, {300, 6, 6}, {32, 32}}) {
      ExpectTuned(Factors(ops::kLu, Normal(shape, dtype)));
      ExpectTuned(Factors(ops::kQr, Normal(shape, dtype)));
    }
  }
}

TEST_P(SmallFactorizationTest, Svd) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const Shape& shape : std::vector<Shape>{{1, 1}, {2, 3, 3}, {32, 3}, {2, 32}, {32, 32}}) {
      const auto [u, s, v] = Svd(Normal(shape, dtype));
      ExpectTuned({u, s, v});
    }
  }
  const auto [u, s, v] = Svd(Matrix(2, {1, 2, std::nan(""), 4}));
  ExpectTuned({u, s, v});
}

TEST_P(SmallFactorizationTest, Cholesky) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const Shape& shape : std::vector<Shape>{{1}, {3}, {2, 4}, {300, 6}, {32}})
      ExpectTuned({Cholesky(Dominant(shape, dtype))});
  }
}

TEST_P(SmallFactorizationTest, MatricesThatFailAreReported) {
  const SDVariable a = Fed(NDArray::From<double>({3, 2, 2}, {4, 2, 2, 5, 1, 1, 1, 1, 1, 2, 2, 1}));
  const auto [l, failed] = TryCholesky(a);
  const auto [x, singular] = TrySolve(a, Normal({2}));
  ExpectTuned({l, x, Cast(failed, kFloat64), Cast(singular, kFloat64)});
}

TEST_P(SmallFactorizationTest, EachKindOfTriangleWithOperandsThatBroadcast) {
  for (int kind = 0; kind < 8; ++kind) {
    const TriangularSolveOptions options = {
        .lower = (kind & 1) != 0, .transpose = (kind & 2) != 0, .unit_diagonal = (kind & 4) != 0};
    ExpectTuned({TriangularSolve(Dominant({4}, kFloat64), Normal({2, 4, 3}), options),
                 TriangularSolve(Dominant({2, 1, 3}, kFloat64), Normal({2, 3, 1}), options),
                 TriangularSolve(Dominant({5}, kFloat64), Normal({5, 70}), options)});
  }
}

TEST_P(SmallFactorizationTest, SolvesAndInversesWithTheirGradients) {
  const SDVariable a = Normal({3, 3});
  const SDVariable b = Normal({3});
  const SDVariable y = Sum(Square(Solve(a, b))) + Sum(Inverse(a));
  ExpectTuned({y, Gradient(y, a), Gradient(y, b), Determinant(a), Gradient(Determinant(a), a)});
}

TEST_P(SmallFactorizationTest, SingularMatricesAndThoseThatAreNotFinite) {
  const double infinity = std::numeric_limits<double>::infinity();
  const Variables not_finite = {Matrix(2, {1, 2, infinity, 4}),
                                Matrix(2, {-1, std::nan(""), 3, 4})};
  for (const SDVariable& a : not_finite) {
    for (const OpHandle op : {ops::kLu, ops::kQr, ops::kCholesky}) ExpectTuned(Factors(op, a));
  }
  for (const SDVariable& a : {Matrix(2, {0, 0, 0, 0}), Matrix(2, {1, 2, 2, 4}),
                              Matrix(3, {0, 1, 2, 0, -4, 4, 0, 4, 8})}) {
    ExpectTuned(Factors(ops::kLu, a));
    ExpectSameError(Cholesky(a));
    ExpectSameError(Inverse(a));
  }
}

TEST_P(SmallFactorizationTest, QrNeitherOverflowsNorUnderflows) {
  for (const double scale : {1e-300, 1e300}) {
    const Variables factors = Factors(ops::kQr, Normal({4, 3}) * scale);
    ExpectTuned({factors[0], factors[1] / scale});
  }
}

INSTANTIATE_TEST_SUITE_P(As, SmallFactorizationTest,
                         testing::Values(Unrolling::kNever, Unrolling::kAlways),
                         [](const auto& kind) {
                           return kind.param == Unrolling::kNever ? "Kernels" : "ScalarCode";
                         });

}  // namespace
}  // namespace cotangent
