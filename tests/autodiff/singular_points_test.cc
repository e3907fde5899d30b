// Derivatives where a slope is infinite or has a kink: each is right or NaN, and never another
// number.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using SingularPointTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(SingularPointTest);

using V = const SDVariable&;
using State = std::vector<SDVariable>;

struct Function {
  const char* name;
  SDVariable (*of)(V x);
  std::vector<double> derivatives;  // At x = [0], from the first on.
};

// Bit i of `modes` says whether derivative i + 1 is taken in forward mode.
SDVariable Derivative(SDVariable y, V x, int order, int modes) {
  for (int i = 0; i < order; ++i)
    y = modes >> i & 1 ? Jvp({y}, {x}, {OnesLike(x)})[0] : Gradient(y, x);
  return y;
}

class EveryModeTest : public DeviceTest {
 protected:
  void ExpectDerivatives(const std::vector<Function>& functions, bool may_be_nan) {
    for (const Function& f : functions) {
      for (int order = 1; order <= std::ssize(f.derivatives); ++order) {
        for (int modes = 0; modes < 1 << order; ++modes) {
          Graph own;
          const SDVariable x = own.Placeholder("x", DataType::kFloat64, {1});
          const double found = Session(own, options())
                                   .Eval({{"x", Array("[0]", DataType::kFloat64)}},
                                         Derivative(f.of(x), x, order, modes))
                                   .Item();
          const double right = f.derivatives[order - 1];
          EXPECT_TRUE(found == right || std::abs(found - right) < 1e-12 ||
                      (may_be_nan && std::isnan(found)))
              << f.name << ", order " << order << ", modes " << modes << ": " << found << ", not "
              << right;
        }
      }
    }
  }
};
// Hundreds of graphs, whose kernels would take a GPU too long to compile.
INSTANTIATE_TEST_SUITE_P(OnTheHost, EveryModeTest,
                         testing::Values(Device::kReference, Device::kCpu), NameOfDevice);

SDVariable Twice(V x, SDVariable (*step)(V)) {
  return Scan({x}, {}, [&](const State& s, const State&) { return ScanResult{{step(s[0])}}; },
              {.length = 2})
      .state[0];
}

SDVariable InBranch(V x, SDVariable (*body)(V)) {
  return Cond(Sum(x) >= 0, [&] { return State{body(x)}; }, [&] { return State{x}; })[0];
}

SDVariable Root(V x) { return Sqrt(x); }
SDVariable Cosine(V x) { return Cos(x); }

TEST_P(EveryModeTest, AZeroFromArithmeticDoesNotCancelAnInfiniteSlope) {
  const double inf = INFINITY;
  ExpectDerivatives(
      {{"cos sqrt", [](V x) { return Cos(Sqrt(x)); }, {-0.5, 1.0 / 12}},
       {"square sqrt", [](V x) { return Square(Sqrt(x)); }, {1, 0}},
       {"sqrt sqrt", [](V x) { return Sqrt(x) * Sqrt(x); }, {1, 0}},
       {"cube of cube root", [](V x) { return Cube(Pow(x, 1.0 / 3)); }, {1, 0}},
       {"root of cube", [](V x) { return Pow(Cube(x), 1.0 / 3); }, {1, 0}},
       {"x^1.2 x^1.8", [](V x) { return Pow(x, 1.2) * Pow(x, 1.8); }, {0, 0, 6}},
       {"cos x^1.5", [](V x) { return Cos(Pow(x, 1.5)); }, {0, 0, -3}},
       {"x sqrt", [](V x) { return x * Sqrt(x); }, {0, inf}},
       {"exp log", [](V x) { return Exp(Log(x)); }, {1, 0}},
       {"exp log1p", [](V x) { return Exp(Log1p(x - 1)); }, {1}},
       {"1 / (1 / x)", [](V x) { return Reciprocal(Reciprocal(x)); }, {1, 0}},
       {"1 / rsqrt^2", [](V x) { return 1 / Square(Rsqrt(x)); }, {1}},
       {"cos acos", [](V x) { return Cos(Acos(1 - x)); }, {-1, 0}},
       {"acos^2", [](V x) { return Square(Acos(1 - x)); }, {2}},
       {"cosh acosh", [](V x) { return Cosh(Acosh(1 + x)); }, {1, 0}},
       {"acos cos", [](V x) { return Square(Acos(Cos(x))); }, {0, 2}},
       {"softmax log",
        [](V x) { return Slice(Softmax(Log(Concat({x, x + 1}, 0))), 0, {0, 1}); },
        {1}},
       {"mse of a root", [](V x) { return MeanSquaredError(Sqrt(x), ZerosLike(x)); }, {1}},
       {"product of a root", [](V x) { return MatMul(Sqrt(x), Sqrt(x)); }, {1}},
       {"root in a loop", [](V x) { return Pow(Twice(x, Root), 4); }, {1}},
       {"loop after a root", [](V x) { return Twice(Sqrt(x), Cosine); }, {std::sin(1) / 2}},
       {"root in a branch", [](V x) { return Cos(InBranch(x, Root)); }, {-0.5}},
       {"branch after a root", [](V x) { return InBranch(Sqrt(x), Cosine); }, {-0.5}}},
      /*may_be_nan=*/true);
}

TEST_P(EveryModeTest, KinksThatCancelGiveNoWrongDerivative) {
  ExpectDerivatives(
      {{"cos abs", [](V x) { return Cos(Abs(x)); }, {0, -1, 0}},
       {"cos norm", [](V x) { return Cos(Norm(x)); }, {0, -1, 0}},
       {"cos 3-norm", [](V x) { return Cos(Norm(x, {}, {.p = 3})); }, {0, -1}},
       {"cos rms", [](V x) { return Cos(Sqrt(Mean(x * x))); }, {0, -1, 0}},
       {"cos norm sqrt", [](V x) { return Cos(Norm(Sqrt(x))); }, {-0.5}},
       {"cos abs sqrt", [](V x) { return Cos(Abs(Sqrt(x))); }, {-0.5}},
       {"abs square", [](V x) { return Abs(x * x); }, {0, 2, 0}},
       {"abs (cos - 1)", [](V x) { return Abs(Cos(x) - 1); }, {0, 1}},
       {"norm square", [](V x) { return Norm(x * x); }, {0, 2}},
       {"sqrt x^4", [](V x) { return Sqrt(Pow(x, 4)); }, {0, 2}},
       {"two norms", [](V x) { return Norm(x) * Norm(2 * x); }, {0, 4}},
       {"manhattan^2", [](V x) { return Square(ManhattanDistance(x, ZerosLike(x))); }, {0, 2}},
       {"exp abs - abs", [](V x) { return Exp(Abs(x)) - Abs(x); }, {0, 1}},
       {"softplus", [](V x) { return Maximum(x, 0) + Log1p(Exp(-Abs(x))); }, {0.5, 0.25}}},
      /*may_be_nan=*/true);
}

TEST_P(EveryModeTest, SquaresOfNormsAreExact) {
  ExpectDerivatives({{"square abs", [](V x) { return Square(Abs(x)); }, {0, 2, 0}},
                     {"abs abs", [](V x) { return Abs(x) * Abs(x); }, {0, 2, 0}},
                     {"abs^4", [](V x) { return Pow(Abs(x), 4); }, {0, 0, 0, 24}},
                     {"norm^2", [](V x) { return Pow(Norm(x), 2); }, {0, 2, 0}},
                     {"half norm norm", [](V x) { return 0.5 * Norm(x) * Norm(x); }, {0, 1}},
                     {"gaussian", [](V x) { return Exp(-Square(Norm(x) / 2)); }, {0, -0.5, 0}},
                     {"rms^2", [](V x) { return Square(Sqrt(Mean(x * x))); }, {0, 2}},
                     {"rational tanh", [](V x) { return RationalTanh(x); }, {1.7159 * 2 / 3, 0}},
                     {"huber", [](V x) { return HuberLoss(x, ZerosLike(x)); }, {0, 1, 0}}},
                    /*may_be_nan=*/false);
}

TEST_P(EveryModeTest, AZeroFromABranchOrAMaskIsExact) {
  ExpectDerivatives(
      {{"select", [](V x) { return Select(x > 0, Sqrt(x), 0); }, {0, 0, 0}},
       {"select, then more",
        [](V x) { return Exp(x + Select(x > 0, Cos(Sqrt(x)), 0)); },
        {1, 1, 1}},
       {"x log x", [](V x) { return Select(x > 0, x * Log(x), 0); }, {0, 0, 0}},
       {"relu before", [](V x) { return Sqrt(Relu(x - 1)); }, {0, 0, 0}},
       {"maximum before", [](V x) { return Sqrt(Maximum(x - 1, 0)); }, {0, 0}},
       {"relu after", [](V x) { return Exp(x + Relu(Sqrt(x) - 1)); }, {1, 1}},
       {"mask after", [](V x) { return Exp(x + Cast(x > 0, x.dtype()) * Sqrt(x)); }, {1, 1}},
       {"mask before", [](V x) { return Exp(x + Sqrt(Cast(x > 0, x.dtype()) * x)); }, {1, 1}},
       {"index",
        [](V x) { return Exp(Slice(Sqrt(Concat({x, Square(x + 1)}, 0)), 0, {1}) - 1); },
        {1, 1}},
       {"max", [](V x) { return Exp(Max(Sqrt(Concat({x, Square(x + 1)}, 0))) - 1); }, {1, 1}}},
      /*may_be_nan=*/false);
}

TEST_P(SingularPointTest, HessiansOfSquaredNormsAndDistances) {
  const SDVariable x = Fed("[0, 0]");
  const SDVariable norm = Norm(x);
  for (const SDVariable& y :
       {Square(norm), norm * norm, Pow(norm, 2), Square(Abs(x)),
        Square(EuclideanDistance(x, Fed("[0, 0]"))), Square(Sqrt(Sum(x * x)))}) {
    EXPECT_TRUE(Gives(Hessian(y, x), "[[2, 0], [0, 2]]")) << y.name();
  }
  const SDVariable equal = Fed("[7, 7]");
  EXPECT_TRUE(Gives(Hessian(Square(StandardDeviation(equal, {}, {.correction = 1})), equal),
                    "[[1, -1], [-1, 1]]"));
}

TEST_P(SingularPointTest, AnExactFormDoesNotSkipAVariable) {
  const SDVariable x = Fed("[3, 4]");
  const SDVariable width = Fed("2");
  const SDVariable norm = Norm(x);
  const State slopes = Gradients(Square(norm / width), {x, norm, width});
  EXPECT_TRUE(Gives(slopes[0], "[1.5, 2]"));
  EXPECT_TRUE(Gives(slopes[1], "2.5"));
  EXPECT_TRUE(Gives(slopes[2], "-6.25"));
  EXPECT_TRUE(Gives(Gradient(Square(norm / width), width), "-6.25"));
}

TEST_P(SingularPointTest, AStraightKinkHasNoCurvature) {
  const SDVariable x = Fed("[0, 1]");
  EXPECT_TRUE(Gives(Hessian(Sum(Abs(x)) + Sum(Square(x)), x), "[[2, 0], [0, 2]]"));
}

TEST_P(SingularPointTest, BasisVectorsKeepTheirZeros) {
  const SDVariable x = Fed("[0, 4]");
  for (const auto mode : {JacobianOptions::Mode::kForward, JacobianOptions::Mode::kReverse}) {
    EXPECT_TRUE(Gives(Jacobian(Sqrt(x), x, {mode}), "[[inf, 0], [0, 0.25]]"));
    EXPECT_TRUE(Gives(Jacobian(Square(Sqrt(x) + 1), x, {mode}), "[[inf, 0], [0, 1.5]]"));
  }
}

TEST_P(SingularPointTest, ZerosPassThroughIndicesPoolsRowsAndBranches) {
  const SDVariable x = Fed("[0, 4]");
  const SDVariable root = Sqrt(x);
  const SDVariable rows = Reshape(root, {2, 1});
  const SDVariable taken =
      Cond(Sum(x) < 0, [&] { return State{Sum(root)}; }, [&] { return State{At(root, 1)}; })[0];
  for (const SDVariable& y :
       {Gather(root, Ints("[1]")), MaxPool(Reshape(root, {1, 1, 2}), {2}),
        At(MatMul(rows, Fed("[[1]]")), 1), Sum(root * Fed("[0, 1]")), taken,
        Recompute({root}, [](const State& in) { return State{At(in[0], 1)}; })[0]}) {
    EXPECT_TRUE(Gives(Gradient(Square(y), x), "[0, 1]")) << y.name();
  }
}

TEST_P(SingularPointTest, AZeroSurvivesAVeryLongChain) {
  const SDVariable x = Fed("[0, 1]");
  SDVariable y = Sqrt(x);
  for (int i = 0; i < 1000; ++i) y = -y * 1;
  EXPECT_TRUE(Gives(Gradient(Square(At(y, 1)), x), "[0, 1]"));
}

TEST_P(SingularPointTest, ALabelIsHeldFixedForTheSlopeByTheProbability) {
  const SDVariable p = Fed("[0, 1]");
  const SDVariable labels = Fed("[0, 1]");
  const SDVariable loss = LogLoss(p, labels, {.reduction = Reduction::kSum, .epsilon = 0});
  EXPECT_TRUE(Gives(Gradients(loss, {p, labels})[0], "[1, -1]"));
}

TEST_P(SingularPointTest, NormsOfAnExactRowHaveTheGradientZero) {
  const SDVariable x = Fed("[[1, 2], [4, 6]]");
  const SDVariable target = Fed("[[1, 2], [1, 2]]");
  for (const SDVariable& loss : {Norm(x - target, 1), EuclideanDistance(x, target, 1)}) {
    EXPECT_TRUE(Gives(Gradient(loss, x), "[[0, 0], [0.6, 0.8]]")) << loss.name();
    EXPECT_TRUE(Gives(Jvp({loss}, {x}, {OnesLike(x)})[0], "[0, 1.4]")) << loss.name();
    EXPECT_TRUE(Gives(Gradient(loss * loss * loss / 75, x), "[[0, 0], [0.6, 0.8]]")) << loss.name();
  }
}

// As in PyTorch. A training step is then refused, and is not taken with a made-up gradient.
TEST_P(SingularPointTest, ARootThatIsWrittenOutGivesNanForAnExactRowAlone) {
  const SDVariable x = Fed("[[1, 2], [4, 6]]");
  const SDVariable e = x - Fed("[[1, 2], [1, 2]]");
  const SDVariable loss = Sqrt(Sum(e * e, 1));
  EXPECT_TRUE(Gives(Gradient(loss, x), "[[nan, nan], [0.6, 0.8]]"));
  EXPECT_TRUE(Gives(Jvp({loss}, {x}, {OnesLike(x)})[0], "[nan, 1.4]"));
}

TEST(SingularPointCostTest, NothingIsAddedWhereNoPoleCanBeReached) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {-1, 8});
  const SDVariable centred = x - Mean(x, 1, {.keep_dims = true});
  const SDVariable y = centred / Sqrt(Mean(Pow(centred, 2), 1, {.keep_dims = true}) + 1e-5);
  Gradient(Sum(Log(Softmax(y * Tanh(y)))), x);
  EXPECT_EQ(graph.Summary().find("not"), std::string::npos) << graph.Summary();
}

}  // namespace
}  // namespace cotangent
