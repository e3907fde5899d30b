// Sizes far above real use.

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using HeavyTest = FileFixture;

constexpr int64_t kPastInt32 = (int64_t{1} << 31) + 1024;

TEST_F(HeavyTest, AChainOfAMillionNodes) {
  constexpr int kNodes = 1'000'000;
  {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {2});
    SDVariable y = x;
    for (int i = 0; i < kNodes; ++i) y = -y;
    graph.SetOutputs({y.Rename("y"), Gradient(y, x).Rename("slope")});
    Save(graph, Path("chain.ctg"));
  }
  const NamedArrays results = Session(Load(Path("chain.ctg"))).Run({{"x", ParseArray("[2, 3]")}});
  EXPECT_TRUE(IsClose(results.at("y"), "[2, 3]"));
  EXPECT_TRUE(IsClose(results.at("slope"), "[1, 1]"));
}

TEST_F(HeavyTest, ViewsAndCopiesPastTwoToThe31Elements) {
  const NDArray all = NDArray::Zeros({kPastInt32 / 1024, 1024}, DataType::kUInt8);
  all.Set({-1, 1000}, 7);
  EXPECT_EQ(all.data<uint8_t>()[kPastInt32 - 24], 7);
  EXPECT_EQ(all.Reshape({-1}).Slice(0, {.step = -1}).Get({23}), 7);
  EXPECT_EQ(all.Slice(0, {.step = -1}).Dup().Get({0, 1000}), 7);
  SaveNpy(all, Path("all.npy"));
  EXPECT_EQ(LoadNpy(Path("all.npy")).Get({-1, 1000}), 7);
}

TEST_F(HeavyTest, KernelsPastTwoToThe31Elements) {
  const NDArray all = NDArray::Zeros({kPastInt32 / 1024, 1024});
  all.Set({-1, 1000}, 7);
  Graph graph;
  const SDVariable x = graph.Placeholder("x", all.dtype(), {"rows", 1024});
  const SDVariable flat = Reshape(x, {-1});
  const SDVariable picked = Gather(flat, graph.Constant(NDArray::Scalar(kPastInt32 - 24)));
  const SDVariable product = At(MatMul(x, graph.Constant(NDArray::Ones({1024, 2}))), -1);
  const std::vector<NDArray> results = Session(graph).Eval(
      {{"x", all}},
      {Sum(flat), Max(flat), At(Sum(x, 0), 1000), At(Sum(x, 1), -1), picked, At(product, 1)});
  for (const NDArray& result : results) EXPECT_EQ(result.Item(), 7);
  EXPECT_TRUE(Session(graph).Eval({{"x", all}}, flat > 1).Get<bool>({kPastInt32 - 24}));
}

TEST_F(HeavyTest, AModelOfThreeGigabytes) {
  constexpr int64_t kWeights = int64_t{3} << 28;
  {
    NDArray weights = NDArray::Ones({kWeights});
    weights.Set({-1}, 7);
    Graph graph;
    Max(graph.Variable("w", std::move(weights))).Rename("top");
    Save(graph, Path("large.ctg"));
  }
  EXPECT_GT(file_size(Path("large.ctg")), 4 * kWeights);
  EXPECT_EQ(Session(Load(Path("large.ctg"))).Run({}).at("top").Item(), 7);
}

}  // namespace
}  // namespace cotangent
