// Runs that fail or are stopped leave the session and the weights as they were.

#include <gtest/gtest.h>

#include <thread>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using RunLimitsTest = DeviceTest;
COTANGENT_ON_EACH_DEVICE(RunLimitsTest);

// Counts up to "n", which may be infinite.
SDVariable Counting(Graph& graph) {
  const SDVariable n = graph.Placeholder("n", DataType::kFloat32, {});
  return While(
      {ZerosLike(n)}, [&](const auto& i) { return i[0] < n; },
      [](const auto& i) { return std::vector{i[0] + 1}; })[0];
}

TEST_P(RunLimitsTest, EachRunGetsThatManyIterations) {
  Graph graph;
  const SDVariable count = Counting(graph);
  const Session session(graph, options());
  {
    const ScopedRunLimits limits({.loop_iterations = 20});
    for (int run = 0; run < 2; ++run)
      EXPECT_EQ(session.Eval({{"n", Array("20")}}, count).Item(), 20);
    EXPECT_REFUSED(session.Eval({{"n", Array("21")}}, count), kLimitExceeded, "20 iterations");
  }
  EXPECT_EQ(session.Eval({{"n", Array("21")}}, count).Item(), 21);
  EXPECT_REFUSED(ScopedRunLimits({.loop_iterations = -1}), kInvalidArgument, "negative");
}

TEST_P(RunLimitsTest, NestedScansCountTogetherInEveryRun) {
  Graph graph;
  const auto inner = [](const auto& state, const auto&) { return ScanResult{{state[0] + 1}}; };
  const auto outer = [&](const auto& state, const auto&) {
    return Scan(state, {}, inner, {.length = 4});
  };
  const SDVariable count =
      Scan({graph.Variable("w", Array("0"))}, {}, outer, {.length = 3}).state[0];
  const Session session(graph, options());
  for (int run = 0; run < 4; ++run) EXPECT_EQ(session.Eval({}, count).Item(), 12);
  const ScopedRunLimits limits({.loop_iterations = 14});
  EXPECT_REFUSED(session.Eval({}, count), kLimitExceeded, "14 iterations");
}

TEST_P(RunLimitsTest, AnEndlessLoopIsCancelledFromAnotherThread) {
  Graph graph;
  const SDVariable w = graph.Variable("w", Array("1"));
  Trainer trainer(graph, Counting(graph) * w, Sgd{1}, options());
  {
    std::stop_source cancel;
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      cancel.request_stop();
    });
    const ScopedRunLimits limits({.stop = cancel.get_token()});
    EXPECT_REFUSED(trainer.Step({{"n", Array("inf")}}), kCancelled, "cancelled");
  }
  EXPECT_EQ(w.value().Item(), 1);
  EXPECT_EQ(trainer.Step({{"n", Array("3")}}), 3);
  EXPECT_EQ(w.value().Item(), -2);
}

TEST_P(RunLimitsTest, AStopIsSeenBetweenKernels) {
  static std::stop_source cancel;
  static const CustomOp kCancel(
      {.name = "request_a_stop", .kernel = [](const KernelCall&) { cancel.request_stop(); }});
  cancel = {};
  Graph graph;
  const SDVariable w = graph.Variable("w", Array("[1]"));
  Trainer trainer(graph, w + kCancel(graph.Placeholder("x", DataType::kFloat32, {1})), Sgd{1},
                  options());
  const ScopedRunLimits limits({.stop = cancel.get_token()});
  EXPECT_REFUSED(trainer.Step({{"x", Array("[0]")}}), kCancelled, "cancelled");
  EXPECT_EQ(w.value().Item(), 1);
}

TEST_P(RunLimitsTest, MemoryIsBoundedForIntermediatesAndForResults) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"n", 1});
  const SDVariable table = MatMul(x, Transpose(x));
  // Both rows and columns are read, so the whole table has to exist.
  const SDVariable total = Sum(table * Transpose(table));
  const Session session(graph, options());
  const auto ones = [](int64_t n) { return Feeds{{"x", NDArray::Ones({n, 1})}}; };
  session.Eval(ones(1200), total);
  const ScopedRunLimits limits({.memory_bytes = 4 << 20});
  for (const SDVariable& output : {table, total}) {
    EXPECT_REFUSED(session.Eval(ones(1200), output), kLimitExceeded, "its limit is 4194304");
  }
  EXPECT_EQ(session.Eval(ones(10), total).Item(), 100);
}

TEST_P(RunLimitsTest, PoolingOverABillionPositionsIsRefusedAtOnce) {
  Graph graph;
  const SDVariable x = graph.Variable("x", Array("[[[1, 4, 3, 2]]]"));
  const PoolOptions sliding = {.strides = {1}, .pads = {1 << 30}};
  const Session session(graph, options());
  const ScopedRunLimits limits({.memory_bytes = 1 << 20});
  EXPECT_REFUSED(session.Eval({}, MaxPool(x, {1 << 30}, sliding)), kLimitExceeded, "");
  EXPECT_REFUSED(session.Eval({}, AveragePool(x, {1 << 30}, sliding)), kLimitExceeded, "");
}

TEST_P(RunLimitsTest, AFailedAllocationLeavesTheSessionUsable) {
  Graph graph;
  const SDVariable n = graph.Placeholder("n", DataType::kInt64, {1});
  const SDVariable many = Exp(BroadcastTo(graph.Variable("w", Array("0")), AsDims(n)));
  const Session session(graph, options());
  EXPECT_REFUSED(session.Eval({{"n", NDArray::From<int64_t>({1}, {int64_t{1} << 50})}}, many),
                 kOutOfMemory, "");
  EXPECT_TRUE(IsClose(session.Eval({{"n", NDArray::From<int64_t>({1}, {2})}}, many), "[1, 1]"));
}

}  // namespace
}  // namespace cotangent
