// What a step does beside its updater: refusing, accumulating, narrowing and watching.

#include "cotangent/tests/training/fixture.h"
#include "cotangent/training/step/counters.h"

namespace cotangent {
namespace {

using StepTest = DeviceTest;
COTANGENT_ON_EACH_DEVICE(StepTest);

TEST_P(StepTest, ANonFiniteLossChangesNothingAndSaysSo) {
  for (const int64_t accumulate : {1, 2}) {
    Graph graph = Classifier({.noisy = true});
    Trainer trainer(graph, graph.Losses(), {.accumulate = accumulate}, options());
    for (int step = 0; step < 2; ++step) {
      Feeds batch = Examples(8);
      EXPECT_TRUE(trainer.TryStep(batch));
      const std::string before = Serialize(graph);
      batch["x"].Set({2, 1}, NAN);
      EXPECT_REFUSED(trainer.Step(batch), kNumerical,
                     "the loss of this training step is not finite");
      EXPECT_FALSE(trainer.TryStep(batch));
      EXPECT_TRUE(Serialize(graph) == before);
    }
  }
}

TEST_P(StepTest, ANormLimitAlsoRefusesGradientsThatAreNotFinite) {
  Graph graph;
  const SDVariable w = graph.Variable("w", ParseArray("[0, 4]"));
  Trainer trainer(graph, Sqrt(w), {.updater = Sgd{1}, .clip = {.norm = INFINITY}}, options());
  EXPECT_REFUSED(trainer.Step({}), kNumerical, "a gradient of this training step is not finite");
  w.SetValue(ParseArray("[1, 4]"));
  trainer.Step({});
  EXPECT_TRUE(IsClose(w.value(), "[0.5, 3.75]"));
}

// `AsDims` adds a node that has no outputs.
TEST_P(StepTest, SizesMayDependOnValuesInALoopAndOutside) {
  for (const TrainingSettings& settings :
       {TrainingSettings{.updater = Sgd{1}},
        {.updater = Sgd{1}, .accumulate = 2},
        {.updater = Sgd{1}, .compute_type = DataType::kFloat16}}) {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch"});
    const SDVariable w = graph.Variable("w", ParseArray("2"));
    const auto add_those_above = [&](const auto& state, const auto&) {
      return ScanResult{.state = {state[0] + Sum(Compress(x, x > state[0]))}};
    };
    const SDVariable start = Sum(Compress(x, x < 0) * w);
    graph.SetLosses(Scan({start}, {}, add_those_above, {.length = 1}).state);
    Trainer(graph, graph.Losses(), settings, options()).Flush();

    Graph loaded = Reloaded(graph);
    Trainer trainer(loaded, options());
    EXPECT_EQ(trainer.Step({{"x", ParseArray("[-1, 5, -2]")}}), -4);
    trainer.Flush();
    EXPECT_EQ(trainer.Step({{"x", ParseArray("[3, 4]")}}), 7);
    EXPECT_TRUE(IsClose(loaded.Get("w").value(), "5"));
  }
}

TEST_P(StepTest, AccumulatedBatchesMakeOneLargeOne) {
  const Feeds all = Examples(12, 1, DataType::kFloat64);
  Graph whole = Classifier({.dtype = DataType::kFloat64});
  Graph parts = whole.Clone();
  TrainingSettings settings = {.updater = Nesterov{ExponentialDecay{0.5, 0.5}},
                               .clip = {.norm = 0.3}};
  Trainer large(whole, whole.Losses(), settings, options());
  settings.accumulate = 3;
  Trainer small(parts, parts.Losses(), settings, options());
  for (int update = 0; update < 2; ++update) {
    const NDArray before = Flat(parts);
    small.Step(Rows(all, {0, 5}), {.weight = 5});
    small.Step(Rows(all, {5, 10}), {.weight = 5});
    EXPECT_TRUE(Identical(Flat(parts), before));
    parts = Reloaded(parts);
    small = Trainer(parts, options());
    small.Step(Rows(all, {10, 12}), {.weight = 2});
    large.Step(all);
    EXPECT_TRUE(AllClose(Flat(parts), Flat(whole), {1e-12, 1e-14}));
  }
  small.Step(all);
  small.Flush();
  small.Flush();
  large.Step(all);
  EXPECT_TRUE(AllClose(Flat(parts), Flat(whole), {1e-12, 1e-14}));
  EXPECT_EQ(small.steps_taken(), 3);
  EXPECT_REFUSED(small.Step(all, {.weight = 0}), kInvalidArgument, "weight");
}

// 1 + 2^-12 is 1 in either 16-bit type, and a change of 2^-20 would be lost on it.
TEST_P(StepTest, MixedPrecisionRoundsProductsButNotWeights) {
  for (const DataType dtype : {DataType::kBFloat16, DataType::kFloat16}) {
    Graph graph;
    const SDVariable w = graph.Variable("w", NDArray::Full({1, 1}, 1 + 0x1p-12));
    const SDVariable loss = MatMul(graph.Constant(NDArray::Full({1, 1}, 1 + 0x1p-12)), w);
    Trainer trainer(graph, loss, {.updater = Sgd{0x1p-20}, .compute_type = dtype}, options());
    EXPECT_EQ(trainer.Step({}), 1);
    EXPECT_EQ(w.value().Item(), 1 + 0x1p-12 - 0x1p-20);
    EXPECT_GT(Session(graph).Eval({}, loss).Item(), 1);
  }
}

TEST_P(StepTest, MixedPrecisionFollowsFloat32ThroughConvolutionsAttentionAndLoops) {
  const auto change = [&](std::optional<DataType> dtype) {
    Graph graph;
    const SDVariable image = graph.Constant(NDArray::RandomNormal({2, 2, 4, 4}, 1));
    const SDVariable filters =
        graph.Variable("filters", RandomWeights({3, 2, 3, 3}, kLecunNormal, 2));
    const SDVariable mix = graph.Variable("mix", RandomWeights({4, 4}, kLecunNormal, 3));
    const SDVariable rows = Reshape(Conv2d(image, filters), {2, 3, 4});
    const auto body = [&](const auto& state, const auto&) {
      return ScanResult{{Tanh(MatMul(state[0], mix))}};
    };
    const SDVariable out = Scan({Attention(rows, rows, rows)}, {}, body, {.length = 2}).state[0];
    const NDArray before = Flat(graph);
    Trainer(graph, Mean(Square(out)), {.updater = Sgd{1}, .compute_type = dtype}, options())
        .Step({});
    return Flat(graph) - before;
  };
  const NDArray exact = change(std::nullopt);
  EXPECT_TRUE(AllClose(change(DataType::kBFloat16), exact, {0, 4e-3}));
  EXPECT_TRUE(AllClose(change(DataType::kFloat16), exact, {0, 5e-4}));
  EXPECT_FALSE(AllClose(change(DataType::kFloat16), exact, {0, 1e-6}));
}

TEST_P(StepTest, TheLossScaleKeepsFloat16GradientsFromVanishingAndFromOverflowing) {
  for (const double slope : {0x1p-30, 0x1p20}) {
    Graph graph;
    const SDVariable w = graph.Variable("w", NDArray::Ones({1, 1}));
    const SDVariable loss = MatMul(graph.Constant(NDArray::Ones({1, 1})), w) * slope;
    Trainer(graph, loss, {.updater = Sgd{0.25 / slope}, .compute_type = DataType::kFloat16},
            options())
        .Step({});
    EXPECT_EQ(w.value().Item(), 0.75);
  }
}

TEST_P(StepTest, TheLossScaleDoublesEvery2000UpdatesUpToALimit) {
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Ones({1, 1}));
  const SDVariable loss = MatMul(graph.Constant(NDArray::Ones({1, 1})), w) * 0x1p-30;
  Trainer trainer(graph, loss, {.updater = Sgd{0x1p26}, .compute_type = DataType::kFloat16},
                  options());
  const Counters counters = CountersFor(graph.ir(), "sgd");
  const auto scale_after_a_step = [&] {
    trainer.Step({});
    return ReadCounter(graph.ir(), counters.loss_scale);
  };
  WriteCounter(graph.ir(), counters.steps, 1998);
  for (const double scale : {0x1p16, 0x1p17, 0x1p17}) EXPECT_EQ(scale_after_a_step(), scale);

  WriteCounter(graph.ir(), counters.steps, 3999);
  WriteCounter(graph.ir(), counters.loss_scale, 0x1p24);
  EXPECT_EQ(scale_after_a_step(), 0x1p24);
  EXPECT_EQ(w.value().Item(), 0.75);  // Each step took 1/16, whatever its scale.
}

TEST_P(StepTest, AGradientThatNoScaleMakesFiniteLeavesTheScaleAlone) {
  Graph graph;
  Trainer trainer(graph, Sqrt(graph.Variable("w", NDArray::Zeros({1}))),
                  {.compute_type = DataType::kFloat16}, options());
  const std::string before = Serialize(graph);
  EXPECT_FALSE(trainer.TryStep({}));
  EXPECT_TRUE(Serialize(graph) == before);
}

TEST_P(StepTest, WatchedValuesAreThoseOfTheStep) {
  Line model;
  const SDVariable gradient = Gradient(model.loss, model.w);
  const std::vector<NDArray> expected =
      Session(model.graph).Eval(model.batch, {gradient, model.loss, model.w});
  Trainer trainer(model.graph, model.loss, {.updater = Sgd{}, .clip = {.value = 1e-3}}, options());
  trainer.Watch({"w.grad", "loss", "w"});
  EXPECT_REFUSED(trainer.Watch({"v.grad"}), kNotFound, "\"v\"");
  trainer.Step(model.batch);
  EXPECT_TRUE(AllClose(trainer.watched().at("w.grad"), expected[0]));
  EXPECT_TRUE(AllClose(trainer.watched().at("loss"), expected[1]));
  EXPECT_TRUE(Identical(trainer.watched().at("w"), expected[2]));
}

TEST_P(StepTest, ABatchNormLayerUsesTheBatchInTrainingAndItsRunningStatisticsOtherwise) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 1});
  const SDVariable scale = graph.Variable("scale", Array("[1]"));
  const SDVariable mean = graph.Variable("mean", Array("[0]"), {.trainable = false});
  const SDVariable variance = graph.Variable("variance", Array("[1]"), {.trainable = false});
  const SDVariable y =
      BatchNormLayer(x, scale, ZerosLike(scale), mean, variance, {.epsilon = 0, .momentum = 1})
          .Rename("y");
  const Feeds batch = {{"x", Array("[[1], [3], [5]]")}};
  EXPECT_TRUE(IsClose(Session(graph, options()).Eval(batch, y), "[[1], [3], [5]]"));
  EXPECT_NEAR(Trainer(graph, Square(y), Sgd{0.125}, options()).Step(batch), 3, 1e-5);
  EXPECT_TRUE(IsClose(Session(graph, options()).Eval(batch, y), "[[-0.25], [0], [0.25]]"));
}

}  // namespace
}  // namespace cotangent
