// Attention that is spelt out in small ops runs as one kernel, and keeps its values and gradients.

#include <gmock/gmock.h>

#include <limits>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLowest = std::numeric_limits<float>::lowest();

class RecognizeAttentionTest : public ::testing::Test {
 protected:
  SDVariable Random(const Shape& shape) {
    ++seed;
    return graph.Variable("x" + std::to_string(seed), NDArray::RandomNormal(shape, seed));
  }

  static SDVariable Across(const SDVariable& x) { return SwapAxes(x, -1, -2); }
  static SDVariable Guarded(const SDVariable& weights) {
    return Select(IsNan(weights), 0, weights);
  }
  SDVariable Scores() const { return MatMul(q, Across(k)); }
  // The first two queries see no key.
  SDVariable Visible() { return Arange(graph, 40) + 1 < ExpandDims(Arange(graph, 7), {1}); }
  SDVariable Bias(double hidden) { return Select(Visible(), Full(graph, {}, 0), hidden); }

  std::vector<NDArray> OnTheReference(const std::vector<SDVariable>& outputs) {
    return Session(graph, {.device = Device::kReference, .training = true}).Eval(feeds, outputs);
  }

  // Returns the kernels that compute `y`.
  std::vector<std::string> ExpectTheSameValue(const SDVariable& y) {
    NDArray actual;
    auto kernels = KernelsOf([&] { actual = Session(graph, {.training = true}).Eval(feeds, y); });
    EXPECT_EQ(DescribeDifference(actual, OnTheReference({y})[0], {1e-5, 1e-5}), std::nullopt);
    return kernels;
  }

  // A step of SGD must move each weight by the gradient of the graph as it was written.
  void ExpectFusedBothWays(const SDVariable& y) {
    EXPECT_THAT(ExpectTheSameValue(y), Contains("attention"));
    const SDVariable loss = Sum(Sin(y));
    const std::vector<SDVariable> weights = graph.TrainableVariables();
    std::vector<NDArray> expected = OnTheReference(Gradients(loss, weights));
    for (size_t i = 0; i < weights.size(); ++i)
      expected[i] = weights[i].value() - expected[i] * 0.25;
    EXPECT_THAT(KernelsOf([&] { Trainer(graph, loss, Sgd{0.25}).Step(feeds); }),
                IsSupersetOf({"attention", "attention_grad"}));
    for (size_t i = 0; i < weights.size(); ++i) {
      EXPECT_EQ(DescribeDifference(weights[i].value(), expected[i], {2e-5, 2e-5}), std::nullopt)
          << weights[i].name();
    }
  }

  Graph graph;
  uint64_t seed = 0;
  Feeds feeds;
  SDVariable q = Random({2, 4, 7, 8});
  SDVariable k = Random({2, 4, 40, 8});
  SDVariable v = Random({2, 4, 40, 3});
};

TEST_F(RecognizeAttentionTest, ScalesFoldWhereverTheyAre) {
  const SDVariable width = Slice(ShapeOf(q), 0, {-1});
  const SDVariable root = Sqrt(1 / Sqrt(Cast(width, DataType::kFloat32)));
  for (const SDVariable& scores : {Scores(), Scores() / 3 * 0.5, MatMul(q * root, Across(k) * root),
                                   MatMul(0.25 * q, Across(k / 2))}) {
    const SDVariable y = MatMul(Softmax(scores), v);
    EXPECT_THAT(ExpectTheSameValue(y), ElementsAre("attention"));
    ExpectFusedBothWays(y);
  }
}

TEST_F(RecognizeAttentionTest, OtherFactorsOfTheQueryStay) {
  ExpectFusedBothWays(MatMul(Softmax(MatMul(q * -0.5, Across(k) * Random({}))), v));
}

TEST_F(RecognizeAttentionTest, ALearnedFactorOfTheScoresMovesToTheQuery) {
  ExpectFusedBothWays(MatMul(Softmax(Scores() * Random({1}) / Exp(Random({}))), v));
}

TEST_F(RecognizeAttentionTest, AFullyMaskedRowIsNanWithoutTheGuard) {
  for (const SDVariable& scores :
       {Scores() + Bias(-kInfinity), Select(Visible(), Scores(), -kInfinity)}) {
    const SDVariable y = MatMul(Softmax(scores), v);
    EXPECT_THAT(ExpectTheSameValue(y), Contains("attention"));
    EXPECT_TRUE(Session(graph).Eval({}, Any(IsNan(y))).Item<bool>());
  }
}

TEST_F(RecognizeAttentionTest, TheGuardZeroesFullyMaskedRowsAndRowsOfNan) {
  ExpectFusedBothWays(MatMul(Guarded(Softmax(Scores() + Bias(-kInfinity))), v));
  const SDVariable spoilt = Select(Arange(graph, 7) < 3, Full(graph, {}, 0), kInfinity);
  ExpectFusedBothWays(MatMul(Guarded(Softmax(Scores() + ExpandDims(spoilt, {1}))), v));
}

TEST_F(RecognizeAttentionTest, FiniteMasksLeaveAFullyMaskedRowItsWeights) {
  ExpectFusedBothWays(MatMul(Softmax(Bias(kLowest) + Scores()), v));
  ExpectFusedBothWays(MatMul(Softmax(Select(Visible(), Scores(), kLowest)), v));
  ExpectFusedBothWays(MatMul(Softmax(Select(Not(Visible()), -3, Scores())), v));
}

TEST_F(RecognizeAttentionTest, TwoMasksApplyInTheirOrder) {
  ExpectFusedBothWays(MatMul(Softmax(Select(Visible(), Scores(), -2) + Random({4, 7, 40})), v));
  ExpectFusedBothWays(MatMul(Softmax(Select(Visible(), Scores() + Random({40}), -2)), v));
  ExpectFusedBothWays(MatMul(Softmax(Scores() + Random({4, 7, 40}) + Random({2, 1, 1, 40})), v));
}

TEST_F(RecognizeAttentionTest, AMaskThatIsAddedInAnotherShape) {
  const SDVariable windows = Reshape(Scores() + Random({7, 40}), {4, 2, 7, 40});
  ExpectFusedBothWays(MatMul(Softmax(Reshape(windows + Random({2, 1, 40}), {2, 4, 7, 40})), v));
}

TEST_F(RecognizeAttentionTest, RepeatedHeadsAreNotCopied) {
  const auto repeated = [&](int64_t width) {
    const SDVariable heads = ExpandDims(Random({2, 2, 40, width}), {2});
    return Reshape(BroadcastTo(heads, {2, 2, 2, 40, width}), {2, 4, 40, width});
  };
  const SDVariable key = repeated(8);
  const SDVariable merged = Reshape(Across(Reshape(key, {-1, 40, 8})), {2, 4, 8, 40});
  for (const SDVariable& across : {Across(key), merged * 0.5}) {
    const SDVariable y = MatMul(Softmax(MatMul(q, across)), repeated(3));
    EXPECT_THAT(ExpectTheSameValue(y), ElementsAre("attention"));
    ExpectFusedBothWays(y);
  }
  ExpectFusedBothWays(MatMul(Softmax(MatMul(q, Across(key))), v));
}

TEST_F(RecognizeAttentionTest, OperandsAndMasksMayBroadcastEachOther) {
  ExpectFusedBothWays(MatMul(Softmax(MatMul(Random({1, 8}), Across(k)) + Bias(-5)), v));
  q = Random({2, 4, 9, 8});
  ExpectFusedBothWays(MatMul(Softmax(MatMul(q, Random({8, 40}))), Random({2, 1, 40, 3})));
  ExpectFusedBothWays(MatMul(Softmax(MatMul(q, Random({8, 1})) + Random({3, 1, 1, 1, 40})), v));
  ExpectFusedBothWays(MatMul(Softmax(Scores()), Random({40})));
}

TEST_F(RecognizeAttentionTest, SharedScoresAndLargeSharedKeysAreNotRepeated) {
  const SDVariable one_query = MatMul(Random({64, 4, 1, 8}), Random({4, 8, 40}));
  for (const SDVariable& y : {MatMul(Softmax(one_query), Random({4, 40, 3})),
                              MatMul(Softmax(Scores()), Random({3, 2, 4, 40, 2}))}) {
    EXPECT_THAT(ExpectTheSameValue(y), ::testing::Each(::testing::AnyOf("matmul", "softmax"))) << y;
  }
}

TEST_F(RecognizeAttentionTest, DropoutKeepsItsDraws) {
  ExpectFusedBothWays(MatMul(Dropout(Guarded(Softmax(Scores() + Bias(-kInfinity))), 0.3), v));
}

TEST_F(RecognizeAttentionTest, SymbolicSizesThatTurnOutToBeOne) {
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", "length", 8});
  const SDVariable mask = graph.Placeholder("mask", DataType::kFloat32, {"rows", "one", "keys"});
  const SDVariable query = MatMul(x, Random({8, 8}));
  const SDVariable y = MatMul(Softmax(MatMul(query, Across(x)) / 8 + mask), x);
  feeds = {{"x", NDArray::RandomNormal({3, 5, 8}, 1)},
           {"mask", NDArray::RandomNormal({1, 1, 5}, 2)}};
  ExpectFusedBothWays(y);
  feeds = {{"x", NDArray::RandomNormal({1, 9, 8}, 1)},
           {"mask", NDArray::RandomNormal({3, 9, 1}, 2)}};
  ExpectFusedBothWays(y);
}

TEST_F(RecognizeAttentionTest, WhatOnlyResemblesAttentionIsLeftAlone) {
  const SDVariable weights = Softmax(Scores());
  for (const SDVariable& y :
       {MatMul(Softmax(Scores(), -2), v), MatMul(weights, v) + Max(weights),
        MatMul(Softmax(Select(Visible(), Scores(), Random({}))), v),
        MatMul(Softmax(Select(Visible(), Select(Random({40}) > 0, Scores(), -1), -2)), v),
        MatMul(Dropout(Softmax(Scores()), 0.5, {.mask_shape = Dims{40}}), v),
        MatMul(Dropout(Softmax(Scores()), 0.5, {.rescale = false}), v)}) {
    EXPECT_THAT(ExpectTheSameValue(y), ::testing::Not(Contains("attention"))) << y;
  }
}

// The first two rows are wholly masked, and so have even weights.
TEST_F(RecognizeAttentionTest, ASixteenBitMaskStillAbsorbsTheScores) {
  for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16}) {
    const SDVariable scores = MatMul(Cast(q, dtype), Across(Cast(k, dtype))) * 0.25;
    const SDVariable y = MatMul(Softmax(scores + Cast(Bias(-60000), dtype)), Cast(v, dtype));
    NDArray actual;
    EXPECT_THAT(KernelsOf([&] { actual = Session(graph).Eval({}, y); }), Contains("attention"));
    EXPECT_EQ(DescribeDifference(actual, OnTheReference({y})[0], {0x1p-6, 0x1p-6}), std::nullopt);
  }
}

// In either 16-bit type the least float32 is -infinity, which would make the first rows NaN.
TEST_F(RecognizeAttentionTest, MixedPrecisionKeepsAFiniteMaskFinite) {
  const SDVariable loss = Mean(MatMul(Softmax(Scores() + Bias(kLowest)), v));
  for (const DataType dtype : {DataType::kBFloat16, DataType::kFloat16}) {
    const double expected = OnTheReference({loss})[0].Item();
    Trainer trainer(graph, loss, {.updater = Sgd{0.1}, .compute_type = dtype});
    EXPECT_THAT(KernelsOf([&] { EXPECT_NEAR(trainer.Step({}), expected, 5e-3); }),
                Contains("attention_grad"));
  }
}

}  // namespace
}  // namespace cotangent
