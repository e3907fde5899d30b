// Running statistics, and 16-bit variables.

#include <cmath>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;

// A batch norm of one channel in the scope "norm", and a weight outside it.
struct Normed {
  explicit Normed(DataType type = DataType::kFloat32, bool has_weights = true) : dtype(type) {
    x = graph.Placeholder("x", dtype, {"batch", 1});
    head = graph.Variable("head", NDArray::Ones({}, dtype));
    const Graph::NameScope scope(graph, "norm");
    const auto affine = [&](const char* name, double value) {
      const NDArray array = NDArray::Full({1}, value, dtype);
      return has_weights ? graph.Variable(name, array) : graph.Constant(name, array);
    };
    scale = affine("scale", 1);
    bias = affine("bias", 0);
    mean = graph.Variable("mean", NDArray::Zeros({1}, dtype), {.trainable = false});
    variance = graph.Variable("variance", NDArray::Ones({1}, dtype), {.trainable = false});
  }
  SDVariable Of(const SDVariable& input, double momentum = 0.1) const {
    return BatchNormLayer(input, scale, bias, mean, variance, {.epsilon = 0, .momentum = momentum});
  }
  Feeds Batch() const { return {{"x", Array("[[9], [11]]", dtype)}}; }

  DataType dtype;
  Graph graph;
  SDVariable x, head, scale, bias, mean, variance;
};

using StatisticsTest = DeviceTest;
COTANGENT_ON_EACH_DEVICE(StatisticsTest);

TEST_P(StatisticsTest, AFrozenBatchNormStaysAsItIsAndNormalisesByThat) {
  for (const bool has_weights : {true, false}) {
    for (const bool recomputes : {false, true}) {
      Normed model(DataType::kFloat32, has_weights);
      const auto layer = [&](const Values& in) { return Values{model.Of(in[0])}; };
      const Values y = recomputes ? Recompute({model.x}, layer) : layer({model.x});
      model.graph.SetLosses({Mean(model.head * y[0])});
      model.graph.Freeze("norm");
      Graph graph = Reloaded(model.graph);
      EXPECT_EQ(Trainer(graph, graph.Losses().front(), Sgd{0}, options()).Step(model.Batch()), 10);
      EXPECT_EQ(graph.Get("norm/mean").value().Item(), 0);
      EXPECT_EQ(graph.Get("norm/variance").value().Item(), 1);
    }
  }
}

TEST_P(StatisticsTest, SoDoesOneThatWasBuiltForTrainingAlone) {
  Normed model;
  const SDVariable y =
      BatchNormTraining(model.x, model.scale, model.bias, {0, model.mean, model.variance}).output;
  model.graph.Freeze("norm");
  EXPECT_EQ(Trainer(model.graph, Mean(model.head * y), Sgd{0}, options()).Step(model.Batch()), 10);
  EXPECT_EQ(model.mean.value().Item(), 0);
}

TEST_P(StatisticsTest, ItMovesAgainOnceItIsUnfrozenAndIfItWasNeverFrozen) {
  Normed model;
  Trainer trainer(model.graph, Mean(model.head * model.Of(model.x)), Sgd{0}, options());
  const Values frozen = model.graph.Freeze("norm");
  EXPECT_EQ(trainer.Step(model.Batch()), 10);
  for (const SDVariable& weight : frozen) weight.Unfreeze();
  EXPECT_EQ(trainer.Step(model.Batch()), 0);
  EXPECT_EQ(model.mean.value().Item(), 1);

  Normed plain(DataType::kFloat32, /*has_weights=*/false);
  Trainer(plain.graph, Mean(plain.head * plain.Of(plain.x)), Sgd{0}, options()).Step(plain.Batch());
  EXPECT_EQ(plain.mean.value().Item(), 1);
}

TEST_P(StatisticsTest, ALayerThatIsAppliedAgainUpdatesThemInOrder) {
  Normed model;
  const SDVariable again = model.graph.Placeholder("again", DataType::kBool, {});
  const SDVariable first = model.Of(model.x, 0.5);
  const SDVariable second = model.Of(2 * model.x, 0.5);
  const Values third = Cond(
      again, [&] { return Values{model.Of(4 * model.x, 0.5)}; }, [&] { return Values{first}; });
  model.graph.SetLosses({Mean(model.head * (first + second + third[0]))});
  for (const bool is_taken : {false, true}) {
    Graph graph = Reloaded(model.graph);
    Feeds batch = model.Batch();
    batch["again"] = NDArray::Scalar(is_taken);
    Trainer(graph, graph.Losses().front(), Sgd{0}, options()).Step(batch);
    EXPECT_EQ(graph.Get("norm/mean").value().Item(), is_taken ? 26.25 : 12.5);
    EXPECT_EQ(graph.Get("norm/variance").value().Item(), is_taken ? 18.375 : 4.75);
  }
}

TEST_P(StatisticsTest, SixteenBitVariablesAddUpChangesTooSmallForThem) {
  for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16}) {
    Normed model(dtype);
    model.mean.SetValue(NDArray::Full({1}, 8, dtype));
    model.graph.SetLosses({model.head + Mean(model.Of(model.x, 0x1p-10))});
    Trainer(model.graph, model.graph.Losses().front(), Sgd{0x1p-13}, options()).Step(model.Batch());
    Graph graph = Reloaded(model.graph);
    Trainer trainer(graph, options());
    for (int step = 1; step < 128; ++step) trainer.Step(model.Batch());
    EXPECT_EQ(graph.Get("head").value().Item(), 1 - 0x1p-6);
    EXPECT_EQ(graph.Get("norm/mean").value().Item(),
              NDArray::Scalar(10 - (2 * std::pow(1 - 0x1p-10, 128))).Cast(dtype).Item());

    graph.Get("head").SetValue(NDArray::Full({}, 0x1p-10, dtype));
    trainer.Step(model.Batch());
    EXPECT_EQ(graph.Get("head").value().Item(), 0x1p-10 - 0x1p-13);
  }
}

}  // namespace
}  // namespace cotangent
