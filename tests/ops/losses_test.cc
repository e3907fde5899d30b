// Losses at the points where their formulas break, and where finite differences cannot judge.

#include "cotangent/ops/nn/losses.h"

#include <gtest/gtest.h>

#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using enum Reduction;
using LossTest = EverywhereTest;

COTANGENT_ON_EACH_DEVICE(LossTest);

TEST_P(LossTest, SigmoidCrossEntropyAtALogitOfZero) {
  const SDVariable x = Fed("[0, 0, 0]");
  const SDVariable labels = Fed("[1, 0, 0.5]");
  const SDVariable loss = SigmoidCrossEntropy(x, labels, {kNone});
  EXPECT_TRUE(Gives(loss, "[0.6931472, 0.6931472, 0.6931472]"));
  EXPECT_TRUE(Gives(Gradient(loss, x), "[-0.5, 0.5, 0]"));
  EXPECT_TRUE(Gives(Gradient(Gradient(loss, x), x), "[0.25, 0.25, 0.25]"));
  EXPECT_TRUE(Gives(Gradient(Gradient(loss, x), labels), "[-1, -1, -1]"));
}

TEST_P(LossTest, CertainPredictionsHaveFiniteGradients) {
  const SDVariable x = Fed("[inf, -inf, inf]");
  const SDVariable loss = SigmoidCrossEntropy(x, Fed("[1, 0, 0]"), {kNone});
  EXPECT_TRUE(Gives(loss, "[0, 0, inf]"));
  EXPECT_TRUE(Gives(Gradient(loss, x), "[0, 0, 1]"));

  const SDVariable p = Fed("[0, 1]");
  const SDVariable slope =
      Gradient(LogLoss(p, Fed("[0, 1]"), {.reduction = kSum, .epsilon = 0}), p);
  EXPECT_TRUE(Gives(slope, "[1, -1]"));
  EXPECT_TRUE(Gives(Gradient(slope, p), "[1, 1]"));

  const SDVariable logits = Fed("[-inf, 0, 1.0986123]");
  EXPECT_TRUE(
      Gives(Gradient(SoftmaxCrossEntropy(logits, Fed("[0, 1, 0]")), logits), "[0, -0.75, 0.75]"));

  const SDVariable log_rate = Fed("-inf");
  const SDVariable poisson = PoissonLoss(log_rate, Fed("0"), {.full = true});
  EXPECT_TRUE(Gives(poisson, "0"));
  EXPECT_TRUE(Gives(Gradient(poisson, log_rate), "0"));
}

TEST_P(LossTest, KinksAndJoints) {
  const SDVariable x = Fed("[0, 1, -1, 2]");
  const SDVariable zeros = Fed("[0, 0, 0, 0]");
  EXPECT_TRUE(Gives(Gradient(MeanAbsoluteError(x, zeros, {kSum}), x), "[0, 1, -1, 1]"));
  EXPECT_TRUE(Gives(Gradient(HingeLoss(x, zeros, {kSum}), x), "[1, 1, 0, 1]"));
  const SDVariable slope = Gradient(HuberLoss(x, zeros, {kSum}), x);
  EXPECT_TRUE(Gives(slope, "[0, 1, -1, 1]"));
  EXPECT_TRUE(Gives(Gradient(slope, x), "[1, 1, 1, 0]"));
}

TEST_P(LossTest, AWeightOfZeroStopsNan) {
  const SDVariable x = Fed("[1, 2]");
  const SDVariable loss = MeanSquaredError(x, Fed("[nan, 5]"), {.weights = Fed("[0, 2]")});
  EXPECT_TRUE(Gives(Gradient(loss, x), "[0, -6]"));
}

TEST_P(LossTest, ADivisorOfZeroGivesZeroGradients) {
  const SDVariable x = Fed("[1, 2]");
  const SDVariable weights = Fed("[0, 0]");
  for (const Reduction reduction : {kMean, kMeanByNonzeroWeights}) {
    const SDVariable loss = MeanSquaredError(x, Fed("[3, 5]"), {reduction, weights});
    EXPECT_TRUE(Gives(loss, "0"));
    EXPECT_TRUE(Gives(Gradient(loss, x), "[0, 0]"));
    EXPECT_TRUE(Gives(Gradient(loss, weights), "[0, 0]"));
  }
}

TEST_P(LossTest, AnImpossibleAlignmentHasNoGradientAndSparesTheOtherExamples) {
  const SDVariable logits = Fed(NDArray::Zeros({2, 2, 2}));
  const SDVariable losses = CtcLoss(logits, Ints("[[1, 1], [1, 1]]"),
                                    {.reduction = kNone, .label_lengths = Ints("[2, 1]")});
  EXPECT_TRUE(Gives(losses, "[inf, 0.2876821]"));
  const SDVariable slope = Gradient(losses, logits);
  EXPECT_TRUE(
      Gives(slope, "[[[0, 0], [0, 0]], [[0.1666667, -0.1666667], [0.1666667, -0.1666667]]]"));
  EXPECT_TRUE(Gives(At(Pullback(slope, "[[[1, 2], [3, 5]], [[1, 2], [3, 5]]]", logits), 0),
                    "[[0, 0], [0, 0]]"));
}

TEST_P(LossTest, CtcIgnoresWhatLiesBeyondTheLengths) {
  const SDVariable logits = Fed("[[[0, 0, -inf], [nan, inf, 1]]]");
  const SDVariable loss = CtcLoss(logits, Ints("[[1, -7]]"),
                                  {.logit_lengths = Ints("[1]"), .label_lengths = Ints("[1]")});
  EXPECT_TRUE(Gives(loss, "0.6931472"));
  EXPECT_TRUE(Gives(Gradient(loss, logits), "[[[0.5, -0.5, 0], [0, 0, 0]]]"));
}

TEST_P(LossTest, CtcDoesNotUnderflowOverManySteps) {
  // 400 * 401 / 2 of the 2^400 paths spell one label.
  EXPECT_TRUE(Gives(CtcLoss(Fed(NDArray::Zeros({1, 400, 2})), Ints("[[1]]")), "265.96659"));
}

}  // namespace
}  // namespace cotangent
