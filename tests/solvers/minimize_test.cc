#include "cotangent/solvers/minimize.h"

#include "cotangent/tests/solvers/fixture.h"

namespace cotangent {
namespace {

using MinimizeTest = SolverTest;

// Its minimum lies at (a, a^2), and has the value b^3.
SDVariable Rosenbrock(V x, V a, V b) {
  return Square(a - At(x, 0)) + 100 * b * Square(At(x, 1) - Square(At(x, 0))) + b * b * b;
}

TEST_F(MinimizeTest, TheMinimiserAndTheValueDifferentiateAfterAReload) {
  for (const LinearSolver solver : {LinearSolver::kDense, LinearSolver::kIterative}) {
    SDVariable p = Fed("[1.5, 0.5]");
    const auto objective = [&](V x) { return Rosenbrock(x, At(p, 0), At(p, 1)); };
    auto result = Minimize(objective, Fed("[-1.2, 1]"),
                           {.gradient_tolerance = 1e-12, .linear_solver = solver});
    // SciPy's L-BFGS-B takes 44 evaluations.
    EXPECT_LT(Eval(result.evaluations).Item(), 70);
    SDVariable both = Concat({result.x, Stack({result.value})}, 0);
    Reload({&p, &both});
    ExpectSameDerivatives(both, Stack({At(p, 0), Square(At(p, 0)), Pow(At(p, 1), 3)}), p, 2, 1e-9);
  }
}

TEST_F(MinimizeTest, TheSecondDerivativeOfTheValueFollowsTheMinimiser) {
  const SDVariable p = Fed("[2, 0.5]");
  const auto each = [](const List& q) {
    return List{Minimize([&](V x) { return Exp(x) - q[0] * x; }, ZerosLike(q[0])).value};
  };
  ExpectSameDerivatives(Vectorize({p}, each)[0], p - p * Log(p), p, 2, 1e-7);
}

TEST_F(MinimizeTest, TheValueHasAGradientWhereTheHessianIsSingular) {
  const SDVariable p = Fed("3");
  const auto result = Minimize([&](V x) { return Square(Sum(x) - p) + p * p; }, Fed("[0, 0]"));
  EXPECT_TRUE(IsClose(Eval(Gradient(result.value, p)), "6"));
  EXPECT_REFUSED(Eval(Gradient(At(result.x, 0), p)), kOutOfRange, "singular");
}

TEST_F(MinimizeTest, TakesAListOfUnknowns) {
  const SDVariable target = Fed(Array("[[1, 2], [3, 4]]"), {"rows", 2});
  const auto objective = [&](const List& x) {
    return Sum(Square(x[0] - target)) + Square(x[1] - Mean(x[0]));
  };
  const auto result = Minimize(objective, {ZerosLike(target), Fed("0", DataType::kFloat32)});
  EXPECT_TRUE(Agree(result.x[0], target, 1e-5));
  ExpectSameDerivatives(result.x[1], Mean(target), target, 1, 1e-5);
}

TEST_F(MinimizeTest, BacksAwayFromPointsThatAreNotFinite) {
  const auto barrier = [](V x) { return 1000 * x - Log(x); };
  EXPECT_TRUE(IsClose(Eval(Minimize(barrier, Fed("0.5")).x), "0.001", {1e-9, 0}));
}

TEST_F(MinimizeTest, StopsAtTheLevelOfRounding) {
  const auto steep = [](V x) { return 1e9 * Sum(Exp(x) - 3.3 * x); };
  const SDVariable x = Minimize(steep, Fed("[0, 2]", DataType::kFloat32)).x;
  // Both are log(3.3).
  EXPECT_TRUE(IsClose(Eval(x), "[1.1939225, 1.1939225]", {1e-6, 0}));
  EXPECT_TRUE(IsClose(Eval(Minimize(steep, x).x), "[1.1939225, 1.1939225]", {1e-6, 0}));
}

// A Hessian would take 3.2 GB.
TEST_F(MinimizeTest, ManyUnknownsNeedLinearMemory) {
  const SDVariable p = Fed("2");
  const auto objective = [&](V x) { return Sum(Square(x - p)) + Square(Sum(x)) / 20000; };
  const SDVariable x = Minimize(objective, Full(graph, {20000}, 0, p.dtype()), {.history = 2}).x;
  const Session session(graph);
  EXPECT_TRUE(IsClose(session.Eval(feeds, Gradient(Mean(x), p)), "0.5"));
  EXPECT_LT(session.arena_bytes(), 20'000'000);
}

TEST_F(MinimizeTest, FailuresNameTheirCause) {
  const SDVariable guess = Fed("[-1.2, 1]");
  const SDVariable one = Fed("1");
  const auto valley = [&](V x) { return Rosenbrock(x, one, one); };
  EXPECT_REFUSED(Eval(Minimize(valley, guess, {.max_iterations = 3}).x), kOutOfRange,
                 "did not converge in 3 iterations");
  EXPECT_REFUSED(Eval(Minimize([](V x) { return Sum(Log(x)); }, guess).value), kOutOfRange,
                 "NaN or infinite at the guess");
  EXPECT_REFUSED(Eval(Minimize([](V x) { return Sum(x); }, guess).x), kOutOfRange, "without bound");
  const auto wrong_gradient = [](V x) { return StraightThrough(Square(x), -Square(x)); };
  EXPECT_REFUSED(Eval(Minimize(wrong_gradient, one).x), kOutOfRange, "stalled");

  const auto flagged =
      Minimize(valley, guess, {.max_iterations = 3, .on_failure = OnFailure::kFlag});
  EXPECT_EQ(Eval(flagged.converged).Item(), 0);
  EXPECT_EQ(Eval(flagged.iterations).Item(), 3);
  EXPECT_TRUE(Agree(flagged.value, valley(flagged.x)));
  EXPECT_TRUE(IsClose(Eval(Gradient(flagged.value, one)), "nan"));
}

TEST_F(MinimizeTest, RefusesBadArguments) {
  const SDVariable x = Fed("[1, 2]");
  const auto first = [](const List& y) { return Sum(y[0]); };
  EXPECT_REFUSED(Minimize([](V y) { return y; }, x), kShapeMismatch, "the objective must be");
  EXPECT_REFUSED(Minimize(first, List{}), kInvalidArgument, "at least one unknown");
  EXPECT_REFUSED(Minimize(first, {x, Fed("1", DataType::kFloat32)}), kTypeMismatch, "each guess");
  EXPECT_REFUSED(Minimize(first, List{x}, {.history = 0}), kInvalidArgument, "history");
}

}  // namespace
}  // namespace cotangent
