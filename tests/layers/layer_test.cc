// What all layers have in common: names, seeds, sharing and errors.

#include "cotangent/tests/layers/fixture.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using LayerTest = LayerFixture;

TEST_F(LayerTest, WeightsAndOutputsAreNamedInNestedScopes) {
  const nn::Sequential net{nn::Conv(4, 3), Relu, nn::MaxPool(2), nn::Flatten(),
                           nn::Sequential("head", {nn::Dense(5), Gelu, nn::Dense(3)})};
  const SDVariable x = Random({2, 1, 6, 6});
  EXPECT_EQ(net(x).name(), "sequential/output");
  EXPECT_THAT(Names(net.weights()),
              ElementsAre("sequential/conv/weights", "sequential/conv/bias",
                          "sequential/head/dense/weights", "sequential/head/dense/bias",
                          "sequential/head/dense_1/weights", "sequential/head/dense_1/bias"));
  EXPECT_EQ(graph.Get("sequential/max_pool/output").shape(), (Dims{2, 4, 2, 2}));
  EXPECT_TRUE(net.weight("conv/bias").Is(net.layers()[0].weight("bias")));
  EXPECT_EQ(graph.Match("*/bias").size(), 3);
  EXPECT_EQ(graph.Freeze(net.layers()[4].name()).size(), 4);
  EXPECT_EQ(net(x).name(), "sequential/output_1");
  EXPECT_EQ(graph.Variables(VariableKind::kVariable).size(), 6);
  EXPECT_REFUSED(net.weight("conv/bais"), kNotFound, "Did you mean \"conv/bias\"?");
}

TEST_F(LayerTest, AScopeStaysTakenWhenItsOutputIsRenamed) {
  const SDVariable x = Random({2, 3});
  nn::Dense(2, {.bias = false})(x).Rename("logits");
  EXPECT_EQ(nn::Dense(2)(x).name(), "dense_1/output");
  EXPECT_REFUSED(nn::Dense(2, {.name = "dense"})(x), kAlreadyExists, "apply one layer twice");
  const Graph::NameScope scope(graph, "outer");
  EXPECT_EQ(nn::Dense(2)(x).name(), "outer/dense/output");
}

TEST_F(LayerTest, NumbersPassOverTheScopesThatHoldArrays) {
  const SDVariable x = Random({2, 3});
  graph.Variable("loose", NDArray::Zeros({1})).Rename("dense_1/table");
  graph.Variable("dense_2/table", NDArray::Zeros({1})).Rename("dense_2x/table");
  graph.Placeholder("dense_3/input", DataType::kFloat32, {1});
  for (const char* expected : {"dense", "dense_2", "dense_3", "dense_4"})
    EXPECT_EQ(nn::Dense(2)(x).name(), std::string(expected) + "/output");
}

TEST_F(LayerTest, FirstWeightsFollowFromTheSeedAndTheName) {
  const auto draw = [](uint64_t seed, bool with_other_layers, const char* name = "") {
    Graph fresh;
    SetRandomSeed(fresh, seed);
    const SDVariable x = fresh.Placeholder("x", DataType::kFloat32, {"batch", 4});
    if (with_other_layers)
      nn::Sequential{nn::Dropout(0.5), nn::Dense(4)}(nn::Dense(4, {.name = "other"})(x));
    const nn::Dense dense(4, {.name = name});
    dense(x);
    return dense.weight("weights").value();
  };
  EXPECT_TRUE(Identical(draw(1, false), draw(1, true)));
  EXPECT_FALSE(AllClose(draw(1, false), draw(2, false)));
  EXPECT_FALSE(AllClose(draw(1, false), draw(1, false, "dense_1")));
}

TEST_F(LayerTest, DefaultDistributionsArePyTorchs) {
  const SDVariable x = Random({1, 40, 64});
  const struct {
    nn::Layer layer;
    const char* weight;
    double bound;
  } kRows[] = {
      {nn::Dense(200), "weights", 1 / 8.0},
      {nn::Dense(200), "bias", 1 / 8.0},
      {nn::Conv(200, 5, {.groups = 2}), "bias", 1 / 10.0},
      {nn::ConvTranspose(50, 4, {.groups = 2}), "weights", 1 / 10.0},
      {nn::Gru(25), "layer0/input/weights", 1 / 5.0},
      {nn::MultiHeadAttention(2), "key/weights", std::sqrt(6.0 / (64 + 3 * 64))},
      {nn::MultiHeadAttention(2), "projection/weights", 1 / 8.0},
  };
  for (const auto& [layer, weight, bound] : kRows) {
    layer(x);
    const double greatest = Max(Abs(layer.weight(weight).value())).Item();
    EXPECT_LE(greatest, bound) << layer.name();
    EXPECT_GT(greatest, 0.95 * bound) << layer.name();
  }
}

TEST_F(LayerTest, InitializersTakeThePlaceOfTheDefaults) {
  const SDVariable x = Random({1, 50});
  const auto first = [&](const nn::Initializer& initializer) {
    const nn::Dense dense(50, {.initializer = initializer, .bias_initializer = 0.25});
    dense(x);
    EXPECT_EQ(dense.weight("bias").value().Get({7}), 0.25);
    return dense.weight("weights").value();
  };
  EXPECT_NEAR(StandardDeviation(first(kHeNormal)).Item(), 0.2, 0.01);
  EXPECT_NEAR(Mean(first(NDArray::Uniform{2, 4})).Item(), 3, 0.05);
  EXPECT_EQ(Sum(first(NDArray::Ones({50, 50}, DataType::kFloat32))).Item(), 2500);
  const NDArray q = first(nn::Initializer::Orthogonal());
  EXPECT_TRUE(AllClose(MatMul(q, q.Transpose()), first(nn::Initializer::Identity()), {0, 1e-12}));
}

TEST_F(LayerTest, WeightsFollowTheInputsFloatType) {
  for (const DataType dtype : {DataType::kBFloat16, DataType::kFloat32, DataType::kFloat64}) {
    const nn::Sequential net{nn::Conv(4, 1), nn::BatchNorm(), nn::Lstm(2),
                             nn::TransformerBlock(1, 3)};
    EXPECT_EQ(net(Random({2, 3, 5}, dtype)).dtype(), dtype);
    for (const SDVariable& weight : net.weights()) EXPECT_EQ(weight.dtype(), dtype);
  }
}

TEST_F(LayerTest, WeightsAreSharedWithLoopsBranchesAndRecomputation) {
  const SDVariable x = Random({2, 3});
  const nn::Sequential net{nn::Dense(3), nn::Dropout(0.5), Tanh};
  const auto step = [&](const Values& state, const Values&) { return ScanResult{{net(state[0])}}; };
  SDVariable y = Scan({x}, {}, step, {.length = 2}).state[0];
  y = Cond(Sum(Square(x)) > 0, [&] { return Values{net(y)}; }, [&] { return Values{y}; })[0];
  y = Recompute({y}, [&](const Values& in) { return Values{net(in[0])}; })[0];
  const SDVariable plain = net(net(net(net(x))));
  ASSERT_EQ(graph.TrainableVariables().size(), 2);
  const SDVariable weights = net.weight("dense/weights");
  EXPECT_TRUE(Agree(y, plain));
  EXPECT_TRUE(Agree(Gradient(y, weights), Gradient(plain, weights)));
  EXPECT_TRUE(Identical(Session(Deserialize(Serialize(graph))).Run(feeds, {y.name()}).at(y.name()),
                        Eval(y)));
}

TEST_F(LayerTest, ACustomLayerHasWeightsAndLayersOfItsOwn) {
  const nn::Dense inner(3);
  const nn::Custom gated("gated", [=](const nn::Context& layer, const SDVariable& x) {
    return x + layer.Weight("gain", {layer.Size(x, -1)}, 2) * inner(x);
  });
  const SDVariable x = Random({2, 3});
  gated(x);
  EXPECT_TRUE(Agree(gated(x), x + 2 * inner(x)));
  EXPECT_THAT(Names(gated.weights()), testing::UnorderedElementsAre(
                                          "gated/gain", "gated/dense/weights", "gated/dense/bias"));
}

TEST_F(LayerTest, ALayerThatEachApplicationWouldConstructAnewIsRefused) {
  const nn::Sequential net{[](const SDVariable& x) { return nn::Dense(3)(x); }};
  const SDVariable y = net(Random({2, 3}));
  EXPECT_REFUSED(net(y), kInvalidArgument, "Construct it outside the function");
}

TEST_F(LayerTest, AnInputThatDoesNotFitIsRefusedAtTheUsersLine) {
  const nn::Sequential net{Relu, nn::Dense(2)};
  net(Random({2, 3}));
  const std::string line = std::to_string(__LINE__ + 1);
  const auto apply = [&](const SDVariable& x) { return net(x); };
  EXPECT_REFUSED(apply(Random({2, 4})), kShapeMismatch,
                 "layer_test.cc:" + line +
                     ": dense \"sequential/dense\": it was first applied to an input of another "
                     "size: sequential/dense/weights is float64[3, 2]");
  EXPECT_REFUSED(apply(Random({2, 3}, DataType::kFloat32)), kTypeMismatch, "another type");
  EXPECT_REFUSED(apply(graph.Placeholder("open", DataType::kFloat64, {2, "n"})), kShapeMismatch,
                 "a fixed number of features");
  Graph other;
  EXPECT_REFUSED(apply(other.Placeholder("x", DataType::kFloat64, {2, 3})), kInvalidArgument,
                 "in another graph");
  EXPECT_REFUSED(apply({}), kInvalidArgument, line + ": sequential: this SDVariable is empty");
}

TEST_F(LayerTest, ARefusedLayerLeavesTheGraphAsItWas) {
  const SDVariable x = Random({2, 6, 4});
  const struct {
    nn::Layer layer;
    ErrorCode code;
    const char* text;
  } kRows[] = {
      {nn::Dense(0), ErrorCode::kInvalidArgument, "units must be at least 1"},
      {nn::Dense(2, {.bias_initializer = NDArray::Ones({3})}), ErrorCode::kShapeMismatch, "bias"},
      {nn::Conv(2, 9), ErrorCode::kShapeMismatch, "layer_test.cc"},
      {nn::Conv(2, {3, 3}), ErrorCode::kShapeMismatch, "each of the 1 spatial axes"},
      {nn::Conv(4, 1, {.groups = 4}), ErrorCode::kShapeMismatch, "4 groups must divide"},
      {nn::GroupNorm(4), ErrorCode::kShapeMismatch, "groups"},
      {nn::LayerNorm({.axes = 4}), ErrorCode::kShapeMismatch, "from axis -4"},
      {nn::BatchNorm({.momentum = 2}), ErrorCode::kInvalidArgument, "momentum"},
      {nn::Dropout(-1), ErrorCode::kInvalidArgument, "rate"},
      {nn::Embedding(3, 2), ErrorCode::kTypeMismatch, "takes integers"},
      {nn::TiedDense(nn::Embedding(3, 4)), ErrorCode::kInvalidArgument, "embedding first"},
      {nn::PositionEmbedding(5), ErrorCode::kShapeMismatch, "5 positions"},
      {nn::Lstm(2, {.layers = 0}), ErrorCode::kInvalidArgument, "number of layers"},
      {nn::TransformerBlock(3, 8), ErrorCode::kShapeMismatch, "3 heads do not divide"},
      {nn::Sequential{Relu, nn::MaxPool({2, 2})}, ErrorCode::kInvalidArgument, "layer_test.cc"},
  };
  for (const auto& row : kRows) {
    EXPECT_TRUE(Refuses([&] { row.layer(x); }, row.code, row.text)) << row.text;
    EXPECT_THAT(Names(graph.Variables()), ElementsAre("x0")) << row.text;
  }
}

TEST_F(LayerTest, ARefusedSequentialKeepsOnlyTheWeightsOfTheLayersThatFitted) {
  const nn::Sequential net{nn::Conv(2, 1), nn::Flatten(), nn::Dense(1)};
  EXPECT_REFUSED(net(graph.Placeholder("open", DataType::kFloat64, {1, 3, "n"})), kShapeMismatch,
                 "symbolic");
  EXPECT_THAT(Names(graph.Variables()),
              ElementsAre("open", "sequential/conv/weights", "sequential/conv/bias"));
  EXPECT_EQ(net(Random({1, 3, 4})).name(), "sequential/output");
  EXPECT_EQ(graph.TrainableVariables().size(), 4);
}

}  // namespace
}  // namespace cotangent
