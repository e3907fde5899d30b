#include "cotangent/solvers/ode.h"

#include "cotangent/tests/solvers/fixture.h"

namespace cotangent {
namespace {

using OdeTest = SolverTest;

SDVariable VanDerPol(V /*t*/, V y) {
  return Stack({At(y, 1), (1 - Square(At(y, 0))) * At(y, 1) - At(y, 0)});
}

// From solve_ivp(van_der_pol, [0, 10], [2, 0]), with its default tolerances.
TEST_F(OdeTest, TakesTheStepsOfScipy) {
  const OdeResult result = SolveOde(
      VanDerPol, Fed("[2, 0]"), Fed("[0, 10]"),
      {.relative_tolerance = 1e-3, .absolute_tolerance = 1e-6, .control_derivatives = false});
  EXPECT_TRUE(IsClose(Eval(At(result.y, 1)), "[-2.00683483248, -0.05069783897]", {1e-9, 1e-9}));
  EXPECT_EQ(Eval(result.steps).Item(), 28);
  EXPECT_EQ(Eval(result.rejected_steps).Item(), 8);
}

TEST_F(OdeTest, DifferentiatesByTheStateTheParametersAndTheTimesAfterAReload) {
  SDVariable p = Fed("[0.7, 1.5, 0.2, 0.6, 1]");
  const auto slope = [rate = At(p, 0)](V t, V y) { return -2 * rate * t * y * y; };
  SDVariable y = SolveOde(slope, At(p, 1), Slice(p, 0, {.start = 2})).y;
  Reload({&p, &y});
  const SDVariable elapsed = Square(Slice(p, 0, {.start = 2})) - Square(At(p, 2));
  const SDVariable exact = 1 / (1 / At(p, 1) + At(p, 0) * elapsed);
  ExpectSameDerivatives(y, exact, p, 1, 1e-6);
  ExpectSameDerivatives(y, exact, p, 2, 1e-4);
}

TEST_F(OdeTest, TakesFallingRepeatedAndSingleTimes) {
  const SDVariable start = Fed("[[1, 2]]", DataType::kFloat32);
  const SDVariable times = Fed(Array("[1, 1, 0.5, 0.5, -1]"), {"times"});
  const SDVariable y = SolveOde([](V, V x) { return -x; }, start, times).y;
  const SDVariable exact = start * Exp(Reshape(At(times, 0) - times, {-1, 1, 1}));
  EXPECT_TRUE(Agree(y, exact, 1e-5));
  feeds[times.name()] = Array("[3]");
  EXPECT_TRUE(Agree(y, exact, 0));
}

TEST_F(OdeTest, DerivativesAreAccurateAtAnEquilibrium) {
  const SDVariable rest = Fed("[0, 0]");
  const SDVariable times = Fed("[0, 5]");
  const SDVariable end = At(times, 1);
  const auto pendulum = [](V, V y) { return Stack({At(y, 1), -Sin(At(y, 0))}); };
  EXPECT_TRUE(Agree(Gradient(Get(SolveOde(pendulum, rest, times).y, {1, 0}), rest),
                    Stack({Cos(end), Sin(end)}), 1e-7));

  const SDVariable force = Fed("0");
  const SDVariable y = SolveOde([&](V t, V) { return force * Cos(3 * t); }, Fed("0"), times).y;
  EXPECT_TRUE(Agree(Gradient(At(y, 1), force), Sin(3 * end) / 3, 1e-7));
}

TEST_F(OdeTest, ARejectedStepThatOverflowsLeavesGradientsAlone) {
  const SDVariable a = Fed("[[2]]");
  const auto slope = [&](V, V y) { return -MatMul(a, y * y * y); };
  const OdeResult result = SolveOde(slope, Fed("[10]"), Fed("[0, 100]"), {.first_step = 100});
  EXPECT_GT(Eval(result.rejected_steps).Item(), 0);
  ExpectSameDerivatives(At(result.y, 1), Rsqrt(0.01 + 200 * At(a, 0)), a, 1, 1e-8);
}

TEST_F(OdeTest, WorksInsideVectorizeAndScan) {
  const SDVariable rates = Fed("[0.1, 2]");
  const SDVariable times = Fed("[0, 1]");
  const auto decayed = [&](V y, V rate) {
    return At(SolveOde([&](V, V x) { return -rate * x; }, y, times).y, 1);
  };
  const SDVariable one = Fed("1");
  const auto each = [&](const List& rate) { return List{decayed(one, rate[0])}; };
  ExpectSameDerivatives(Vectorize({rates}, each)[0], Exp(-rates), rates, 1, 1e-7);
  const auto step = [&](const List& y, const List& rate) {
    return ScanResult{{decayed(y[0], rate[0])}, {}};
  };
  ExpectSameDerivatives(Scan({one}, {rates}, step).state[0], Exp(-Sum(rates)), rates, 1, 1e-7);
}

TEST_F(OdeTest, MaxStepFindsAPulse) {
  const auto pulse = [](V t, V) { return Exp(-Square(10 * (t - 7))); };
  const OdeResult result = SolveOde(pulse, Fed("0"), Fed("[0, 10]"), {.max_step = 0.25});
  EXPECT_TRUE(IsClose(Eval(result.y), "[0, 0.1772453851]", {1e-7, 0}));  // sqrt(pi) / 10.
}

TEST_F(OdeTest, FailuresNameTheirCause) {
  const SDVariable one = Fed("1", DataType::kFloat32);
  const SDVariable times = Fed("[0, 0.5, 2]", DataType::kFloat32);
  const auto blows_up = [](V, V y) { return y * y; };
  EXPECT_REFUSED(Eval(SolveOde(blows_up, one, times).y), kOutOfRange, "spacing of floats");
  EXPECT_REFUSED(Eval(SolveOde(blows_up, one, times, {.max_steps = 3}).y), kOutOfRange,
                 "in 3 steps");
  EXPECT_REFUSED(Eval(SolveOde([](V t, V) { return Sqrt(1 - t); }, one, times).y), kOutOfRange,
                 "NaN or infinite");
  EXPECT_REFUSED(Eval(SolveOde(blows_up, one, Fed("[0, 0.2, 0.1]", DataType::kFloat32)).y),
                 kOutOfRange, "rise or fall");

  const OdeResult flagged = SolveOde(blows_up, one, times, {.on_failure = OnFailure::kFlag});
  EXPECT_EQ(Eval(flagged.converged).Item(), 0);
  EXPECT_TRUE(IsClose(Eval(flagged.y), "[1, 2, nan]"));
}

TEST_F(OdeTest, RefusesBadArguments) {
  const auto same = [](V, V y) { return y; };
  const SDVariable y = Fed("[1, 2]");
  EXPECT_REFUSED(SolveOde(same, y, Fed("1")), kShapeMismatch, "must be a vector");
  EXPECT_REFUSED(SolveOde(same, y, Fed("[0, 1]", DataType::kFloat32)), kTypeMismatch, "the times");
  EXPECT_REFUSED(SolveOde([](V t, V) { return t; }, y, y), kShapeMismatch, "the slope");
  EXPECT_REFUSED(SolveOde(same, y, y, {.relative_tolerance = 1e-20}), kInvalidArgument, "resolves");
  EXPECT_REFUSED(SolveOde(same, y, y, {.max_step = 0}), kInvalidArgument, "max_step");
}

}  // namespace
}  // namespace cotangent
