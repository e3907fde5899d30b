// No step writes a value that is not finite.

#include <cmath>
#include <limits>

#include "cotangent/graph/ir.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The loss is sum(g * w), so that the feed is the gradient.
struct FedGradient {
  explicit FedGradient(DataType type = DataType::kFloat32, double first = 1) : dtype(type) {
    w = graph.Variable("w", NDArray::Full({2}, first, dtype));
    loss = Sum(graph.Placeholder("g", dtype, {"batch", 2}) * (w - StopGradient(w)));
  }
  Feeds Of(double gradient) const {
    return {{"g", NDArray::From<double>({1, 2}, {1, gradient}).Cast(dtype)}};
  }

  DataType dtype;
  Graph graph;
  SDVariable w;
  SDVariable loss;
};

bool AllFinite(const NDArray& array) {
  return std::ranges::all_of(array.ToVector<double>(), [](double x) { return std::isfinite(x); });
}

using RefusalTest = DeviceTest;
COTANGENT_ON_EACH_DEVICE(RefusalTest);

TEST_P(RefusalTest, AFiniteLossWithAGradientThatIsNotChangesNothing) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 2});
  const SDVariable w = graph.Variable("w", NDArray::Ones({2, 1}));
  Trainer trainer(graph, Mean(Square(Tanh(MatMul(x, w)))), Adam{}, options());
  trainer.Step({{"x", Array("[[1, 2]]")}});
  const std::string before = Serialize(graph);
  EXPECT_REFUSED(trainer.Step({{"x", Array("[[1, 2], [inf, 0]]")}}), kNumerical,
                 "the gradient of \"w\" is not finite");
  EXPECT_TRUE(Serialize(graph) == before);
}

TEST_P(RefusalTest, AFiniteGradientThatWouldOverflowTheStateOrTheWeightChangesNothing) {
  const auto refuses = [&](const TrainingSettings& settings, double gradient, const char* what,
                           DataType dtype = DataType::kFloat32) {
    FedGradient model(dtype);
    Trainer trainer(model.graph, model.loss, settings, options());
    const std::string before = Serialize(model.graph);
    EXPECT_FALSE(trainer.TryStep(model.Of(gradient)));
    EXPECT_THAT(trainer.refusal(), HasSubstr(what));
    EXPECT_TRUE(Serialize(model.graph) == before);
  };
  refuses({Adam{}}, 1e21, "the updater's \"adam/v\" for \"w\"");
  refuses({.updater = Adam{}, .accumulate = 4}, 1e21, "\"adam/v\"");
  refuses({AdaDelta{}}, 1e21, "adadelta/mean_square");
  refuses({Adam{.epsilon = 0}}, 0, "would make \"w\" non-finite");
  refuses({Sgd{1e35}}, 1e5, "would make \"w\" non-finite");
  refuses({.updater = Sgd{1}, .regularization = {.l2 = 1e39}}, 1, "\"w\"");
  refuses({Sgd{100}}, 1e3, "would make \"w\" non-finite", DataType::kFloat16);
}

TEST_P(RefusalTest, ALargeGradientThatFitsIsLearntAndSoAreThoseAfterIt) {
  FedGradient model;
  Trainer trainer(model.graph, model.loss, Sgd{1, 0.5}, options());
  for (const double gradient : {0x1p70, 0.0, -0x1p68, 1.0}) trainer.Step(model.Of(gradient));
  EXPECT_EQ(model.w.value().Get({1}), -0x1.8p70);
  EXPECT_EQ(model.w.value().Get({0}), -5.125);
}

TEST_P(RefusalTest, StateThatAnotherTrainerHasLeftExtremeIsNoticed) {
  FedGradient model;
  Trainer bold(model.graph, model.loss, Sgd{1e6, 0.9}, options());
  Trainer timid(model.graph, model.loss, Sgd{1e-30, 0.9}, options());
  bold.Step(model.Of(1));
  timid.Step(model.Of(1e37));
  EXPECT_FALSE(bold.TryStep(model.Of(1)));
  Graph loaded = Reloaded(model.graph);
  EXPECT_FALSE(Trainer(loaded, loaded.Losses().front(), Sgd{1e6, 0.9}).TryStep(model.Of(1)));
}

TEST_P(RefusalTest, NoUpdaterWritesANonFiniteValueWhateverItIsFed) {
  constexpr std::array kGradients = {0x1p30, -0x1p30, 0.0,       1e-30, 0x1p30,
                                     1e19,   3e38,    kInfinity, 1.0};
  for (const char* name : {"sgd", "nesterov", "adam", "adamw", "amsgrad", "adabelief", "adamax",
                           "nadam", "adagrad", "rmsprop", "adadelta"}) {
    for (const double rate : {1e-3, 50.0, 1e12, 1e30}) {
      FedGradient model(DataType::kFloat32, -3.4e38);
      Trainer trainer(model.graph, model.loss, ParseUpdater(name), options());
      trainer.SetLearningRate(rate);
      for (const double gradient : kGradients) trainer.TryStep(model.Of(gradient));
      EXPECT_TRUE(AllFinite(model.w.value())) << name << ' ' << rate;
      const Graph saved = Reloaded(model.graph);
      for (const auto& [key, state] : saved.ir().value(model.w.id()).updater_state)
        EXPECT_TRUE(AllFinite(state)) << key << ' ' << rate;
    }
  }
}

TEST_P(RefusalTest, ARunningStatisticThatWouldOverflowChangesNothing) {
  Graph graph = Classifier({.noisy = true});
  Trainer trainer(graph, graph.Losses().front(), Sgd{0.1}, options());
  const std::string before = Serialize(graph);
  Feeds batch = Examples(4);
  batch["x"] = batch["x"] * 1e20;
  EXPECT_REFUSED(trainer.Step(batch), kNumerical, "would make \"variance\" non-finite");
  EXPECT_TRUE(Serialize(graph) == before);
}

TEST_P(RefusalTest, AnInfinityThatAWeightAlreadyHoldsMayStay) {
  Graph graph;
  const SDVariable scores = graph.Variable("scores", Array("[-inf, 0, 1]"));
  Trainer trainer(graph, At(Softmax(scores), 1), AdaDelta{}, options());
  trainer.Step({});
  EXPECT_EQ(scores.value().Get({0}), -kInfinity);
  EXPECT_LT(scores.value().Get({1}), 0);
}

TEST_P(RefusalTest, OfAccumulatedBatchesOnlyTheOneAtFaultIsDropped) {
  FedGradient model;
  Trainer trainer(model.graph, model.loss, {.updater = AdaGrad{1}, .accumulate = 2}, options());
  trainer.Step(model.Of(1));
  EXPECT_FALSE(trainer.TryStep(model.Of(1e21)));
  EXPECT_EQ(trainer.steps_taken(), 0);
  trainer.Step(model.Of(-3));
  EXPECT_TRUE(IsClose(model.w.value(), "[0, 2]"));
}

TEST(SubnormalsTest, AStepKeepsThemOutsideItsFloat32ProductsAndUpdater) {
  for (const auto& [dtype, tiny] :
       {std::pair(DataType::kFloat32, 0x1p-140), {DataType::kFloat64, 0x1p-1060}}) {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", dtype, {1});
    const SDVariable w = graph.Variable("w", NDArray::Zeros({1}, dtype));
    Trainer trainer(graph, Sum(x * w) + Sum(Log(x)), Sgd{1});
    EXPECT_NEAR(trainer.Step({{"x", NDArray::Full({1}, tiny, dtype)}}), std::log(tiny), 1e-4);
    EXPECT_EQ(w.value().Item(), dtype == DataType::kFloat64 ? -tiny : 0);
  }
}

TEST_P(RefusalTest, FitBlamesTheRowAndGoesOn) {
  Graph graph = Classifier();
  const Feeds rows = Examples(12);
  rows.at("x").At(5).At(0).Fill(kInfinity);
  Trainer trainer(graph, graph.Losses().front(), Adam{}, options());
  std::vector<std::string> refusals;
  AfterEachStep listener([&](const FitStatus& status) {
    refusals.push_back(status.refusal);
    return kContinue;
  });
  Fit(trainer, ArrayData(rows),
      {.batch_size = 4, .shuffle = false, .show_progress = false, .listeners = {listener}});
  EXPECT_THAT(refusals, testing::ElementsAre("", HasSubstr("rows [4, 5, 6, 7]"), ""));
  EXPECT_THAT(refusals[1], HasSubstr("Row 5 of \"x\" holds inf"));
  EXPECT_TRUE(AllFinite(Flat(graph)));
}

}  // namespace
}  // namespace cotangent
