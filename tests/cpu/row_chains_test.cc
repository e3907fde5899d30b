// Chains of steps that run a tile of rows at a time, against the reference executor.

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <sstream>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

class RowChainsTest : public ::testing::Test {
 protected:
  SDVariable Weight(const Shape& shape) {
    const NDArray values = NDArray::RandomNormal(shape, weights.size() + 1, {0, 0.3}, dtype);
    return weights.emplace_back(graph.Variable("w" + std::to_string(weights.size()), values));
  }

  SDVariable Mlp(SDVariable x, int layers) {
    const int64_t width = x.dim(-1).value();
    for (int i = 0; i < layers; ++i) {
      const SDVariable product = MatMul(x, Weight({width, width}));
      x = Tanh(product + Weight({width}));
    }
    return x;
  }

  // The outputs and the gradients of a loss on the first.
  std::vector<SDVariable> WithGradients(std::vector<SDVariable> outputs) {
    for (const SDVariable& gradient : Gradients(Sum(Sin(outputs[0])), weights))
      outputs.push_back(gradient);
    return outputs;
  }

  // With tiles so small that these graphs get several. Returns the steps that ran outside chains.
  std::vector<std::string> ExpectInSmallTiles(const std::vector<SDVariable>& outputs) {
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval({}, outputs);
    std::ostringstream log;
    for (const auto [threads, tile_bytes] : {std::pair{1, 8}, {2, 300}, {3, 1 << 20}}) {
      log.str("");
      const auto backend = MakeCpuBackend({.threads = threads, .compiler_log = &log},
                                          {.poisoned = true, .row_tile_bytes = tile_bytes});
      const std::vector<NDArray> actual =
          GraphRunner(*backend, graph.ir().shared_from_this(), IdsOf(outputs)).Run({});
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_EQ(DescribeDifference(actual[i], expected[i], {1e-10, 1e-11}), std::nullopt)
            << outputs[i] << " on " << threads << " threads";
      }
    }
    std::vector<std::string> steps;
    std::istringstream plan(log.str().substr(log.str().find("an arena of")));
    for (std::string line; std::getline(plan, line);) {
      if (line.starts_with("  ") && line[2] != ' ')
        steps.push_back(line.substr(2, line.find('(') - 2));
    }
    return steps;
  }

  DataType dtype = DataType::kFloat64;
  Graph graph;
  std::vector<SDVariable> weights;
};

TEST_F(RowChainsTest, EachOpThatKeepsRowsApartRunsInOneChainWithItsGradient) {
  using X = const SDVariable&;
  const std::map<std::string, std::function<SDVariable(X)>> layers = {
      {"matmul", [&](X x) { return MatMul(x, Transpose(x, {0, 1, 3, 2})); }},
      {"softmax", [&](X x) { return Softmax(x, 1) + LogSoftmax(x, -1); }},
      {"logsumexp", [&](X x) { return LogSumExp(x, {1, 3}); }},
      {"max", [&](X x) { return Max(x, 2) + Min(x, 2) + Sum(x, 2); }},
      {"layer_norm", [&](X x) { return LayerNorm(x, Weight({5, 6}), Weight({5, 6})); }},
      {"rms_norm", [&](X x) { return RmsNorm(x, Weight({6})); }},
      {"group_norm", [&](X x) { return GroupNorm(x, Weight({4}), Weight({4}), 2); }},
      {"attention", [&](X x) { return Attention(x, Sin(x), x, {.mask = Weight({5, 5})}); }},
      {"convolution", [&](X x) { return Conv2d(x, Weight({7, 4, 3, 3}), Weight({7})); }},
      {"max_pool", [&](X x) { return MaxPool(x, {2, 2}) + AveragePool(x, {2, 2}); }},
      {"copy",
       [&](X x) { return Pad(Concat({x, Slice(x, 2, {1, 3})}, 2), {0, 1, 0, 0}, {0, 0, 0, 2}); }},
      {"linear+fused", [&](X x) { return Mlp(Reshape(x, {-1, 10}), 1); }},
  };
  for (const auto& [kernel, layer] : layers) {
    SCOPED_TRACE(kernel);
    weights.clear();
    graph = Graph();
    const SDVariable y = layer(Softmax(Weight({27, 4, 5, 6})));
    const std::vector<std::string> steps = ExpectInSmallTiles(WithGradients({Softmax(y)}));
    EXPECT_THAT(steps, Contains("row_chain").Times(1));
    EXPECT_THAT(steps, Not(Contains(HasSubstr(kernel == "copy" ? "pad" : kernel))));
  }
}

TEST_F(RowChainsTest, OpsThatMixRowsComeBetweenChains) {
  const SDVariable x = Mlp(Weight({47, 8}), 2);
  const SDVariable mixed = Softmax(x, 0) + Slice(x, 0, {0, 1}) - Mean(x, 0) + Max(x, 0);
  EXPECT_THAT(ExpectInSmallTiles(WithGradients({Mlp(mixed, 2)})),
              Contains("row_chain").Times(::testing::Ge(2)));
}

TEST_F(RowChainsTest, AValueIsReadBothInRowsAndWhole) {
  const SDVariable square = Weight({24, 24});
  const SDVariable y = MatMul(Tanh(MatMul(square, square)), Transpose(square));
  EXPECT_THAT(ExpectInSmallTiles(WithGradients({y, Transpose(y), MatMul(y, y)})),
              Contains("row_chain"));
}

TEST_F(RowChainsTest, InputsOfAnyLayoutAreSplit) {
  const SDVariable columns = Transpose(Weight({8, 48}));
  const SDVariable repeated = BroadcastTo(Weight({8}), {48, 8});
  const SDVariable reversed = Slice(Weight({96, 8}), 0, {.step = -2});
  EXPECT_THAT(ExpectInSmallTiles(WithGradients({Mlp(columns, 2) * repeated + Mlp(reversed, 2)})),
              Contains("row_chain"));
}

TEST_F(RowChainsTest, ASequenceInABatchOfOneIsSplit) {
  EXPECT_THAT(ExpectInSmallTiles({Mlp(Weight({1, 50, 8}), 3)}), Contains("row_chain"));
}

// The sums of the halves are beyond float16, and each tile's is no whole number of its steps.
TEST_F(RowChainsTest, ASumOfSixteenBitFloatsIsRoundedOnce) {
  const NDArray rows = NDArray::Full({40'002, 16}, 7);
  rows.Slice(0, {20'002, 40'002}).Fill(-7);
  const SDVariable x = graph.Variable("x", rows);
  const SDVariable identity = graph.Constant(NDArray::Ones({16, 16}) / 16);
  for (const DataType narrow : {DataType::kFloat16, DataType::kBFloat16}) {
    const SDVariable y = Sum(Cast(MatMul(MatMul(x, identity), identity), narrow), 0);
    const Session session(graph, {.threads = 2});
    EXPECT_THAT(session.Eval({}, y).ToVector<double>(), ::testing::Each(14));
    EXPECT_LT(session.arena_bytes(), rows.bytes() / 2);
  }
}

TEST_F(RowChainsTest, ALargeBatchInMixedPrecisionTakesMemoryForItsTilesAlone) {
  dtype = DataType::kFloat32;
  const SDVariable x = graph.Placeholder("x", dtype, {"batch", 64});
  const SDVariable loss = Mean(Square(Mlp(x, 4)));
  const Feeds feeds = {{"x", NDArray::RandomNormal({40'000, 64}, 1)}};
  const double expected = Session(graph).Eval(feeds, loss).Item();
  // One hidden layer alone has 5 MB.
  const ScopedRunLimits limits({.memory_bytes = 4 << 20});
  for (const DataType narrow : {DataType::kFloat16, DataType::kBFloat16}) {
    Trainer trainer(graph, loss, {.updater = Sgd{.learning_rate = 1e-9}, .compute_type = narrow},
                    {.threads = 2});
    EXPECT_NEAR(trainer.Step(feeds), expected, 0.01 * expected);
  }
}

TEST_F(RowChainsTest, ALargeBatchTakesMemoryForItsTilesAlone) {
  dtype = DataType::kFloat32;
  const SDVariable hidden = Mlp(MatMul(Weight({40'000, 2}), Weight({2, 64})), 3);
  const std::vector<SDVariable> outputs = WithGradients({MatMul(hidden, Weight({64, 1}))});
  // One hidden layer alone has 10 MB.
  const ScopedRunLimits limits({.memory_bytes = 5 << 20});
  const Session session(graph, {.threads = 2});
  const std::vector<NDArray> first = session.Eval({}, outputs);
  const std::vector<NDArray> second = session.Eval({}, outputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    EXPECT_EQ(DescribeDifference(first[i], second[i], {0, 0}), std::nullopt) << outputs[i];
}

TEST_F(RowChainsTest, ASumOverManyTilesLosesNoAccuracy) {
  const SDVariable x = graph.Variable("x", NDArray::Zeros({60'000, 10}));
  const auto backend = MakeCpuBackend({.threads = 2}, {.row_tile_bytes = 40});
  const NDArray total =
      GraphRunner(*backend, graph.ir().shared_from_this(), {Sum(Softmax(x), 0).id()}).Run({})[0];
  EXPECT_EQ(DescribeDifference(total, NDArray::Full({10}, 6000), {5e-7, 0}), std::nullopt);
}

TEST_F(RowChainsTest, SmallBatchesAndLargeWeightsAreLeftAlone) {
  dtype = DataType::kFloat32;
  const auto kernels = [&](const SDVariable& y) {
    return KernelsOf([&] { Session(graph, {.threads = 2}).Eval({}, y); });
  };
  EXPECT_THAT(kernels(Mlp(Weight({4096, 64}), 2)), Contains("row_chain"));
  EXPECT_THAT(kernels(Mlp(Weight({32, 64}), 2)), Not(Contains("row_chain")));
  EXPECT_THAT(kernels(Mlp(Weight({256, 1024}), 2)), Not(Contains("row_chain")));
}

TEST_F(RowChainsTest, TilesSeeAWeightThatHasBeenWritten) {
  const SDVariable y = Mlp(Weight({4096, 32}), 2);
  const Session session(graph);
  session.Eval({}, y);
  weights[1].SetValue(NDArray::RandomNormal({32, 32}, 99, {0, 0.3}, dtype));
  const NDArray expected = Session(graph, {.device = Device::kReference}).Eval({}, y);
  EXPECT_EQ(DescribeDifference(session.Eval({}, y), expected, {1e-10, 1e-12}), std::nullopt);
}

TEST_F(RowChainsTest, ABadLabelIsCountedFromTheStartOfTheBatch) {
  const SDVariable labels = graph.Placeholder("labels", DataType::kInt32, {8192});
  const SDVariable loss = SoftmaxCrossEntropy(Mlp(Weight({8192, 16}), 2), labels);
  std::vector<int32_t> classes(8192, 3);
  const auto run = [&] {
    Session(graph).Eval({{"labels", NDArray::From<int32_t>({8192}, classes)}}, loss);
  };
  EXPECT_THAT(KernelsOf(run), Contains("row_chain"));
  classes[7001] = 16;
  EXPECT_REFUSED(run(), kOutOfRange, "See element 7001, which is 16");
}

TEST_F(RowChainsTest, AProfileCountsTheArithmeticOfAllThreads) {
  const SDVariable y = MatMul(MatMul(Weight({8192, 32}), Weight({32, 32})), Weight({32, 32}));
  const SDVariable total = Sum(y, 0);
  double flops = 0;
  for (const Profile::Step& step :
       Profile::Of([&] { Session(graph, {.threads = 2}).Eval({}, total); }).steps) {
    if (step.op == "matmul") flops += step.flops * static_cast<double>(step.calls);
  }
  EXPECT_EQ(flops, 2 * 2.0 * 8192 * 32 * 32);
}

}  // namespace
}  // namespace cotangent
