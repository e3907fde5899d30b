#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum Finding::Kind;
using X = const SDVariable&;

std::vector<Finding::Kind> KindsOf(const ValidationReport& report) {
  std::vector<Finding::Kind> kinds;
  kinds.reserve(report.findings.size());
  for (const Finding& finding : report.findings) kinds.push_back(finding.kind);
  return kinds;
}

const OpDescriptor& WithRule(std::string name, SDVariable (*function)(X x),
                             SDVariable (*rule)(X g, X x)) {
  return RegisterOp({
      .name = std::move(name),
      .decompose = [=](const NodeView&, const Variables& x) { return Variables{function(x[0])}; },
      .gradient = [=](const Backward& op) { return Variables{rule(op.cotangent(), op.input())}; },
  });
}

SDVariable Squared(X x) { return Square(x); }
SDVariable Rectified(X x) { return Relu(x); }

const OpDescriptor& kRight = WithRule("right", Squared, [](X g, X x) { return 2 * g * x; });
const OpDescriptor& kZeros = WithRule("zeros", Squared, [](X, X x) { return ZerosLike(x); });
const OpDescriptor& kIgnoresG = WithRule("ignores_g", Squared, [](X, X x) { return 2 * x; });
const OpDescriptor& kNegated = WithRule("negated", Squared, [](X g, X x) { return -2 * g * x; });
const OpDescriptor& kSlightlyOff =
    WithRule("slightly_off", Squared, [](X g, X x) { return 2.0002 * g * x; });
const OpDescriptor& kMisplaced =
    WithRule("misplaced", Squared, [](X g, X x) { return 2 * Reverse(g, 0) * x; });
const OpDescriptor& kRightOnce =
    WithRule("right_once", Squared, [](X g, X x) { return 2 * g * StopGradient(x); });
const OpDescriptor& kSteepRelu =
    WithRule("steep_relu", Rectified, [](X g, X x) { return Select(x > 0, 2 * g, 0); });
const OpDescriptor& kLeakyRelu =
    WithRule("leaky", Rectified, [](X g, X x) { return Select(x > 0, g, 0.1 * g); });
const OpDescriptor& kSpikyRelu = WithRule(
    "spiky_relu", Rectified, [](X g, X x) { return Select(x > 0, g, Select(x < 0, 0, 9 * g)); });

class OpValidationTest : public testing::Test {
 protected:
  ValidationReport GradientsOf(X loss) const {
    return OpValidation::Validate(TestCase(graph).CheckGradientsOf(loss));
  }
  SDVariable At(const char* value) {
    return graph.Variable(graph.ir().names().Fresh("at"), Array(value));
  }

  Graph graph;
  SDVariable x = graph.Variable("x", Array("[0.5, -1, 0.75]"));
};

TEST_F(OpValidationTest, PassesARightRule) {
  const ValidationReport report = GradientsOf(Apply(kRight, {x}));
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_EQ(Text(report), "validation passed, with 3 gradient elements checked");
}

TEST_F(OpValidationTest, CatchesEachWrongRuleAloneAndDeepInAGraph) {
  for (const OpDescriptor* op : {&kZeros, &kIgnoresG, &kNegated, &kSlightlyOff, &kMisplaced}) {
    const SDVariable deep = Mean(Sin(Apply(*op, {Tanh(2 * x)}) + x));
    EXPECT_THAT(KindsOf(GradientsOf(Apply(*op, {x}))), ElementsAre(kWrongGradient)) << op->name;
    EXPECT_THAT(KindsOf(GradientsOf(deep)), ElementsAre(kWrongGradient)) << op->name;
  }
}

TEST_F(OpValidationTest, CatchesAnIgnoredCotangentInAScalarLoss) {
  EXPECT_FALSE(GradientsOf(Apply(kIgnoresG, {At("3")})).ok());
}

TEST_F(OpValidationTest, CatchesAZeroGradientAtAnyScale) {
  for (const double scale : {1e-12, 1e12}) {
    EXPECT_FALSE(GradientsOf(scale * Sum(Apply(kZeros, {x}))).ok()) << scale;
    EXPECT_TRUE(GradientsOf(scale * Sum(Apply(kRight, {x}))).ok()) << scale;
  }
}

TEST_F(OpValidationTest, ASlopeLostInRoundingIsNoPass) {
  const SDVariable squares = Apply(kZeros, {x});
  EXPECT_THAT(KindsOf(GradientsOf(Sum(squares) + 1e14)), ElementsAre(kWrongGradient));
  EXPECT_THAT(KindsOf(GradientsOf(Sum(Tanh(squares)) + 1e17)), ElementsAre(kInconclusive));
}

TEST_F(OpValidationTest, NamesTheVariableTheElementAndBothValues) {
  const ValidationReport report = GradientsOf(Sum(Apply(kNegated, {x})));
  ASSERT_EQ(report.findings.size(), 1);
  const Finding& finding = report.findings[0];
  EXPECT_EQ(finding.variable, "x");
  EXPECT_EQ(finding.element, Shape{1});
  EXPECT_EQ(finding.actual, 2);
  EXPECT_NEAR(finding.expected, -2, 1e-6);
  EXPECT_THAT(
      Text(finding),
      HasSubstr(
          "wrong gradient: the gradient for \"x\" at [1] is 2, but finite differences give -2."));
}

TEST_F(OpValidationTest, CatchesARuleThatIsWrongOnlyAtSecondOrder) {
  TestCase test(graph);
  EXPECT_TRUE(OpValidation::Validate(test.CheckGradientsOf(Apply(kRightOnce, {x}))).ok());
  const ValidationReport report = OpValidation::Validate(test.UpToOrder(2));
  ASSERT_THAT(KindsOf(report), ElementsAre(kWrongGradient));
  EXPECT_EQ(report.findings[0].order, 2);
}

TEST_F(OpValidationTest, KinksAndJumpsAreNotFaults) {
  const SDVariable zero = At("0");
  for (X y : {Relu(zero), Abs(zero), Sign(zero), Floor(zero)}) {
    const ValidationReport report = GradientsOf(y);
    EXPECT_THAT(KindsOf(report), ElementsAre(kKink)) << report;
    EXPECT_TRUE(report.ok());
  }
}

TEST_F(OpValidationTest, AKinkCloseByDoesNoHarm) {
  const SDVariable near = At("[1e-4, 7e-6, -3e-6, 4e-7, -1e-7, 2.8e-8, 1e-9, 1e-20]");
  const ValidationReport report = GradientsOf(Relu(near) + 1);
  EXPECT_TRUE(report.ok()) << report;
}

TEST_F(OpValidationTest, AWrongRuleCannotHideBehindAKink) {
  const SDVariable zero = At("0");
  for (const OpDescriptor* op : {&kSteepRelu, &kLeakyRelu, &kSpikyRelu}) {
    EXPECT_THAT(KindsOf(GradientsOf(Apply(*op, {zero}))), Contains(kWrongGradient)) << op->name;
  }
  EXPECT_FALSE(GradientsOf(Abs(zero) + Apply(kZeros, {zero + 0.1})).ok());
}

TEST_F(OpValidationTest, ValuesThatAreNotFiniteAreOutsideTheDomain) {
  for (X y : {Log(At("-1")), Sqrt(At("0")), 1 / At("0"), Pow(At("0"), 1.5)}) {
    const ValidationReport report = GradientsOf(y);
    EXPECT_THAT(KindsOf(report), ElementsAre(kOutsideDomain)) << report;
    EXPECT_FALSE(report.ok());
  }
}

TEST_F(OpValidationTest, StaysInsideTheDomainNearItsEdge) {
  EXPECT_THAT(GradientsOf(Log(At("[1e-5, 1e-7, 1e-12]"))).findings, IsEmpty());
}

TEST_F(OpValidationTest, InputsMadeFromOneArrayMoveApart) {
  const NDArray shared = ParseArray("[2]");
  const SDVariable a = graph.Variable("a", shared);
  const SDVariable b = graph.Variable("b", shared);
  const SDVariable c = graph.Placeholder("c", DataType::kFloat64, {1});
  const SDVariable d = graph.Placeholder("d", DataType::kFloat64, {1});
  const SDVariable loss = a + 3 * b + 5 * c + 7 * d;
  TestCase test(graph);
  test.Feed({{"c", shared}, {"d", shared}}).CheckGradientsOf(loss);
  test.Expect(Concat(Gradients(loss, {a, b}), 0), ParseArray("[1, 3]"));
  const ValidationReport report = OpValidation::Validate(test);
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_EQ(report.gradients_checked, 4);
}

TEST_F(OpValidationTest, ChecksExpectedValuesTypesAndShapes) {
  const auto expecting = [&](const NDArray& value, Tolerance tolerance = {}) {
    return OpValidation::Validate(TestCase(graph).Expect(x, value, tolerance));
  };
  EXPECT_TRUE(expecting(Array("[0.5, -1, 0.8]"), {.absolute = 0.1}).ok());
  EXPECT_THAT(
      Text(expecting(Array("[0.5, -1, 2]"))),
      HasSubstr("wrong value: \"x\" at [2] is 0.75 on the reference executor, but 2 is expected."));
  EXPECT_FALSE(expecting(ParseArray("[0.5, -1, 0.75]")).ok());
  EXPECT_FALSE(expecting(Array("[[0.5, -1, 0.75]]")).ok());
}

TEST_F(OpValidationTest, SamplesLargeVariablesWhereTheirGradientsAre) {
  const SDVariable table = graph.Variable("table", NDArray::RandomNormal({5000, 2}, /*seed=*/1));
  const SDVariable row = Gather(table, graph.Constant(Array("1234", DataType::kInt32)));
  const ValidationReport report = OpValidation::Validate(
      TestCase(graph).CheckGradientsOf(Apply(kNegated, {row})).MaxElementsPerVariable(6));
  EXPECT_EQ(report.gradients_checked, 6);
  EXPECT_FALSE(report.ok());
}

TEST_F(OpValidationTest, ChecksOnlyTheChosenVariables) {
  const SDVariable sound = At("2");
  TestCase test(graph);
  test.CheckGradientsOf(Apply(kZeros, {x}) * sound);
  EXPECT_FALSE(OpValidation::Validate(test).ok());
  EXPECT_TRUE(OpValidation::Validate(test.WithRespectTo({sound})).ok());
}

TEST_F(OpValidationTest, ChecksTheGraphsLossesOrOutputsByDefault) {
  const SDVariable sound = Square(x);
  Apply(kZeros, {x});
  EXPECT_FALSE(OpValidation::Validate(TestCase(graph)).ok());
  graph.SetLosses({sound});
  EXPECT_TRUE(OpValidation::Validate(TestCase(graph)).ok());
}

TEST_F(OpValidationTest, RefusesATestThatCannotRun) {
  const SDVariable fed = graph.Placeholder("fed", DataType::kFloat32, {});
  EXPECT_REFUSED(OpValidation::Validate(TestCase(graph)), kInvalidArgument, "nothing to check");
  EXPECT_REFUSED(GradientsOf(x * fed), kInvalidArgument, "a feed for \"fed\"");
  EXPECT_REFUSED(GradientsOf(Exp(graph.Constant(Array("1")))), kInvalidArgument, "no gradient");
  EXPECT_REFUSED(GradientsOf(x > 0), kNotDifferentiable, "only floats");
  EXPECT_REFUSED(TestCase(graph).WithRespectTo({graph.Constant(Array("1"))}), kInvalidArgument,
                 "its kind is constant");
  EXPECT_REFUSED(TestCase(graph).MaxElementsPerVariable(0), kInvalidArgument, "1 or more");
}

// An op that is not in the catalogue can be built and run, but not loaded.
TEST_F(OpValidationTest, NoticesAGraphThatDoesNotLoad) {
  OpDescriptor unlisted = kRight;
  unlisted.name = "unlisted";
  TestCase test(graph);
  test.CheckGradientsOf(Apply(unlisted, {x}));
  EXPECT_THAT(KindsOf(OpValidation::Validate(test)), ElementsAre(kChangedByReload));
  EXPECT_TRUE(OpValidation::Validate(test.Skip(TestCase::Stage::kRoundTrip)).ok());
}

TEST_F(OpValidationTest, NoticesAGraphThatLoadsAsAnother) {
  OpDescriptor impostor = kRight;
  impostor.name = kNegated.name;
  const ValidationReport report = GradientsOf(Apply(impostor, {x}));
  ASSERT_THAT(KindsOf(report), ElementsAre(kChangedByReload));
  EXPECT_EQ(report.findings[0].order, 1);
}

// Zero biases on a blank background put many units exactly on their kinks, and tie the pools.
TEST_F(OpValidationTest, PassesAConvolutionalNetOnBlankImagesAndLeavesItAsItWas) {
  auto weights = [&, seed = 0](const char* name, Shape shape) mutable {
    return graph.Variable(name, NDArray::RandomNormal(std::move(shape), ++seed, {0, 0.3}));
  };
  const auto block = [&](X image, X filters, const char* bias) {
    const SDVariable zeros = graph.Variable(bias, NDArray::Zeros({filters.dim(0).value()}));
    return MaxPool(Relu(Conv2d(image, filters, zeros)), {2});
  };
  SDVariable h = graph.Placeholder("images", DataType::kFloat32, {-1, 1, 14, 14});
  h = block(h, weights("w0", {4, 1, 3, 3}), "b0");
  h = block(h, weights("w1", {6, 4, 3, 3}), "b1");
  const SDVariable loss = SoftmaxCrossEntropy(MatMul(Flatten(h), weights("w2", {24, 3})),
                                              graph.Constant(NDArray::Arange(2)));
  const NDArray images = NDArray::Zeros({2, 1, 14, 14});
  images.Slice(2, {.stop = 3}).Assign(NDArray::RandomUniform({2, 1, 3, 14}, /*seed=*/9));
  const NDArray images_before = images.Dup();
  const std::string graph_before = Serialize(graph);

  for (uint64_t seed = 0; seed < 3; ++seed) {
    const ValidationReport report = OpValidation::Validate(
        TestCase(graph).Feed({{"images", images}}).CheckGradientsOf(loss).Seed(seed));
    EXPECT_TRUE(report.ok()) << report;
    EXPECT_THAT(KindsOf(report), Contains(kKink));
  }
  EXPECT_TRUE(Serialize(graph) == graph_before);
  EXPECT_TRUE(Identical(images, images_before));
}

}  // namespace
}  // namespace cotangent
