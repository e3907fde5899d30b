// What the rows of the case table cannot say about the math ops: gradients at special points, and
// results for long arrays.

#include <cmath>
#include <limits>
#include <numbers>

#include "cotangent/autodiff/vectorize.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/merging.h"
#include "cotangent/ops/elementwise/trigonometry.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/segments.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/distances.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/statistics.h"
#include "cotangent/ops/signal/fft.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

class MathTest : public EverywhereTest {
 protected:
  // 1, 2, 3, ... in C order.
  SDVariable Ramp(const Shape& shape) { return Fed(Counting(shape).Make(DataType::kFloat32, 0)); }
};
COTANGENT_ON_EACH_DEVICE(MathTest);

TEST_P(MathTest, NormsAreFlatAtZero) {
  const SDVariable x = Fed("[[0, 0], [3, 4]]");
  const SDVariable slope = Gradient(Norm(x, 1), x);
  EXPECT_TRUE(Gives(slope, "[[0, 0], [0.6, 0.8]]"));
  EXPECT_TRUE(Gives(Pullback(slope, "[[1, 2], [1, 0]]", x), "[[0, 0], [0.128, -0.096]]"));
  EXPECT_TRUE(Gives(Gradient(Normalize(x, 1), x), "[[0, 0], [0.032, -0.024]]"));

  const SDVariable zeros = Fed("[0, 0]");
  const double infinity = std::numeric_limits<double>::infinity();
  for (const double p : {1.0, 0.5, 1.5, 3.0, -2.0, infinity, -infinity}) {
    const SDVariable flat = Gradient(Norm(zeros, {}, {.p = p}), zeros);
    EXPECT_TRUE(Gives(flat, "[0, 0]")) << p;
    EXPECT_TRUE(Gives(Gradient(flat, zeros), "[0, 0]")) << p;
  }
  const SDVariable sparse = Fed("[0, -4]");
  EXPECT_TRUE(Gives(Gradient(Norm(sparse, {}, {.p = 0.5}), sparse), "[0, -1]"));
}

TEST_P(MathTest, NormsKeepTheirGradientsWhereSquaresLeaveTheRange) {
  const SDVariable x = Fed("[[3e-30, 4e-30], [3e30, 4e30]]");
  EXPECT_TRUE(Gives(Gradient(Norm(x, 1), x), "[[0.6, 0.8], [0.6, 0.8]]"));
}

TEST_P(MathTest, DistancesAreFlatWhereTheyHaveNoDirection) {
  const SDVariable a = Fed("[1, 2]");
  const SDVariable zeros = Fed("[0, 0]");
  EXPECT_TRUE(Gives(Gradient(EuclideanDistance(a, Fed("[1, 2]")), a), "[0, 0]"));
  EXPECT_TRUE(Gives(Gradient(CosineSimilarity(zeros, a), zeros), "[0, 0]"));
  EXPECT_TRUE(Gives(Gradient(JaccardDistance(zeros, Fed("[0, 0]")), zeros), "[0, 0]"));
  EXPECT_TRUE(Gives(Gradient(Atan2(zeros, Fed("[0, 2]")), zeros), "[0, 0.5]"));
}

TEST_P(MathTest, EqualValuesHaveNoDeviation) {
  const SDVariable x = Fed("[[7, 7, 7], [1, 2, 3]]");
  EXPECT_TRUE(Gives(Gradient(StandardDeviation(x, 1), x), "[[0, 0, 0], [-0.5, 0, 0.5]]"));
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    for (const int64_t count : {3, 7, 1001}) {
      const SDVariable same = Fed(NDArray::Full({count}, 0.1, dtype));
      EXPECT_EQ(Eval(StandardDeviation(same)).Item(), 0);
      EXPECT_EQ(Eval(Norm(Gradient(StandardDeviation(same), same))).Item(), 0);
      EXPECT_EQ(Eval(Norm(Standardize(same))).Item(), 0);
    }
  }
}

TEST_P(MathTest, ProductsDifferentiateAtZeros) {
  const SDVariable one = Fed("[3, 0, 5]");
  EXPECT_TRUE(Gives(Gradient(Prod(one), one), "[0, 15, 0]"));
  EXPECT_TRUE(Gives(Gradient(CumProd(one, 0), one), "[1, 18, 0]"));

  const SDVariable two = Fed("[0, 0, 5]");
  const SDVariable slope = Gradient(Prod(two), two);
  const SDVariable curvature = Pullback(slope, "[1, 0, 0]", two);
  EXPECT_TRUE(Gives(slope, "[0, 0, 0]"));
  EXPECT_TRUE(Gives(curvature, "[0, 5, 0]"));
  EXPECT_TRUE(Gives(Pullback(slope, "[0, 1, 0]", two), "[5, 0, 0]"));
  EXPECT_TRUE(Gives(Pullback(curvature, "[0, 1, 0]", two), "[0, 0, 1]"));
}

TEST_P(MathTest, ProductsThatAreNotUsedAddNothing) {
  const SDVariable x = Fed("[2, 3, inf, nan]");
  EXPECT_TRUE(Gives(Pullback(CumProd(x, 0), "[0, 1, 0, 0]", x), "[3, 2, 0, 0]"));
}

TEST_P(MathTest, KinksFollowTheirRules) {
  const SDVariable x = Fed("[0, 1, 2, 3]");
  EXPECT_TRUE(Gives(Gradient(Clip(x, 1, 2), x), "[0, 1, 1, 0]"));
  EXPECT_TRUE(
      Gives(Gradient(MergeMax({x, Fed("1"), Fed("[5, 1, 2, 0]")}), x), "[0, 0.333333, 0.5, 1]"));
  EXPECT_TRUE(Gives(Gradient(Entropy(x), x), "[0, -1, -1.693147, -2.098612]"));
  EXPECT_TRUE(Gives(Gradient(RectifiedTanh(-x), x), "[0, 0, 0, 0]"));
}

TEST_P(MathTest, IntegerDivisionsRoundTheirOwnWays) {
  const SDVariable a = Ints("[-9, 9, -9]");
  const SDVariable b = Ints("[4, -4, -4]");
  EXPECT_TRUE(Gives(a / b, "[-2, -2, 2]"));
  EXPECT_TRUE(Gives(FloorDiv(a, b), "[-3, -3, 2]"));
  EXPECT_TRUE(Gives(Mod(a, b), "[3, -3, -1]"));
  EXPECT_TRUE(Gives(Fmod(a, b), "[-1, 1, -1]"));
  EXPECT_TRUE(Gives(Fmod(LowestValue(graph, DataType::kInt64), Ints("[-1, 0, 3]")), "[0, 0, -2]"));
}

TEST_P(MathTest, ReductionsGiveWhatNd4jExpects) {
  const SDVariable columns = Ramp({150, 4});
  EXPECT_TRUE(Gives(Sum(columns, 0), "[44850, 45000, 45150, 45300]"));
  EXPECT_TRUE(Gives(Variance(columns, 0), "[30200, 30200, 30200, 30200]"));
  EXPECT_TRUE(Gives(StandardDeviation(columns, 0), "[173.78147, 173.78147, 173.78147, 173.78147]"));
  EXPECT_TRUE(Gives(Reshape(Sum(Ramp({1, 2, 2, 2, 2, 2}), {2, 3}), {8}),
                    "[28, 32, 36, 40, 92, 96, 100, 104]"));
  EXPECT_EQ(Eval(Sum(Fed(NDArray::Full({100, 100}, 131)))).Item(), 1310000);

  const SDVariable x = Ramp({2, 2, 2, 2});
  EXPECT_TRUE(Gives(EuclideanDistance(x, x + 1, {1, 2, 3}), "[2.828427, 2.828427]"));
  EXPECT_TRUE(Gives(ManhattanDistance(x, x + 1, {1, 2, 3}), "[8, 8]"));

  const SDVariable points = 1 + (Ramp({100000}) - 1) * (999.0 / 99999);
  EXPECT_EQ(Eval(Histogram(points, 20)).ToVector<int64_t>(), std::vector<int64_t>(20, 5000));
}

TEST_P(MathTest, TypesKnowTheirExtremes) {
  EXPECT_TRUE(Gives(LowestValue(graph, DataType::kInt8), "-128"));
  EXPECT_TRUE(Gives(LowestValue(graph, DataType::kUInt16), "0"));
  EXPECT_TRUE(Gives(LowestValue(graph, DataType::kBool), "0"));
  EXPECT_TRUE(Gives(LowestValue(graph, DataType::kFloat16), "-65504"));
  EXPECT_TRUE(Gives(HighestValue(graph, DataType::kBFloat16), "3.38953e38"));
  EXPECT_EQ(Eval(HighestValue(graph, DataType::kUInt64)).Item<uint64_t>(), ~uint64_t{0});
}

// An impulse at position 1 has exp(-2 pi i k / n) for its transform. In quadratic time, the longest
// of these would take minutes.
TEST_P(MathTest, LongTransformsAreFastAndAccurate) {
  for (const int64_t n : {1024, 1000, 65537}) {
    const NDArray impulse = NDArray::Zeros({n, 2}, DataType::kFloat64);
    impulse.Set({1, 0}, 1.0);
    std::vector<double> wave;
    for (int64_t k = 0; k < n; ++k) {
      const double angle = -2 * std::numbers::pi * k / n;
      wave.insert(wave.end(), {std::cos(angle), std::sin(angle)});
    }
    EXPECT_TRUE(AllClose(Eval(Fft(Fed(impulse))), NDArray::From({n, 2}, wave), {0, 1e-13})) << n;
  }
}

TEST_P(MathTest, ProductsKeepTheirSlopesWherePartialOnesLeaveTheRange) {
  const SDVariable x = Fed("[0.1, 10]");
  const SDVariable factors = Repeat(x, Dim(50), 0);
  for (const SDVariable& y :
       {Prod(factors), Sum(SegmentProd(factors, Cast(ZerosLike(factors), DataType::kInt64), 1))}) {
    EXPECT_TRUE(Gives(Gradient(y, x), "[500, 5]"));
    EXPECT_TRUE(Gives(Jacobian(y, x, {JacobianOptions::Mode::kForward}), "[500, 5]"));
  }
}

TEST_P(MathTest, AnInfiniteElementTakesTheGradientOfAnInfiniteResult) {
  const SDVariable x = Fed("[[-inf, -inf], [inf, 1]]");
  EXPECT_TRUE(Gives(Gradient(LogSumExp(x, 1), x), "[[0, 0], [1, 0]]"));
  EXPECT_TRUE(Gives(Jvp({LogSumExp(x, 1)}, {x}, {OnesLike(x)})[0], "[0, 1]"));
  EXPECT_TRUE(Gives(Gradient(Norm(At(x, 1)), x), "[[0, 0], [1, 0]]"));
}

TEST_P(MathTest, ClipPassesANanBoundOn) {
  EXPECT_TRUE(Gives(Clip(Fed("[1, 5]"), Fed("[nan, 0]"), Fed("[3, nan]")), "[nan, nan]"));
}

}  // namespace
}  // namespace cotangent
