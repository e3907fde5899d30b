#include "cotangent/solvers/roots.h"

#include "cotangent/tests/solvers/fixture.h"

namespace cotangent {
namespace {

using RootsTest = SolverTest;

SDVariable SquareRoot(V p) {
  return FindRoot([&](V x) { return x * x - p; }, OnesLike(p)).x;
}

TEST_F(RootsTest, AScalarRootHasDerivativesOfThirdOrder) {
  const SDVariable p = Fed("2");
  ExpectSameDerivatives(SquareRoot(p), Sqrt(p), p, 3);
}

TEST_F(RootsTest, ACoupledSystemDifferentiatesAfterAReload) {
  SDVariable p = Fed("[3, 4]");
  const auto miss = [&](V x) { return At(x, 0) * Stack({Cos(At(x, 1)), Sin(At(x, 1))}) - p; };
  SDVariable polar = FindRoot(miss, Fed("[1, 0]")).x;
  Reload({&p, &polar});
  ExpectSameDerivatives(polar, Stack({Sqrt(Sum(p * p)), Atan2(At(p, 1), At(p, 0))}), p, 2);
}

TEST_F(RootsTest, DerivativesIgnoreTheGuessAndTheIterations) {
  const SDVariable p = Fed("4");
  const SDVariable guess = Fed("2");
  const RootResult root = FindRoot([&](V x) { return x * x - p; }, guess);
  EXPECT_EQ(Eval(root.iterations).Item(), 1);
  EXPECT_TRUE(IsClose(Eval(Stack(Gradients(root.x, {p, guess}))), "[0.25, 0]"));
}

TEST_F(RootsTest, RecoversWherePlainNewtonFails) {
  EXPECT_TRUE(IsClose(Eval(FindRoot([](V x) { return Atan(x - 1); }, Fed("30")).x), "1"));
  EXPECT_TRUE(IsClose(Eval(FindRoot([](V x) { return Log(x); }, Fed("50")).x), "1"));
  const auto singular_at_guess = [](V x) { return Stack({At(x, 0) - 2, At(x, 0) * At(x, 1) - 6}); };
  EXPECT_TRUE(IsClose(Eval(FindRoot(singular_at_guess, Fed("[0, 0]")).x), "[2, 3]"));
}

TEST_F(RootsTest, FindsRootsOfAnyScale) {
  const SDVariable p = Fed("[1e-8, 1, 1e12]", DataType::kFloat32);
  const SDVariable x =
      FindRoot([&](V y) { return y * y - p; }, OnesLike(p), {.elementwise = true}).x;
  EXPECT_TRUE(IsClose(Eval(x), "[1e-4, 1, 1e6]", {1e-6, 0}));
  // A short step is not taken for convergence if it comes from a steep slope.
  EXPECT_TRUE(IsClose(Eval(FindRoot([](V y) { return Log(y); }, Fed("1e-20")).x), "1"));
}

TEST_F(RootsTest, ElementwiseRootsTakeASymbolicShape) {
  const SDVariable p = Fed(Array("[[1, 8], [27, 0.5]]", DataType::kFloat64), {"rows", 2});
  const RootResult root =
      FindRoot([&](V x) { return x * x * x - p; }, OnesLike(p), {.elementwise = true});
  EXPECT_EQ(root.converged.shape(), p.shape());
  ExpectSameDerivatives(root.x, Pow(p, 1.0 / 3), p, 2);
}

TEST_F(RootsTest, NoticesThatAFunctionIsNotElementwise) {
  const SDVariable p = Fed("[1, 2, 3]");
  const auto coupled = [&](V x) { return x + 0.1 * Mean(x) - p; };
  EXPECT_REFUSED(Eval(FindRoot(coupled, p, {.elementwise = true}).x), kOutOfRange,
                 "said to be elementwise");
}

TEST_F(RootsTest, WorksInsideControlFlow) {
  const SDVariable p = Fed("[2, 3]");
  const auto program = [&](SDVariable (*root)(V)) {
    const auto step = [&](const List& state, const List& element) {
      return ScanResult{{root(state[0] + element[0])}, {}};
    };
    const SDVariable scanned = Scan({Sum(p)}, {p}, step).state[0];
    const SDVariable looped = While(
        {scanned}, [](const List& x) { return x[0] > 1.3; },
        [&](const List& x) { return List{root(x[0])}; })[0];
    const SDVariable chosen =
        Cond(looped > 0, [&] { return List{root(looped)}; }, [&] { return List{looped}; })[0];
    return Vectorize({p}, [&](const List& x) { return List{root(x[0] * chosen)}; })[0];
  };
  ExpectSameDerivatives(program(SquareRoot), program([](V x) { return Sqrt(x); }), p, 2);
}

TEST_F(RootsTest, FailuresNameTheirCause) {
  const SDVariable guess = Fed("3");
  EXPECT_REFUSED(Eval(FindRoot([](V x) { return Square(x - 1) + 1; }, guess).x), kOutOfRange,
                 "FindRoot stalled");
  EXPECT_REFUSED(Eval(FindRoot([](V x) { return Log(-x); }, guess).x), kOutOfRange,
                 "NaN or infinite at the guess");
  EXPECT_REFUSED(Eval(FindRoot([](V x) { return Exp(x); }, guess, {.max_iterations = 7}).x),
                 kOutOfRange, "did not converge in 7 iterations");
  EXPECT_REFUSED(Eval(FixedPoint([](V x) { return x * x; }, guess).x), kOutOfRange,
                 "no contraction");
  EXPECT_REFUSED(Eval(FixedPoint([](V x) { return -x; }, guess, {.max_iterations = 9}).x),
                 kOutOfRange, "did not converge in 9 iterations");
  const SDVariable zero = Fed("0");
  EXPECT_REFUSED(Eval(Gradient(FindRoot([&](V x) { return x * x - zero; }, zero).x, zero)),
                 kOutOfRange, "singular");
}

TEST_F(RootsTest, AFlaggedFailureHasNanDerivativesUnlessItIsMasked) {
  const SDVariable p = Fed("[4, -1]");
  const List roots = Vectorize({p}, [](const List& each) {
    const RootResult root = FindRoot([&](V x) { return x * x - each[0]; }, OnesLike(each[0]),
                                     {.on_failure = OnFailure::kFlag});
    return List{root.x, root.converged};
  });
  EXPECT_EQ(Eval(roots[1]).ToVector<bool>(), std::vector({true, false}));
  EXPECT_TRUE(IsClose(Eval(Gradient(roots[0], p)), "[0.25, nan]"));
  EXPECT_TRUE(IsClose(Eval(Gradient(Select(roots[1], roots[0], 0), p)), "[0.25, 0]"));
}

TEST_F(RootsTest, AFixedPointHasTheSameDerivativesByEitherLinearSolver) {
  const SDVariable a = Fed("[[0.2, 0.5, 0], [-0.4, 0.1, 0.3], [0, 0.6, -0.2]]");
  const SDVariable p = Fed("[1, 0.5, -1]");
  const SDVariable identity = Eye(graph, 3, {.dtype = DataType::kFloat64});
  const auto map = [&](V x) { return Exp(p * MatMul(a, Log(x)) + p); };
  const SDVariable exact = Exp(Solve(identity - ExpandDims(p, {1}) * a, p));
  for (const LinearSolver solver : {LinearSolver::kDense, LinearSolver::kIterative}) {
    const FixedPointOptions settings = {.relative_tolerance = 1e-14, .linear_solver = solver};
    ExpectSameDerivatives(FixedPoint(map, OnesLike(p), settings).x, exact, p, 2);
  }
}

TEST_F(RootsTest, ASlowContractionIsNotStoppedEarly) {
  const auto map = [](V x) { return 0.99 * x + 0.01; };
  EXPECT_TRUE(
      IsClose(Eval(FixedPoint(map, Fed("0"), {.relative_tolerance = 1e-3}).x), "1", {1e-3, 0}));
}

// The matrix is a scaled shift, which takes GMRES several restarts.
TEST_F(RootsTest, ALargeContractionDifferentiatesWithoutAMatrix) {
  const SDVariable rate = Fed("0.7", DataType::kFloat32);
  const SDVariable source = Cos(Square(Arange(graph, 300, DataType::kFloat32))) + 1;
  const auto map = [&](V x) {
    return rate * Concat({Slice(x, 0, {.start = 1}), Slice(x, 0, {.stop = 1})}, 0) + source;
  };
  ExpectSameDerivatives(Sum(FixedPoint(map, source).x), Sum(source) / (1 - rate), rate, 1, 1e-4);
}

TEST_F(RootsTest, ATrainerFitsWeightsThatTheCallbackMade) {
  int calls = 0;
  const auto equation = [&](V x) {
    ++calls;
    return x * x - graph.Variable("w", Array("4", DataType::kFloat64));
  };
  const SDVariable root = FindRoot(equation, Fed("1")).x;
  Trainer(graph, Square(root - 3), Sgd{.learning_rate = 1}).Step(feeds);
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(IsClose(graph.Get("w").value(), "4.5"));
}

TEST_F(RootsTest, RefusesBadArguments) {
  const auto same = [](V x) { return x; };
  const SDVariable x = Fed("[1, 2]");
  EXPECT_REFUSED(FindRoot(same, Fed("1", DataType::kInt32)), kTypeMismatch, "float32 or float64");
  EXPECT_REFUSED(FindRoot([](V y) { return Sum(y); }, x), kShapeMismatch, "must be float64[2]");
  EXPECT_REFUSED(FindRoot(same, x, {.max_iterations = 0}), kInvalidArgument, "max_iterations");
  EXPECT_REFUSED(FixedPoint(same, x, {.relative_tolerance = -1}), kInvalidArgument,
                 "FixedPoint: relative_tolerance");
}

}  // namespace
}  // namespace cotangent
