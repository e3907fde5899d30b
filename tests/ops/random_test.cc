#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using State = std::vector<SDVariable>;
using RandomOpsTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(RandomOpsTest);

TEST_P(RandomOpsTest, EachDistributionHasItsMeanAndVariance) {
  constexpr int64_t kCount = 20000;
  const Dims shape = {kCount};
  const std::vector<std::tuple<SDVariable, double, double>> rows = {
      {RandomUniform(graph, shape, 2, 5), 3.5, 0.75},
      {RandomNormal(graph, shape, 1, 2), 1, 4},
      {RandomTruncatedNormal(graph, shape), 0, 0.7737413},
      {RandomLogNormal(graph, shape, 0, 0.25), 1.0317434, 0.0686540},
      {RandomExponential(graph, shape, 4), 0.25, 0.0625},
      {RandomBernoulli(graph, shape, 0.2), 0.2, 0.16},
      {RandomBinomial(graph, shape, 10, 0.3), 3, 2.1},
      {RandomIntegers(graph, shape, -2, 4, DataType::kFloat32), 0.5, 35.0 / 12}};
  for (const auto& [draws, mean, variance] : rows) {
    const NDArray values = Eval(draws);
    EXPECT_NEAR(Mean(values).Item(), mean, 4 * std::sqrt(variance / kCount)) << draws;
    EXPECT_NEAR(Variance(values).Item(), variance, 0.08 * variance) << draws;
  }
}

TEST_P(RandomOpsTest, DrawsStayInsideTheirBounds) {
  const NDArray coarse = Eval(RandomUniform(graph, {5000}, 1, 2, DataType::kBFloat16));
  EXPECT_EQ(Min(coarse).Item(), 1);
  EXPECT_LT(Max(coarse).Item(), 2);
  EXPECT_LE(Max(Abs(Eval(RandomTruncatedNormal(graph, {5000})))).Item(), 2);
}

TEST_P(RandomOpsTest, DrawsFollowTheSeedAndTheStep) {
  const SDVariable x = RandomNormal(graph, {8});
  const NDArray first = Eval(x);
  EXPECT_TRUE(Identical(Eval(x), first));
  AdvanceRandomState(graph);
  EXPECT_FALSE(AllClose(Eval(x), first));
  SetRandomSeed(graph, 1);
  EXPECT_FALSE(AllClose(Eval(x), first));
  SetRandomSeed(graph, 0);
  EXPECT_TRUE(Identical(Eval(x), first));
  EXPECT_REFUSED(graph.Get("random/state").Rename("other"), kInvalidArgument, "cannot be renamed");

  Graph loaded = Deserialize(Serialize(graph));
  EXPECT_FALSE(AllClose(Session(loaded, options()).Eval({}, RandomNormal(loaded, {8})), first));
}

TEST_P(RandomOpsTest, DropoutScalesWhatItKeepsAndItsGradientHasTheSameMask) {
  const SDVariable x = graph.Variable("x", NDArray::Ones({1000}));
  const SDVariable y = Dropout(x, 0.25);
  const std::vector<NDArray> run = Session(graph, {.device = GetParam(), .training = true})
                                       .Eval({}, {y, Gradient(y, x), Dropout(x, 0.25)});
  EXPECT_THAT(run[0].ToVector<float>(),
              testing::Each(testing::AnyOf(0, testing::FloatEq(4.0F / 3))));
  EXPECT_NEAR(Mean(run[0]).Item(), 1, 0.08);
  EXPECT_TRUE(Identical(run[1], run[0]));
  EXPECT_FALSE(Identical(run[2], run[0]));
  EXPECT_TRUE(Identical(Eval(y), x.value()));
}

TEST_P(RandomOpsTest, EachTrainingStepDrawsAnewAlsoAfterAReload) {
  const SDVariable loss =
      Sum(Dropout(graph.Variable("x", NDArray::Linspace(1, 2, 1000)), 0.25)).Rename("loss");
  const Sgd still = {.learning_rate = 0};
  Trainer trainer(graph, loss, still, options());
  const double first = trainer.Step({});
  Graph loaded = Deserialize(Serialize(graph));
  const double second = trainer.Step({});
  EXPECT_NE(first, second);
  EXPECT_EQ(Trainer(loaded, loaded.Get("loss"), still, options()).Step({}), second);
}

TEST_P(RandomOpsTest, EachStepOfNestedLoopsDrawsAnew) {
  const SDVariable start = Fed("0");
  const auto inner = [&](const State& state, const State&) {
    return ScanResult{state, {RandomUniform(graph, {}, 0, 1, DataType::kFloat64)}};
  };
  const auto outer = [&](const State& state, const State&) {
    return ScanResult{state, Scan(state, {}, inner, {.length = 3}).outputs};
  };
  const std::vector<double> draws =
      Eval(Scan({start}, {}, outer, {.length = 4}).outputs[0]).ToVector<double>();
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 12);
}

TEST_P(RandomOpsTest, TheGradientOfALoopSeesTheDrawsOfEachStep) {
  const SDVariable x = Fed("1");
  const State last = While(
      {Ints("0"), x, x}, [](const State& s) { return s[0] < 2; },
      [&](const State& s) {
        const SDVariable factor = RandomUniform(graph, {}, 1, 2);
        return State{s[0] + 1, s[1] * factor, factor};
      });
  EXPECT_THAT(Eval(Gradient(last[1], x)), IsCloseTo(Eval(last[1])));
  EXPECT_FALSE(AllClose(Eval(last[1]), Eval(Square(last[2]))));
}

}  // namespace

}  // namespace cotangent
