// Results that rounding, underflow or a narrow type could spoil.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using enum DataType;
using FloatingPointTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(FloatingPointTest);

TEST_P(FloatingPointTest, LogarithmsOfSubnormalResults) {
  EXPECT_TRUE(Gives(Log(Softmax(Fed("[0, -90]"))), "[0, -90]"));
  EXPECT_TRUE(Gives(Log(Sigmoid(Fed("-90"))), "-90"));
  EXPECT_TRUE(Gives(Log(Softplus(Fed("-90"))), "-90"));
  EXPECT_TRUE(Gives(Log(Exp(Fed("-710", kFloat64))), "-710"));
  EXPECT_TRUE(Gives(Log(Sigmoid(Fed("-720", kFloat64))), "-720"));
  const SDVariable logits = Fed("[0, -90]");
  EXPECT_TRUE(Gives(Log(At(Gradient(SoftmaxCrossEntropy(logits, Ints("0")), logits), 1)), "-90"));
}

TEST_P(FloatingPointTest, SubnormalsAreNumbersLikeAnyOther) {
  const NDArray tiny = Array("[3e-42, 0, 1e-42, 2e-42]");
  const SDVariable x = Fed(tiny);
  EXPECT_TRUE(Gives(ArgSort(x), "[1, 2, 3, 0]"));
  EXPECT_TRUE(Gives(x > 0, "[1, 0, 1, 1]"));
  EXPECT_TRUE(Identical(Eval(Unique(x, {.sorted = false}).values), tiny));
  EXPECT_TRUE(Identical(Eval(Cast(x, kFloat64)), tiny.Cast(kFloat64)));
  for (const SDVariable& same :
       {x + 0, x * 2 / 2, Relu(x), Tanh(x), Expm1(x), Log1p(x), Sum(ExpandDims(x, {0}), 0),
        MatMul(x, Fed("[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]"))}) {
    EXPECT_TRUE(Identical(Eval(same), tiny)) << same.name();
  }
  const NDArray sum = tiny.Dup();
  sum += 0;
  EXPECT_TRUE(Identical(sum, tiny));
}

TEST_P(FloatingPointTest, NormsOfEqualValuesAreZero) {
  for (const auto& [value, dtype] : {std::pair(123456.7, kFloat32),
                                     {-3e38, kFloat32},
                                     {0.1, kFloat64},
                                     {1.1e300, kFloat64},
                                     {60000, kFloat16}}) {
    const SDVariable x = Fed(NDArray::Full({3, 6, 129}, value, dtype));
    const auto ones = [&](int64_t count) { return Fed(NDArray::Ones({count}, dtype)); };
    const SDVariable scale = ones(6);
    const SDVariable bias = ZerosLike(scale);
    const BatchNormResult batch = BatchNormTraining(x, scale, bias);
    const SDVariable layer = LayerNorm(x, ones(129));
    for (const SDVariable& y :
         {layer, batch.output, batch.variance, batch.mean - At(At(x, 0), 0, 1),
          GroupNorm(x, scale, bias, 2), InstanceNorm(x, scale, bias), Variance(x, 2),
          StandardDeviation(x, 2), Standardize(x, 2), Gradient(Square(layer), x)}) {
      EXPECT_TRUE(Gives(Max(Abs(y)), "0")) << y.name() << " of " << value;
    }
  }
}

TEST_P(FloatingPointTest, TheAngleBetweenParallelVectorsIsExact) {
  const SDVariable v = Fed("[1, 2, 2]");
  EXPECT_TRUE(Gives(Acos(CosineSimilarity(v, v)), "0"));
  const SDVariable rows = Fed(NDArray::RandomNormal({200, 37}, 1));
  EXPECT_TRUE(Gives(Max(Acos(CosineSimilarity(rows, 3 * rows, 1))), "0"));
  EXPECT_TRUE(Gives(Max(Abs(CosineSimilarity(rows, -rows, 1) + 1)), "0"));
  EXPECT_TRUE(Gives(Max(Abs(CosineDistance(rows, rows, 1))), "0"));
  const SDVariable x = Fed("[1, 0]");
  EXPECT_TRUE(Gives(Hessian(CosineSimilarity(x, Fed("[2, 0]")), x), "[[0, 0], [0, -1]]"));
}

TEST_P(FloatingPointTest, AttentionWhoseScoresAreAllMinusInfinityGivesZeros) {
  const SDVariable value = Fed("[[1], [2]]");
  for (const auto& [q, k] : {std::pair("[[-inf]]", "[[1], [2]]"),
                             {"[[1]]", "[[-inf], [-inf]]"},
                             {"[[1e30]]", "[[-1e30], [-1e30]]"}}) {
    const SDVariable query = Fed(q);
    const SDVariable key = Fed(k);
    for (const bool causal : {false, true}) {
      const SDVariable y = Attention(query, key, value, {.causal = causal});
      EXPECT_TRUE(Gives(y, "[[0]]"));
      EXPECT_TRUE(Gives(Concat(Gradients(y, {query, key, value}), 0), "[[0], [0], [0], [0], [0]]"));
      EXPECT_TRUE(Gives(Jvp({y}, {query, key}, {OnesLike(query), OnesLike(key)})[0], "[[0]]"));
    }
  }
  EXPECT_TRUE(Gives(Attention(Fed("[[1]]"), Fed("[[nan], [-inf]]"), value), "[[nan]]"));
}

// Each op meets sums that stall at 2048 or overflow in float16, or coordinates that it cannot hold.
TEST_P(FloatingPointTest, SixteenBitOpsAgreeWithFloat32ButForTheLastRounding) {
  using V = const SDVariable&;
  constexpr int64_t kLength = 4100;
  const std::vector<SDVariable (*)(V)> ops = {
      [](V x) { return Mean(x); },
      [](V x) { return Variance(x); },
      [](V x) { return Norm(x); },
      [](V x) { return LogSumExp(x); },
      [](V x) { return CumSum(Sign(x), 2); },
      [](V x) { return Sum(Sign(x)); },
      [](V x) { return AveragePool(x, {kLength}); },
      [](V x) { return GlobalAveragePool(x); },
      [](V x) { return PNormPool(x, {kLength}, 2); },
      [](V x) {
        return Resize(x, {kLength + 901}, {.method = ResizeMethod::kLinear, .axes = {2}});
      },
      [](V x) { return LayerNorm(x, OnesLike(At(At(x, 0), 0))); },
      [](V x) { return RmsNorm(x, OnesLike(At(At(x, 0), 0))); },
      [](V x) { return InstanceNorm(x, Sign(Max(x, {0, 2})), Sign(Max(x, {0, 2}))); },
      [](V x) { return GroupNorm(x, Sign(Max(x, {0, 2})), Sign(Max(x, {0, 2})), 1); },
      [](V x) { return BatchNormTraining(x, Sign(Max(x, {0, 2})), Sign(Max(x, {0, 2}))).output; },
      [](V x) { return MeanAbsoluteError(x, -x); },
      [](V x) { return SoftmaxCrossEntropy(x, ArgMin(x, 2), {.label_smoothing = 0.5}); },
      [](V x) { return CosineSimilarity(x, Reverse(x, 2)); },
      [](V x) { return SegmentMean(Reshape(x, {-1}), Cast(Reshape(x, {-1}) < 0, kInt64), 1); },
      [](V x) { return Gradient(Sign(x) * Max(x), x); },
      [](V x) { return Einsum("abc,abc->", {Sign(x), Sign(x)}); },
  };
  for (const DataType dtype : {kFloat16, kBFloat16}) {
    const NDArray narrow = NDArray::RandomUniform({1, 1, kLength}, 1, {100, 300}, dtype);
    for (const auto op : ops) {
      Graph own;
      const SDVariable x = own.Variable("x", narrow);
      const SDVariable y = op(x);
      const auto both =
          Session(own, options()).Eval({}, {Cast(y, kFloat32), op(Cast(x, kFloat32))});
      const double ulp = dtype == kFloat16 ? 0x1p-10 : 0x1p-7;
      EXPECT_EQ(DescribeDifference(both[0], both[1], {ulp, 1e-5}), std::nullopt)
          << y.name() << " in " << dtype;
    }
  }
}

}  // namespace
}  // namespace cotangent
