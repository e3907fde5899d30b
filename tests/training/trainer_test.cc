#include <atomic>
#include <thread>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

class TrainerTest : public DeviceTest {
 protected:
  // The losses of some steps, by a new trainer.
  NDArray Train(Graph& model, const Updater& updater, int steps) const {
    Trainer trainer(model, model.Get("loss"), updater, options());
    std::vector<double> losses(steps);
    for (double& value : losses) value = trainer.Step(batch);
    return NDArray::From({steps}, losses);
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch", 3});
  SDVariable y = graph.Placeholder("y", DataType::kFloat64, {"batch"});
  SDVariable w = graph.Variable("w", ParseArray("[1, -2, 0.5]"));
  SDVariable loss = MeanSquaredError(Tanh(MatMul(x, w)), y).Rename("loss");
  Feeds batch = {{"x", ParseArray("[[1, 2, 3], [-1, 0.5, 2]]")}, {"y", ParseArray("[1, -1]")}};
};

COTANGENT_ON_EACH_DEVICE(TrainerTest);

TEST_P(TrainerTest, ResumesToTheSameBits) {
  for (const Updater& updater : {Updater(Sgd{0.1, 0.9}), Updater(Adam{0.1})}) {
    Graph unbroken = graph.Clone();
    Graph broken = graph.Clone();
    Train(unbroken, updater, 5);
    Train(broken, updater, 2);
    Graph loaded = Reloaded(broken);
    Graph cloned = broken.Clone();
    for (Graph* resumed : {&broken, &loaded, &cloned}) {
      Train(*resumed, updater, 3);
      EXPECT_TRUE(Identical(resumed->Get("w").value(), unbroken.Get("w").value()));
      EXPECT_EQ(Trainer(*resumed, resumed->Get("loss"), updater).steps_taken(), 5);
    }
  }
}

TEST_P(TrainerTest, AnotherKindOfUpdaterStartsAfresh) {
  Graph fresh = graph.Clone();
  Train(graph, Adam{}, 2);
  Train(graph, Sgd{}, 1);
  fresh.Get("w").SetValue(w.value());
  EXPECT_TRUE(Identical(Train(graph, Adam{}, 3), Train(fresh, Adam{}, 3)));
}

TEST_P(TrainerTest, AFailedStepChangesNothing) {
  const SDVariable count = graph.Variable("count", ParseArray("0"), {.trainable = false});
  graph.UpdateOnStep(count, count + 1);
  Trainer trainer(graph, Check(loss, y < 5, "a target is too large."), Adam{}, options());
  trainer.Step(batch);
  const std::string before = Serialize(graph);

  batch["y"] = ParseArray("[1, 9]");
  EXPECT_REFUSED(trainer.Step(batch), kOutOfRange, "a target is too large.");
  EXPECT_REFUSED(trainer.Step({}), kInvalidArgument, "need a feed");
  EXPECT_TRUE(Serialize(graph) == before);
  EXPECT_EQ(trainer.steps_taken(), 1);
}

TEST_P(TrainerTest, TouchesOnlyTheTrainableWeightsBehindTheLoss) {
  const SDVariable frozen = graph.Variable("frozen", ParseArray("2"), {.trainable = false});
  const SDVariable unused = graph.Variable("unused", ParseArray("3"));
  const SDVariable total = w * frozen;
  const size_t variables = graph.Variables().size();
  EXPECT_EQ(Trainer(graph, total, Sgd{.learning_rate = 0.5}, options()).Step({}), -1);
  EXPECT_TRUE(IsClose(w.value(), "[0, -3, -0.5]"));
  EXPECT_TRUE(IsClose(Session(graph).Eval({}, Stack({frozen, unused})), "[2, 3]"));
  EXPECT_EQ(graph.Variables().size(), variables + 1);
  EXPECT_TRUE(graph.Losses().at(0).Is(total));
}

TEST_P(TrainerTest, UpdatesReadTheStateFromBeforeTheStep) {
  const SDVariable a = graph.Variable("a", ParseArray("[1, 2, 3]"), {.trainable = false});
  const SDVariable b = graph.Variable("b", ParseArray("[4, 5, 6]"), {.trainable = false});
  const SDVariable c = graph.Variable("c", ParseArray("[7, 8, 9]"), {.trainable = false});
  graph.UpdateOnStep(a, w);
  graph.UpdateOnStep(b, a);
  graph.UpdateOnStep(c, Reverse(c, 0) + b);
  Train(graph, Sgd{}, 1);
  EXPECT_TRUE(IsClose(a.value(), "[1, -2, 0.5]"));
  EXPECT_TRUE(IsClose(b.value(), "[1, 2, 3]"));
  EXPECT_TRUE(IsClose(c.value(), "[13, 13, 13]"));
}

TEST_P(TrainerTest, RunningStatisticsMoveOnlyInTraining) {
  const SDVariable features = graph.Placeholder("features", DataType::kFloat32, {-1, 2});
  const SDVariable scale = graph.Variable("scale", Array("[1, 1]"));
  const SDVariable mean = graph.Variable("mean", Array("[0, 0]"), {.trainable = false});
  const SDVariable variance = graph.Variable("variance", Array("[1, 1]"), {.trainable = false});
  const SDVariable out =
      BatchNormTraining(features, scale, scale,
                        {.running_mean = mean, .running_variance = variance, .momentum = 0.25})
          .output;
  // The means are 3 and 4, and the unbiased variances 7 and 0.
  const Feeds feeds = {{"features", Array("[[1, 4], [2, 4], [6, 4]]")}};
  Session(graph, options()).Eval(feeds, out);
  EXPECT_TRUE(IsClose(mean.value(), "[0, 0]"));

  Trainer trainer(graph, out, Sgd{}, options());
  trainer.Step(feeds);
  trainer.Step(feeds);
  EXPECT_TRUE(IsClose(mean.value(), "[1.3125, 1.75]"));
  EXPECT_TRUE(IsClose(variance.value(), "[3.625, 0.5625]"));
}

TEST_P(TrainerTest, AdamMovesSixteenBitWeightsWithTinyGradients) {
  const SDVariable half = graph.Variable("half", Array("[1]", DataType::kFloat16));
  Trainer(graph, half * 1e-4, Adam{.learning_rate = 0.25}, options()).Step({});
  EXPECT_TRUE(IsClose(half.value(), "[0.75]"));
}

TEST_P(TrainerTest, RefusesWhatCannotBeTrained) {
  EXPECT_REFUSED(Trainer(graph, Sum(x), Sgd{}), kInvalidArgument, "no trainable variable");
  EXPECT_REFUSED(Trainer(graph, loss > 0, Sgd{}), kTypeMismatch, "must be a float");
  EXPECT_REFUSED(Trainer(graph, loss, Sgd{.learning_rate = -1}), kInvalidArgument, "learning_rate");
  EXPECT_REFUSED(Trainer(graph, loss, Adam{.beta2 = 1}), kInvalidArgument, "beta2");
  EXPECT_REFUSED(graph.UpdateOnStep(w, w), kInvalidArgument, "trainable = false");
  EXPECT_TRUE(graph.Losses().empty());
}

// Each step adds 1 to every element of one weight and takes 1 from the other, so a reader that saw
// part of a step would get a sum other than 0. The readers never pause, and must not starve it.
TEST_P(TrainerTest, SessionsSeeWholeStepsWhileItTrains) {
  constexpr int kSteps = 50;
  const SDVariable up = graph.Variable("up", NDArray::Zeros({20'000}));
  const SDVariable down = graph.Variable("down", NDArray::Zeros({20'000}));
  const SDVariable imbalance = Max(Abs(up + down));
  Trainer trainer(graph, Sum(down - up), Sgd{.learning_rate = 1}, options());
  const Session session(graph, {.device = GetParam(), .threads = 1});

  std::atomic<int> reads = 0;
  const auto read = [&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++reads) EXPECT_EQ(session.Eval({}, imbalance).Item(), 0);
  };
  std::array<std::jthread, 6> readers;
  for (std::jthread& reader : readers) reader = std::jthread(read);
  for (int step = 0; step < kSteps; ++step) {
    for (const int seen = reads; reads == seen;) std::this_thread::yield();
    trainer.Step({});
  }
  EXPECT_EQ(up.value().Get({-1}), kSteps);
}

TEST_P(TrainerTest, AdamCountsEachWeightsOwnSteps) {
  Train(graph, Adam{}, 50);
  const SDVariable late = graph.Variable("late", ParseArray("[0]"));
  const SDVariable rival = graph.Variable("rival", ParseArray("[0]"));
  Trainer first(graph, late * 1, Adam{.learning_rate = 0.1}, options());
  Trainer second(graph, rival * 1, Adam{.learning_rate = 0.1}, options());
  for (int step = 0; step < 3; ++step) {
    first.Step({});
    second.Step({});
  }
  EXPECT_TRUE(IsClose(late.value(), "[-0.3]"));
  EXPECT_TRUE(IsClose(rival.value(), "[-0.3]"));
}

TEST_P(TrainerTest, AnEmptyBatchLeavesRunningStatisticsAlone) {
  const SDVariable mean = graph.Variable("mean", ParseArray("[1, 2, 3]"), {.trainable = false});
  const SDVariable normed = BatchNormTraining(x, w, w, {.running_mean = mean}).output;
  Trainer(graph, Sum(normed), Sgd{}, options())
      .Step({{"x", NDArray::Zeros({0, 3}, DataType::kFloat64)}});
  EXPECT_TRUE(IsClose(mean.value(), "[1, 2, 3]"));
}

}  // namespace
}  // namespace cotangent
