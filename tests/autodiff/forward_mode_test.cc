#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using State = std::vector<SDVariable>;
using ForwardModeTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(ForwardModeTest);

TEST_P(ForwardModeTest, PushesTangentsOfSeveralInputsToSeveralOutputs) {
  const SDVariable a = Fed("[1, 2]");
  const SDVariable b = Fed("3");
  const State pushed =
      Jvp({a * b, Sum(Square(a)), OnesLike(a)}, {a, b}, {Fed("[10, 100]"), Fed("1")});
  EXPECT_TRUE(Gives(pushed[0], "[31, 302]"));
  EXPECT_TRUE(Gives(pushed[1], "420"));
  EXPECT_TRUE(Gives(pushed[2], "[0, 0]"));
}

TEST_P(ForwardModeTest, KeepsTheConventionsOfReverseMode) {
  const SDVariable x = Fed("[-1, 0, 4]");
  const auto slope = [&](const SDVariable& y) { return Jvp({y}, {x}, {OnesLike(x)})[0]; };
  EXPECT_TRUE(Gives(slope(Select(x > 0, Sqrt(x), 0)), "[0, 0, 0.25]"));
  EXPECT_TRUE(Gives(slope(Relu(x)), "[0, 0, 1]"));
  EXPECT_TRUE(Gives(slope(Softplus(x * 0 + StopGradient(x) * 0)), "[0, 0, 0]"));
  EXPECT_TRUE(Gives(slope(x * StopGradient(x)), "[-1, 0, 4]"));
  const SDVariable tied = Fed("[4, 1, 4]");
  EXPECT_TRUE(Gives(Jvp({Max(tied)}, {tied}, {Fed("[1, 10, 100]")})[0], "50.5"));
}

TEST_P(ForwardModeTest, GoesThroughALoopWithoutAPlanForEachTripCount) {
  const SDVariable x = Fed("2");
  const SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  const SDVariable power = While(
      {ZerosLike(n), OnesLike(x)}, [&](const State& s) { return s[0] < n; },
      [&](const State& s) { return State{s[0] + 1, s[1] * x}; })[1];
  const SDVariable slope = Jvp({power}, {x}, {OnesLike(x)})[0];
  const Session session(graph, options());
  const auto at = [&](int64_t trips) {
    return session.Eval({{x.name(), Array("2")}, {"n", NDArray::Scalar(trips)}}, slope).Item();
  };
  EXPECT_EQ(at(3), 12);
  const int64_t plans = session.plans_compiled();
  EXPECT_EQ(at(5), 80);
  EXPECT_EQ(at(0), 0);
  EXPECT_EQ(session.plans_compiled(), plans);
}

TEST_P(ForwardModeTest, NestsWithItselfAndWithReverseMode) {
  const SDVariable x = Fed("2");
  const auto forward = [&](const SDVariable& y) { return Jvp({y}, {x}, {OnesLike(x)})[0]; };
  const SDVariable y = Pow(x, 4);
  EXPECT_TRUE(Gives(forward(forward(y)), "48"));
  EXPECT_TRUE(Gives(Gradient(forward(y), x), "48"));
  EXPECT_TRUE(Gives(forward(Gradient(forward(y), x)), "48"));
}

TEST_P(ForwardModeTest, AHessianVectorProductSpansSeveralVariables) {
  const SDVariable a = Fed("2");
  const SDVariable b = Fed("3");
  // The Hessian of a^2 b is [[2b, 2a], [2a, 0]].
  const State product = HessianVectorProduct(Square(a) * b, {a, b}, {Fed("1"), Fed("10")});
  EXPECT_TRUE(Gives(product[0], "46"));
  EXPECT_TRUE(Gives(product[1], "4"));
  EXPECT_TRUE(Gives(Gradient(product[0], a), "20"));
}

TEST_P(ForwardModeTest, RefusesTangentsThatDoNotFitAndLeavesTheGraphAsItWas) {
  const SDVariable x = graph.Variable("w", Array("[1, 2]"));
  const SDVariable y = Square(x);
  const SDVariable three = graph.Constant(Array("[1, 2, 3]"));
  const size_t count = graph.Variables().size();
  EXPECT_REFUSED(Jvp({y}, {x}, {three}), kShapeMismatch, "the tangents");
  EXPECT_REFUSED(Jvp({y}, {x}, {}), kInvalidArgument, "the tangents");
  EXPECT_EQ(graph.Variables().size(), count);
}

TEST_P(ForwardModeTest, SeedsOfAnotherSizeAreRefusedWhenTheGraphRuns) {
  const SDVariable x = Fed("[1, 2, 3]");
  const SDVariable one = Fed("[1]");
  EXPECT_REFUSED(Eval(Jvp({Sum(x)}, {x}, {one})[0]), kShapeMismatch, "must have the shape [3]");
  EXPECT_REFUSED(Eval(Vjp({Square(x)}, {one}, {x})[0]), kShapeMismatch, "must have the shape [3]");
}

TEST_P(ForwardModeTest, ALoopsGradientDoesNotStallIn16Bits) {
  const SDVariable w = Fed("1", DataType::kBFloat16);
  const auto step = [&](const State&, const State& row) {
    return ScanResult{.outputs = {row[0] * w}};
  };
  EXPECT_TRUE(Gives(Gradient(Scan({}, {Fed(NDArray::Ones({4096}, w.dtype()))}, step).outputs[0], w),
                    "4096"));
}

}  // namespace

}  // namespace cotangent
