// The gradient checker passes right rules and fails wrong ones, whatever the function's scales are.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/validation/matchers.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using enum Finding::Kind;
using X = const SDVariable&;
using Values = std::vector<SDVariable>;

// The identity, with a rule that multiplies the cotangent by its second input.
const CustomOp kSkewed({.name = "skewed",
                        .inputs = 2,
                        .decompose =
                            [](const OpNode& node) { return Values{Identity(node.inputs[0])}; },
                        .gradient =
                            [](const OpNode& node, const Values& g) {
                              return Values{g[0] * node.inputs[1], ZerosLike(node.inputs[1])};
                            }});

class TrustTest : public testing::Test {
 protected:
  SDVariable At(const NDArray& value) {
    return graph.Variable(Text('x', graph.Variables().size()), value.Cast(DataType::kFloat64));
  }
  SDVariable At(double value) { return At(NDArray::Scalar(value)); }
  SDVariable Skewed(X x, const NDArray& factors) {
    return kSkewed.Apply({x, graph.Constant(factors)})[0];
  }
  SDVariable Skewed(X x, double factor) { return Skewed(x, NDArray::Scalar(factor)); }
  TestCase Of(X loss) const { return TestCase(graph).CheckGradientsOf(loss); }

  Graph graph;
};

TEST_F(TrustTest, ANarrowFunctionFarFromZeroIsNoKink) {
  EXPECT_THAT(Of(Exp(-Square(Skewed(At(4e6 + 0.5), -1) - 4e6))), HasFinding(kWrongGradient));
  EXPECT_THAT(OpValidation::Validate(Of(Tanh(At(1.7e9 + 0.3) - 1.7e9))).findings, IsEmpty());
  const SDVariable far = At(4e6);
  EXPECT_THAT(Of(far + Sin(Skewed(far, 0))), HasFinding(kWrongGradient));
}

TEST_F(TrustTest, AFastOscillationPasses) {
  EXPECT_THAT(OpValidation::Validate(Of(Sin(2 * std::numbers::pi * 1e9 * At(0)))).findings,
              IsEmpty());
}

TEST_F(TrustTest, RoundingInsideTheFunctionIsMeasured) {
  const SDVariable labels = graph.Constant(ParseArray("[0, 1, 0]"));
  const SDVariable logits = At(ParseArray("[17, 0, -10]"));
  EXPECT_THAT(Of(LogLoss(Softmax(logits), labels, {.epsilon = 0})), Validates());
  EXPECT_THAT(
      Of(LogLoss(Softmax(Skewed(logits, ParseArray("[1, 1, -1]"))), labels, {.epsilon = 0})),
      HasFinding(kWrongGradient));
}

TEST_F(TrustTest, AnIllConditionedGaussianProcessPasses) {
  const SDVariable points = graph.Constant(NDArray::Linspace(0, 6, 30, DataType::kFloat64));
  const auto likelihood = [&](double skew) {
    const SDVariable distances = ExpandDims(points, {1}) - points;
    const SDVariable covariance = At(1.3) * Exp(-0.5 * Square(distances / Skewed(At(1), skew))) +
                                  At(1e-6) * Eye(graph, 30, {.dtype = DataType::kFloat64});
    const SDVariable y = ExpandDims(Sin(points) + 0.01 * Sin(97 * points), {1});
    return 0.5 * Sum(y * Solve(covariance, y)) + Sum(Log(DiagPart(Cholesky(covariance))));
  };
  EXPECT_THAT(Of(likelihood(1)), Validates());
  EXPECT_THAT(Of(likelihood(1.01)), HasFinding(kWrongGradient));
}

TEST_F(TrustTest, AProjectionFindsTheOneWrongElementOutsideTheSample) {
  const NDArray factors = NDArray::Ones({1000}, DataType::kFloat64);
  factors.At(999).Fill(0);
  for (const double offset : {0.0, 1.7e9}) {
    const SDVariable x = At(NDArray::Linspace(offset + 0.1, offset + 1, 1000, DataType::kFloat64));
    const ValidationReport wrong =
        OpValidation::Validate(Of(Sum(Sin(Skewed(x, factors) - offset))));
    ASSERT_THAT(wrong, HasFinding(kWrongGradient));
    EXPECT_EQ(wrong.findings[0].element, Shape{999});
    EXPECT_EQ(Text(OpValidation::Validate(Of(Sum(Sin(x - offset))))),
              "validation passed, with 24 gradient elements checked, and 1 random projection(s) "
              "for the rest");
  }
}

TEST_F(TrustTest, AGradientFarOutsideBothSlopesOfAKinkFails) {
  const SDVariable x = At(0);
  const auto with_factor_at_zero = [&](double factor) {
    const SDVariable skew = Select(Equal(x, 0), factor, OnesLike(x));
    return Of(kSkewed.Apply({x, skew})[0] + 0.1 * Abs(x));
  };
  EXPECT_THAT(with_factor_at_zero(1.05), Validates());
  for (const double factor : {-1.0, 0.0, 2.0})
    EXPECT_THAT(with_factor_at_zero(factor), HasFinding(kWrongGradient)) << factor;
}

TEST_F(TrustTest, ACheckOfNothingDoesNotPass) {
  const SDVariable w = At(ParseArray("[1, 2]"));
  const SDVariable rows = graph.Placeholder("rows", DataType::kFloat64, {"batch", 2});
  const Feeds empty = {{"rows", NDArray::Zeros({0, 2}, DataType::kFloat64)}};
  const SDVariable dead = Sum(Relu(Skewed(w, -1) - 10));
  const SDVariable y = Square(w);
  for (const TestCase& test : {Of(Sum(Tanh(rows * w))).Feed(empty), Of(dead), Of(dead + Sum(y)),
                               Of(y).Mask(w, NDArray::Zeros({2}, DataType::kBool)),
                               TestCase(graph).Expect(y, ParseArray("[1, 4]")).UpToOrder(2)}) {
    const ValidationReport report = OpValidation::Validate(test);
    EXPECT_FALSE(report.ok());
    EXPECT_THAT(Text(report), HasSubstr("nothing was checked"));
  }
  EXPECT_THAT(TestCase(graph).Expect(y, ParseArray("[1, 4]")), Validates());
  EXPECT_THAT(Of(Square(Norm(At(ParseArray("[0, 0]"))))).UpToOrder(2), Validates());
}

TEST_F(TrustTest, ASlopeThatNeverShowsIsNotConfirmed) {
  EXPECT_THAT(Of(1 + 1e-18 * Sin(Skewed(At(0.3), -1))), Not(Validates()));
}

TEST_F(TrustTest, TheReportSaysThatStoppedValuesWereHeldFixed) {
  const SDVariable x = At(1.5);
  const ValidationReport report = OpValidation::Validate(Of(x * StopGradient(x)).UpToOrder(2));
  EXPECT_TRUE(report.ok());
  EXPECT_THAT(Text(report), HasSubstr("stopped values were held fixed"));
  EXPECT_THAT(Text(OpValidation::Validate(Of(x * x))), Not(HasSubstr("stopped")));
}

// height * f((x - centre) / width) + base, wherever float64 can show f's shape at all.
TEST_F(TrustTest, ShiftedAndScaledFunctionsPassWithRightRulesAndNeverWithWrongOnes) {
  const std::vector<SDVariable (*)(X)> functions = {
      [](X u) { return Sin(u); },         [](X u) { return Tanh(u); },
      [](X u) { return Exp(u); },         [](X u) { return Exp(-Square(u)); },
      [](X u) { return u * u * u; },      [](X u) { return Softplus(u); },
      [](X u) { return 1 / (1 + u * u); }};
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto share = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const auto scale = [&] { return std::pow(10, (18 * share()) - 9); };
  for (size_t trial = 0; trial < 300; ++trial) {
    const double width = scale();
    const double height = scale();
    const double centre = trial % 3 == 0 ? 0 : std::min(scale(), 1e10 * width);
    const double base = trial % 4 == 0 ? 0 : std::min(scale(), 1e8 * height);
    const double place = (trial % 2 == 0 ? 1 : -1) * (0.2 + (1.2 * share()));
    for (const double skew : {1.0, -1.0, 0.0, 2.0, 1.01}) {
      graph = Graph();
      const SDVariable u = (Skewed(At(centre + (place * width)), skew) - centre) / width;
      const ValidationReport report =
          OpValidation::Validate(Of(height * functions[trial % functions.size()](u) + base)
                                     .Skip(TestCase::Stage::kRoundTrip));
      EXPECT_EQ(report.findings.empty(), skew == 1) << trial << ": " << report;
      EXPECT_EQ(report.ok(), skew == 1) << trial << ": " << report;
    }
  }
}

}  // namespace
}  // namespace cotangent
