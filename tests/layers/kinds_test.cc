// Each kind of layer, against the ops that it stands for.

#include <set>

#include "cotangent/tests/layers/fixture.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using KindsTest = LayerFixture;

TEST_F(KindsTest, ConvolutionsTakeTheirAxesFromTheInput) {
  EXPECT_EQ(nn::Conv(4, 2)(Random({1, 2, 3, 4, 5})).shape(), (Dims{1, 4, 2, 3, 4}));
  const SDVariable x = Random({2, 7, 6, 4});
  const nn::Conv conv(6, {3, 2}, {.strides = {2}, .pads = {1}, .groups = 2, .channels_last = true});
  const SDVariable y = conv(x);
  EXPECT_EQ(conv.weight("weights").shape(), (Dims{6, 2, 3, 2}));
  EXPECT_TRUE(Agree(y, Conv2d(x, conv.weight("weights"), conv.weight("bias"),
                              {.strides = {2}, .pads = {1}, .groups = 2, .channels_last = true})));

  const nn::ConvTranspose up(6, 3, {.strides = {2}, .output_padding = {1}, .groups = 2});
  EXPECT_EQ(up(Random({1, 4, 5})).shape(), (Dims{1, 6, 12}));
  EXPECT_EQ(up.weight("weights").shape(), (Dims{4, 3, 3}));
}

TEST_F(KindsTest, NormsStandardiseTheirOwnAxes) {
  const SDVariable x = Random({2, 4, 3});
  const auto standard = [](const SDVariable& v, const Dims& axes) {
    const SDVariable centred = v - Mean(v, axes, {.keep_dims = true});
    return centred / Sqrt(Mean(Square(centred), axes, {.keep_dims = true}) + 0.5);
  };
  EXPECT_TRUE(Agree(nn::LayerNorm({.epsilon = 0.5, .axes = 2})(x), standard(x, {1, 2})));
  EXPECT_TRUE(Agree(nn::InstanceNorm({.epsilon = 0.5})(x), standard(x, {2})));
  EXPECT_TRUE(Agree(nn::GroupNorm(2, {.epsilon = 0.5, .scale_initializer = 3})(x),
                    3 * Reshape(standard(Reshape(x, {2, 2, 6}), {2}), x.shape())));
  EXPECT_TRUE(
      Agree(nn::BatchNorm({.epsilon = 0.5, .running_statistics = false, .channels_last = true})(x),
            standard(x, {0, 1})));
  EXPECT_TRUE(Agree(nn::RmsNorm({.epsilon = 0.5})(x),
                    x / Sqrt(Mean(Square(x), -1, {.keep_dims = true}) + 0.5)));
}

TEST_F(KindsTest, ABatchNormMovesItsStatisticsOnceForEachApplicationUntilItIsFrozen) {
  const SDVariable x = graph.Constant(ParseArray("[[2], [6]]"));
  const nn::BatchNorm norm({.momentum = 0.5});
  const SDVariable first = Recompute({x}, [&](const Values& in) { return Values{norm(in[0])}; })[0];
  Trainer trainer(graph, Sum(nn::Dense(1)(first + norm(2 * x))), Sgd{});
  trainer.Step({});
  EXPECT_TRUE(IsClose(norm.weight("running_mean").value(), "[5]"));  // 0, then 2, then 5.
  EXPECT_TRUE(IsClose(norm.weight("running_variance").value(), "[18.25]"));
  graph.Freeze(norm.name());
  trainer.Step({});
  EXPECT_TRUE(IsClose(norm.weight("running_mean").value(), "[5]"));

  const auto step = [&](const Values& state, const Values&) {
    return ScanResult{{norm(state[0])}};
  };
  EXPECT_REFUSED(Scan({x}, {}, step, {.length = 2}), kUnsupported, "inside a loop");
}

TEST_F(KindsTest, DropoutOfWholeChannelsDropsOnlyInTraining) {
  const SDVariable ones = Full(graph, {8, 8, 3}, 1);
  const SDVariable sums = Sum(nn::Dropout(0.5, {.whole_channels = true})(ones), 2);
  EXPECT_THAT(Eval(sums).ToVector<int>(), testing::Each(3));
  const auto dropped = Session(graph, {.training = true}).Eval({}, sums).ToVector<int>();
  EXPECT_THAT(std::set(dropped.begin(), dropped.end()), ElementsAre(0, 6));
}

TEST_F(KindsTest, ThePaddingRowLearnsOnlyThroughATiedLayer) {
  const nn::Embedding embedding(3, 1, {.padding_index = -1, .initializer = 2});
  const SDVariable rows = embedding(Integers("[0, 2, -1, 0, 1]"));
  const SDVariable table = embedding.weight("weights");
  EXPECT_TRUE(IsClose(Eval(rows), "[[2], [0], [0], [2], [2]]"));
  EXPECT_TRUE(IsClose(Eval(Gradient(rows, table)), "[[2], [1], [0]]"));

  const nn::TiedDense head(embedding, {.bias = true});
  const SDVariable scores = head(Full(graph, {1, 1}, 3));
  EXPECT_TRUE(IsClose(Eval(scores), "[[6, 6, 0]]"));
  EXPECT_TRUE(IsClose(Eval(Gradient(scores, table)), "[[3], [3], [3]]"));
  EXPECT_THAT(Names(graph.TrainableVariables()),
              ElementsAre("embedding/weights", "tied_dense/bias"));
}

TEST_F(KindsTest, PositionsServeAnyLengthUpToTheGreatest) {
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"tokens", 1});
  const SDVariable y = nn::PositionEmbedding(3, {.initializer = Array("[[1], [2], [3]]")})(x);
  feeds["x"] = Array("[[10], [20]]");
  EXPECT_TRUE(IsClose(Eval(y), "[[11], [22]]"));
  feeds["x"] = NDArray::Zeros({4, 1});
  EXPECT_REFUSED(Eval(y), kOutOfRange, "position_embedding");
}

TEST_F(KindsTest, ARecurrentStackGoesOnFromItsFinalState) {
  const SDVariable x = Random({2, 5, 3});
  const nn::RecurrentOptions options = {.layers = 2};
  for (const nn::Recurrent& stack : std::vector<nn::Recurrent>{
           nn::Lstm(4, options), nn::Gru(4, options), nn::Rnn(4, GateFunction::kRelu, options)}) {
    const nn::RecurrentOutputs start = stack.Run(Slice(x, 1, {0, 2}));
    EXPECT_TRUE(Agree(stack(Slice(x, 1, {2}), {.hidden = start.hidden, .cell = start.cell}),
                      Slice(stack(x), 1, {2})));
    EXPECT_EQ(stack.weights().size(), 8);
    EXPECT_REFUSED(stack(x, {.hidden = start.last}), kShapeMismatch, "here [2, 2, 4]");
  }
}

TEST_F(KindsTest, ABidirectionalStackIgnoresStepsBeyondTheLengths) {
  const SDVariable x = Random({2, 5, 3});
  const nn::Lstm lstm(4, {.layers = 2, .bidirectional = true, .last_only = true});
  const nn::RecurrentOutputs padded = lstm.Run(x, {.lengths = Integers("[3, 5]")});
  const SDVariable row = Get(x, {Range{0, 1}, Range{0, 3}});
  EXPECT_TRUE(Agree(Slice(padded.last, 0, {0, 1}), lstm(row)));
  EXPECT_TRUE(Agree(Get(padded.sequence, {Range{0, 1}, Range{0, 3}}), lstm.Run(row).sequence));
  // The backward direction ends at the first step.
  EXPECT_TRUE(Agree(At(padded.hidden, 3), Get(padded.sequence, {kAll, 0, Range{4}})));
}

TEST_F(KindsTest, AttentionSeesOnlyWhatItsMasksAllow) {
  const SDVariable x = Random({1, 4, 6});
  const nn::MultiHeadAttention causal(2, {.causal = true, .key_heads = 1});
  const SDVariable y = causal(x);
  EXPECT_THAT(Names(graph.Outputs()), testing::Not(testing::Contains(testing::HasSubstr("weig"))));
  EXPECT_TRUE(Agree(Slice(y, 1, {0, 2}), causal(Slice(x, 1, {0, 2}))));

  const SDVariable memory = Random({1, 3, 5});
  const nn::MultiHeadAttention cross(3);
  const SDVariable kept = Integers("[[1, 1, 0]]");
  const SDVariable expected = cross(x, {.memory = Slice(memory, 1, {0, 2})});
  EXPECT_TRUE(Agree(cross(x, {.memory = memory, .key_mask = kept}), expected));
  EXPECT_TRUE(Agree(cross(x, {.memory = memory, .mask = kept > 0}), expected));
}

TEST_F(KindsTest, ATransformerBlockIsItsPartsWithResiduals) {
  const SDVariable x = Random({2, 3, 4});
  const SDVariable memory = Random({2, 5, 6});
  for (const nn::NormPlacement norm : {nn::NormPlacement::kPre, nn::NormPlacement::kPost}) {
    const nn::TransformerBlock block(2, 8, {.causal = true, .norm = norm, .activation = Relu});
    const SDVariable y = block(x, {.memory = memory});
    const nn::MultiHeadAttention cross(2);
    const nn::Sequential dense{nn::Dense(8), Relu, nn::Dense(4)};
    const std::vector<std::pair<std::string, nn::Layer>> parts = {
        {"attention", nn::MultiHeadAttention(2, {.causal = true})},
        {"cross_attention",
         nn::Sequential{[&](const SDVariable& h) { return cross(h, {memory}); }}},
        {"feed_forward", dense}};
    SDVariable expected = x;
    for (const auto& [scope, part] : parts) {
      expected = norm == nn::NormPlacement::kPre ? expected + part(nn::LayerNorm()(expected))
                                                 : nn::LayerNorm()(expected + part(expected));
      Values own = graph.VariablesInScope(block.name() + "/" + scope);
      std::erase_if(own, std::not_fn(&SDVariable::trainable));
      ASSERT_EQ(own.size(), part.weights().size());
      for (size_t i = 0; i < own.size(); ++i) part.weights()[i].SetValue(own[i].value());
    }
    EXPECT_TRUE(Agree(y, expected));
  }
}

TEST_F(KindsTest, AStepRunsTheFusedKernels) {
  const nn::Sequential net{nn::Conv(8, 3), nn::BatchNorm(), Relu, nn::Lstm(8),
                           nn::TransformerBlock(2, 16)};
  Trainer trainer(graph, Sum(Square(net(Random({2, 3, 6}, DataType::kFloat32)))), Adam{});
  const std::vector<std::string> kernels = KernelsOf([&] { trainer.Step(feeds); });
  for (const char* kernel : {"batch_norm_training_grad", "lstm_grad", "attention_grad",
                             "layer_norm_grad", "linear+fused"}) {
    EXPECT_THAT(kernels, testing::Contains(testing::HasSubstr(kernel)));
  }
  EXPECT_THAT(kernels, testing::Not(testing::Contains(testing::HasSubstr("(reference)"))));
}

}  // namespace
}  // namespace cotangent
