#include <gtest/gtest.h>

#include <array>
#include <mutex>
#include <thread>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

class PreparedCallTest : public testing::Test {
 protected:
  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"rows", 2});
  SDVariable w = graph.Variable("w", Array("[[1, 2], [3, 4]]"));
  SDVariable y = MatMul(x, w).Rename("y");
};

TEST_F(PreparedCallTest, ReadsAndWritesTheCallersMemoryInAnyLayout) {
  std::array<float, 4> in = {1, 0, 1, 1};  // By columns.
  std::array<float, 4> by_columns = {};
  const auto wrap = [](std::array<float, 4>& memory) {
    return NDArray::Wrap(memory.data(), {2, 2}, DataType::kFloat32, Order::kF);
  };
  const NDArray total = NDArray::Empty({});
  PreparedCall call(graph, {{"x", wrap(in)}}, {{"y", wrap(by_columns)}, {Sum(y).name(), total}});
  call.Run();
  EXPECT_EQ(by_columns, (std::array<float, 4>{4, 3, 6, 4}));
  in = {0, 0, 0, 1};
  call.Run();
  EXPECT_EQ(by_columns, (std::array<float, 4>{0, 3, 0, 4}));
  EXPECT_EQ(total.Item(), 7);
}

TEST_F(PreparedCallTest, AnOutputMayLieInAnInput) {
  const NDArray state = Array("[[1, 0]]");
  PreparedCall call(graph, {{"x", state}}, {{"y", state}});
  call.Run();
  call.Run();
  EXPECT_TRUE(IsClose(state, "[[7, 10]]"));
}

TEST_F(PreparedCallTest, TakesUpNewWeightsButDoesNotWaitForThem) {
  const NDArray out = NDArray::Empty({1, 2});
  PreparedCall call(graph, {{"x", Array("[[1, 0]]")}}, {{"y", out}});
  w.SetValue(Array("[[5, 6], [7, 8]]"));
  {
    const std::scoped_lock writing(graph.ir().weights().mutex());
    std::jthread([&] { call.Run(); }).join();
  }
  EXPECT_TRUE(IsClose(out, "[[1, 2]]"));
  call.Run();
  EXPECT_TRUE(IsClose(out, "[[5, 6]]"));
}

TEST_F(PreparedCallTest, RunsLoopsAndSizesThatDependOnTheData) {
  const SDVariable large = While(
      {y}, [](const auto& s) { return Sum(s[0]) < 20; },
      [](const auto& s) { return std::vector{s[0] * 2}; })[0];
  const NDArray in = Array("[[1, 0]]");
  const NDArray slope = NDArray::Empty({1, 2});
  const NDArray kept = NDArray::Empty({1, 1});
  PreparedCall call(graph, {{"x", in}},
                    {{Gradient(large, x).name(), slope},
                     {Compress(x, At(x, 0) > 0, 1).Rename("kept").name(), kept}});
  call.Run();
  EXPECT_TRUE(IsClose(slope, "[[24, 56]]"));
  in.Assign(Array("[[0, 2]]"));
  call.Run();
  EXPECT_TRUE(IsClose(slope, "[[6, 14]]"));
  EXPECT_TRUE(IsClose(kept, "[[2]]"));
  in.Assign(Array("[[1, 1]]"));
  EXPECT_REFUSED(call.Run(), kShapeMismatch,
                 "\"kept\" has the shape [1, 2], but its array has [1, 1]");
}

TEST_F(PreparedCallTest, RefusesArraysThatDoNotFit) {
  const Feeds in = {{"x", Array("[[1, 0]]")}};
  const auto prepare = [&](const Feeds& inputs, const NDArray& out) {
    return PreparedCall(graph, inputs, {{"y", out}});
  };
  EXPECT_REFUSED(prepare(in, NDArray::Empty({2})), kShapeMismatch, "\"y\" has the shape [1, 2]");
  EXPECT_REFUSED(prepare(in, NDArray::Empty({1, 2}, DataType::kFloat64)), kTypeMismatch, "float64");
  EXPECT_REFUSED(prepare(in, NDArray::Empty({}).BroadcastTo({1, 2})), kInvalidArgument,
                 "broadcast");
  EXPECT_REFUSED(prepare({}, NDArray::Empty({1, 2})), kInvalidArgument, "a feed for \"x\"");
  EXPECT_REFUSED(prepare({{"x", Array("[[1, 0]]")}, {"w", w.value()}}, NDArray::Empty({1, 2})),
                 kInvalidArgument, "only placeholders");
  EXPECT_REFUSED(PreparedCall(graph, in, {}, {.check_finite = true}), kUnsupported,
                 "Use a Session");
}

}  // namespace
}  // namespace cotangent
