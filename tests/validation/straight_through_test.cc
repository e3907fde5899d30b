// The checker on graphs whose gradients pass straight through rounding.

#include <gmock/gmock.h>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using State = std::vector<SDVariable>;

const CustomOp kOffSine({
    .name = "off_sine",
    .decompose = [](const OpNode& op) { return State{Sin(op.inputs[0])}; },
    .gradient = [](const OpNode& op,
                   const State& g) { return State{g[0] * Cos(op.inputs[0]) * 1.01}; },
});

class StraightThroughTest : public testing::Test {
 protected:
  SDVariable Rounded(const SDVariable& y) const { return FakeQuantize(y, scale, zero); }

  ValidationReport Check(const SDVariable& y) const {
    return OpValidation::Validate(TestCase(graph).CheckGradientsOf(y).UpToOrder(2));
  }

  // The same rounded step within a scan, a branch in a while loop, and a recomputation.
  State Nested(const std::function<SDVariable(const SDVariable&)>& f) {
    const auto step = [&](const State& s) { return State{f(Rounded(s[0] * x))}; };
    const auto scanned = [&](const State& s, const State&) { return ScanResult{step(s), {}}; };
    const auto branch = [&](const State& s) {
      return State{
          Cond(s[1] < 1, [&] { return step(s); }, [&] { return State{s[0] * x}; })[0], s[1] + 1};
    };
    const SDVariable count = graph.Constant(NDArray::Scalar(int64_t{0}));
    return {Scan({x}, {graph.Constant(Array("[0, 0]"))}, scanned).state[0],
            While(
                {x, count}, [](const State& s) { return s[1] < 2; }, branch)[0],
            Recompute({x}, step)[0]};
  }

  Graph graph;
  // The last element is clamped.
  SDVariable x = graph.Variable("x", Array("[0.3, -1.1, 0.9, -7]"));
  SDVariable scale = graph.Variable("scale", Array("0.25"));
  SDVariable zero = graph.Constant(Array("10", DataType::kUInt8));
};

TEST_F(StraightThroughTest, ARightGraphPassesAndTheReportNamesTheConvention) {
  const ValidationReport report = Check(Sin(Rounded(Sin(Rounded(x)) * x)));
  EXPECT_TRUE(report.ok()) << report;
  EXPECT_THAT(report.straight_through_ops, ElementsAre("quantize"));
  EXPECT_THAT(Text(report), HasSubstr("a convention and not a derivative"));
  EXPECT_THAT(Text(report), Not(HasSubstr("StopGradient")));
  EXPECT_THAT(Check(Sin(x)).straight_through_ops, IsEmpty());
}

TEST_F(StraightThroughTest, AWrongRuleOnEitherSideIsStillCaught) {
  for (const SDVariable& y : {Rounded(kOffSine(x)), kOffSine(Rounded(x))}) {
    const ValidationReport report = Check(y);
    EXPECT_FALSE(report.ok());
    EXPECT_THAT(report.node_label, HasSubstr("off_sine"));
  }
}

TEST_F(StraightThroughTest, ItHoldsWithinBodies) {
  for (const SDVariable& y : Nested([](const SDVariable& h) { return Sin(h); })) {
    const ValidationReport report = Check(y);
    EXPECT_TRUE(report.ok()) << report;
    EXPECT_THAT(report.straight_through_ops, ElementsAre("quantize"));
  }
  for (const SDVariable& y : Nested([](const SDVariable& h) { return kOffSine(h); }))
    EXPECT_FALSE(Check(y).ok());
}

TEST_F(StraightThroughTest, CodesThatAreUsedAsIntegersStayAsTheyAre) {
  const ValidationReport report = Check(Sin(x) * Cast(Quantize(x, scale, zero) + 1, x.dtype()));
  EXPECT_TRUE(report.ok()) << report;
  EXPECT_THAT(report.findings, IsEmpty());
}

}  // namespace
}  // namespace cotangent
