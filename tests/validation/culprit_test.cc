// Deliberately wrong rules: each must be caught, and blamed on its node.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;
using X = const SDVariable&;
using testing::HasSubstr;
using testing::Not;
using enum Finding::Kind;

CustomOpSpec Squaring(const char* name, SDVariable (*rule)(X g, X x)) {
  return {.name = name,
          .kernel = [](const KernelCall& call) { call.outputs[0].Assign(Square(call.inputs[0])); },
          .gradient = [rule](const OpNode& node,
                             const Values& g) { return Values{rule(g[0], node.inputs[0])}; }};
}

SDVariable Right(X g, X x) { return 2 * g * x; }

const CustomOp kSound(Squaring("sound", Right));
const CustomOp kAllZeros(Squaring("all_zeros", [](X, X) { return SDVariable(); }));
const CustomOp kDeaf(Squaring("deaf", [](X, X x) { return 2 * x; }));
const CustomOp kBackwards(Squaring("backwards", [](X g, X x) { return 2 * Reverse(g, -1) * x; }));
const CustomOp kFirstOrder(Squaring("first_order",
                                    [](X g, X x) { return 2 * g * StopGradient(x); }));
const CustomOp kOneOff(Squaring("one_off", [](X g, X x) {
  return Select(Equal(x, 0.5), 2.5, 2 * x / x) * g * x;
}));

const CustomOp kWrongTangent([] {
  CustomOpSpec spec = Squaring("wrong_tangent", Right);
  spec.tangent = [](const OpNode& node, const Values& t) { return Values{t[0] * node.inputs[0]}; };
  return spec;
}());

const CustomOp kDeclaredFlat({.name = "declared_flat",
                              .decompose =
                                  [](const OpNode& node) { return Values{Square(node.inputs[0])}; },
                              .differentiable = false});

class CulpritTest : public testing::Test {
 protected:
  // Sound layers before and after the op.
  TestCase Around(const std::function<SDVariable(X)>& op) {
    const SDVariable hidden = op(kSound(Tanh(MatMul(x, w)))).Rename("suspect");
    return TestCase(graph).Feed(feeds).CheckGradientsOf(Mean(Sin(kSound(MatMul(hidden, w)) + x)));
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 3});
  SDVariable w = graph.Variable("w", NDArray::RandomNormal({3, 3}, 1));
  Feeds feeds = {{"x", NDArray::RandomNormal({2, 3}, 2)}};
};

TEST_F(CulpritTest, SoundRulesPass) { EXPECT_THAT(Around(kSound).UpToOrder(2), Validates()); }
TEST_F(CulpritTest, AGradientOfZeros) {
  EXPECT_THAT(Around(kAllZeros), HasFinding(kWrongGradient, "suspect"));
}
TEST_F(CulpritTest, ARuleThatIgnoresItsCotangent) {
  EXPECT_THAT(Around(kDeaf), HasFinding(kWrongGradient, "suspect"));
}
TEST_F(CulpritTest, AMisplacedCotangent) {
  EXPECT_THAT(Around(kBackwards), HasFinding(kWrongGradient, "suspect"));
}
TEST_F(CulpritTest, AnOpDeclaredFlat) {
  EXPECT_THAT(Around(kDeclaredFlat), HasFinding(kWrongGradient, "suspect"));
}
TEST_F(CulpritTest, AWrongTangent) {
  EXPECT_THAT(Around(kWrongTangent), HasFinding(kModesDiffer, "suspect"));
}

TEST_F(CulpritTest, AFaultOfTheSecondOrder) {
  TestCase test = Around(kFirstOrder);
  EXPECT_THAT(test, Validates());
  EXPECT_THAT(test.UpToOrder(2), HasFinding(kWrongGradient, "suspect"));
}

TEST_F(CulpritTest, AFaultInsideABranchInsideALoop) {
  const auto step = [](const Values& s, const Values&) {
    return ScanResult{Cond(
        Sum(s[0]) < 0, [&] { return s; },
        [&] { return Values{Tanh(kDeaf(s[0]).Rename("inner"))}; })};
  };
  EXPECT_THAT(Around([&](X h) { return Scan({h}, {}, step, {.length = 2}).state[0]; }),
              HasFinding(kWrongGradient, "inner"));
}

TEST_F(CulpritTest, StopGradientIsHonouredInEveryKindOfRegion) {
  const auto nested = [&](const CustomOp& op) {
    const auto layer = [&](const Values& h) {
      return Values{Tanh(op(h[0]) * StopGradient(h[0]) + StopGradient(x))};
    };
    const auto branch = [&](const Values& h) {
      return Cond(Sum(Abs(h[0])) > 0, [&] { return Recompute(h, layer); }, [&] { return h; });
    };
    const auto step = [&](const Values& state, const Values& row) {
      return ScanResult{branch({state[0] + row[0]}), layer(state)};
    };
    const auto body = [&](const Values& s) {
      return Values{s[0] + 1, Sum(Scan({s[1]}, {w}, step).outputs[0], 0)};
    };
    const SDVariable last = While(
        {Full(graph, {}, 0, DataType::kInt64), x}, [](const Values& s) { return s[0] < 2; },
        body)[1];
    return TestCase(graph).Feed(feeds).CheckGradientsOf(last);
  };
  EXPECT_THAT(nested(kSound), Validates());
  EXPECT_THAT(nested(kDeaf), HasFinding(kWrongGradient));
}

TEST_F(CulpritTest, OfTwoFaultsTheOneNearerTheLossIsFirst) {
  const ValidationReport report =
      OpValidation::Validate(Around([](X h) { return kDeaf(kBackwards(h)); }));
  EXPECT_THAT(Text(report), HasSubstr("the first node at fault is culprit_test.cc:"));
  EXPECT_THAT(report.node_label, HasSubstr("deaf \"suspect\""));
  EXPECT_THAT(report.reproducer, testing::AllOf(HasSubstr("\"deaf\""), Not(HasSubstr("matmul"))));
}

TEST_F(CulpritTest, ProjectionFindsTheOneWrongElementThatASampleMisses) {
  const NDArray values = NDArray::RandomUniform({300, 300}, 1, {1, 2});
  values.Set({123, 45}, 0.5);
  const SDVariable large = graph.Variable("large", values);
  TestCase test(graph);
  test.CheckGradientsOf(kOneOff(large).Rename("suspect")).Skip(TestCase::Stage::kRoundTrip);
  EXPECT_THAT(OpValidation::Validate(test).findings.at(0).element, testing::ElementsAre(123, 45));
  const ValidationReport report = OpValidation::Validate(test.ByProjection(2));
  EXPECT_THAT(report, HasFinding(kWrongGradient, "suspect"));
  EXPECT_EQ(report.gradients_checked, 2);
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(Relu(kSound(large) - 2)).ByProjection(),
              Validates());
}

TEST_F(CulpritTest, TheGradientOfAnActivationIsCheckedToo) {
  TestCase test = Around(kDeaf);
  EXPECT_THAT(test.WithRespectTo({graph.Get("suspect")}), Validates());
  const ValidationReport report = OpValidation::Validate(test.WithRespectTo({graph.Get("tanh")}));
  ASSERT_THAT(report, HasFinding(kWrongGradient, "suspect"));
  EXPECT_EQ(report.findings[0].variable, "tanh");
}

TEST_F(CulpritTest, AZeroGradientIsCaughtHoweverFaintTheTrueOne) {
  const auto behind_sigmoids = [&](const CustomOp& op, int depth) {
    SDVariable h = op(w).Rename(Text(op.name(), depth));
    for (int i = 0; i < depth; ++i) h = Sigmoid(h);
    return TestCase(graph).CheckGradientsOf(Mean(h));
  };
  for (const int depth : {10, 11, 12, 13}) {
    EXPECT_THAT(behind_sigmoids(kAllZeros, depth),
                HasFinding(kWrongGradient, Text("all_zeros", depth)));
    EXPECT_THAT(behind_sigmoids(kSound, depth), Validates());
  }
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(1e6 + 1e-4 * Sum(kAllZeros(w))),
              HasFinding(kWrongGradient));
}

TEST_F(CulpritTest, ANodeIsNotBlamedForAnInputThatTheFaultDoesNotPass) {
  static const CustomOp kMasked(
      {.name = "masked",
       .inputs = 2,
       .decompose = [](const OpNode& node) { return Values{node.inputs[0] * node.inputs[1]}; },
       .gradient = [](const OpNode& node,
                      const Values& g) { return Values{g[0] * node.inputs[1], {}}; }});
  const SDVariable loss =
      kMasked(kDeaf(w).Rename("suspect"), graph.Constant(NDArray::Full({3, 3}, 2)));
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(loss), HasFinding(kWrongGradient, "suspect"));
}

TEST_F(CulpritTest, NanIsTracedToItsNodeOrToItsRule) {
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(Sum(Tanh(Log(-Square(w)).Rename("suspect")))),
              HasFinding(kOutsideDomain, "suspect"));
  static const CustomOp kNanRule(
      Squaring("nan_rule", [](X g, X in) { return g * Sqrt(-1 - Square(in)); }));
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(Sin(kNanRule(w).Rename("rule"))),
              HasFinding(kWrongGradient, "rule"));
}

TEST_F(CulpritTest, AKernelThatHasOnlyFloat32IsJudgedAtItsOwnPrecision) {
  const auto narrow = [](CustomOpSpec spec) {
    spec.kernel_types = {DataType::kFloat32};
    return CustomOp(std::move(spec));
  };
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(narrow(Squaring("narrow_sound", Right))(w)),
              Validates());
  const CustomOp wrong = narrow(Squaring("narrow_wrong", [](X g, X in) { return 2.2 * g * in; }));
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(wrong(w)), HasFinding(kWrongGradient));
}

}  // namespace

}  // namespace cotangent
