#include <gtest/gtest.h>

#include <thread>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

class SessionTest : public DeviceTest {
 protected:
  static Feeds Rows(int64_t count) { return {{"x", NDArray::Ones({count, 2})}}; }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 2});
  SDVariable labels = graph.Placeholder("labels", DataType::kInt64, {"batch"});
  SDVariable w = graph.Variable("w", Array("[[1, 0], [2, 3]]"));
  SDVariable logits = MatMul(x, w).Rename("logits");
  SDVariable loss = SoftmaxCrossEntropy(logits, labels).Rename("loss");
};

COTANGENT_ON_EACH_DEVICE(SessionTest);

TEST_P(SessionTest, NeedsOnlyTheFeedsBehindTheOutputs) {
  const Session session(graph, options());
  EXPECT_TRUE(IsClose(session.Run(Rows(1), {"logits"}).at("logits"), "[[3, 3]]"));
  EXPECT_TRUE(IsClose(session.Eval({}, Sum(w)), "6"));
  EXPECT_REFUSED(session.Run(Rows(1), {"loss"}), kInvalidArgument, "a feed for \"labels\"");
}

TEST_P(SessionTest, RunsNothingThatIsNotNeeded) {
  const SDVariable failing = Check(x, x < 0, "never holds.");
  const Session session(graph, options());
  EXPECT_TRUE(IsClose(session.Eval(Rows(1), logits), "[[3, 3]]"));
  EXPECT_TRUE(IsClose(session.Eval(Rows(5), ShapeOf(failing)), "[5, 2]"));
  EXPECT_REFUSED(session.Eval(Rows(1), failing), kOutOfRange, "never holds.");
}

TEST_P(SessionTest, AnyFeedWithASizeCanSupplyIt) {
  const Session session(graph, options());
  const SDVariable zeros = ZerosLike(x);
  EXPECT_TRUE(IsClose(session.Eval({{"labels", NDArray::Arange(1)}}, zeros), "[[0, 0]]"));
  EXPECT_REFUSED(session.Eval({}, zeros), kInvalidArgument, "the size \"batch\"");
}

TEST_P(SessionTest, ComputesTheGraphsOutputsByDefault) {
  const NamedArrays results =
      Session(graph, options()).Run({{"x", Array("[[1, 1]]")}, {"labels", NDArray::Arange(1)}});
  ASSERT_EQ(results.size(), 1);
  EXPECT_TRUE(IsClose(results.at("loss"), "0.6931472"));
}

TEST_P(SessionTest, ResultsShareMemoryWithNothing) {
  const Session session(graph, options());
  const Feeds feeds = Rows(1);
  const Variables outputs = {x, w, logits, logits, Transpose(w)};
  const std::vector<NDArray> first = session.Eval(feeds, outputs);
  for (const int i : {0, 1, 2, 4}) first[i].Fill(-1);
  EXPECT_TRUE(IsClose(session.Eval(feeds, outputs)[2], "[[3, 3]]"));
  EXPECT_TRUE(IsClose(first[2], "[[-1, -1]]"));
  EXPECT_TRUE(IsClose(first[3], "[[3, 3]]"));
  EXPECT_TRUE(first[4].IsContiguous());
}

TEST_P(SessionTest, SeesNewWeightsAndNewNodes) {
  const Session session(graph, options());
  session.Eval(Rows(1), logits);
  w.SetValue(Array("[[1, 2], [3, 4]]"));
  EXPECT_TRUE(IsClose(session.Eval(Rows(1), logits), "[[4, 6]]"));
  EXPECT_TRUE(IsClose(session.Eval(Rows(1), Sum(logits)), "10"));
}

TEST_P(SessionTest, OutlivesItsGraph) {
  const Session session(graph, options());
  graph = Graph();
  EXPECT_TRUE(IsClose(session.Run(Rows(1), {"logits"}).at("logits"), "[[3, 3]]"));
}

TEST_P(SessionTest, AnOpenSizeKeepsItsValueForAnEmptyBatch) {
  const SDVariable flat = Reshape(Stack({x, x}, 1), {x.dim(0), -1});
  ASSERT_EQ(flat.dim(1), 4);
  EXPECT_EQ(Session(graph, options()).Eval(Rows(0), flat).shape(), (Shape{0, 4}));
}

TEST_P(SessionTest, CompilesOncePerOutputsAndSizes) {
  const Session session(graph, options());
  for (const int rows : {1, 2, 1, 2, 1}) session.Eval(Rows(rows), logits);
  EXPECT_EQ(session.plans_compiled(), 2);
  session.Eval(Rows(1), {logits, x});
  EXPECT_EQ(session.plans_compiled(), 3);
}

TEST_P(SessionTest, ForgetsTheLeastRecentlyUsedSizes) {
  const Session session(graph, {.device = GetParam(), .cached_plans = 2});
  for (const int rows : {1, 2, 1, 3, 1}) session.Eval(Rows(rows), logits);
  EXPECT_EQ(session.plans_compiled(), 3);
  session.Eval(Rows(2), logits);
  EXPECT_EQ(session.plans_compiled(), 4);
}

TEST_P(SessionTest, ForgetsTheLeastRecentlyUsedOutputs) {
  const Session session(graph, {.device = GetParam(), .cached_plans = 2});
  for (const SDVariable& y : {logits, x, logits, w, logits}) session.Eval(Rows(1), y);
  EXPECT_EQ(session.plans_compiled(), 3);
  session.Eval(Rows(1), x);
  EXPECT_EQ(session.plans_compiled(), 4);
}

TEST_P(SessionTest, FedAxesJoinTheKeyOfAPlan) {
  const SDVariable sum = Sum(w, AsDims(graph.Placeholder("axis", DataType::kInt32, {})));
  const Session session(graph, options());
  const auto along = [&](int axis) { return session.Eval({{"axis", NDArray::Scalar(axis)}}, sum); };
  EXPECT_TRUE(IsClose(along(0), "[3, 3]"));
  EXPECT_TRUE(IsClose(along(1), "[1, 5]"));
  const int64_t plans = session.plans_compiled();
  EXPECT_TRUE(IsClose(along(0), "[3, 3]"));
  EXPECT_EQ(session.plans_compiled(), plans);
}

TEST_P(SessionTest, RefusesWrongFeedsAndNames) {
  const Session session(graph, options());
  const auto run = [&](const Feeds& feeds) { session.Eval(feeds, loss); };
  const NDArray row = Array("[[1, 1]]");
  EXPECT_REFUSED(run({{"x", ParseArray("[[1, 1]]")}}), kTypeMismatch, "its feed is float64");
  EXPECT_REFUSED(run({{"x", Array("[1, 1]")}}), kShapeMismatch, "the shape [2]");
  EXPECT_REFUSED(run({{"x", Array("[[1]]")}}), kShapeMismatch, "float32[batch, 2]");
  EXPECT_REFUSED(run({{"x", row}, {"labels", NDArray::Arange(2)}}), kShapeMismatch,
                 "\"batch\" is 1");
  EXPECT_REFUSED(run({{"x", row}, {"label", row}}), kNotFound, "Did you mean \"labels\"?");
  EXPECT_REFUSED(run({{"w", row}}), kInvalidArgument, "only placeholders");
  EXPECT_REFUSED(session.Run({}, {"los"}), kNotFound, "Did you mean \"loss\"?");
  EXPECT_REFUSED(Session(graph, {.threads = -1}), kInvalidArgument, "threads");
  EXPECT_REFUSED(Session(graph, {.cached_plans = 0}), kInvalidArgument, "cached_plans");
}

TEST_P(SessionTest, StaysUsableAfterAnErrorAtRunTime) {
  const SDVariable pairs = Reshape(x, {-1, 4});
  const Session session(graph, options());
  const auto loss_for = [&](const char* label) {
    return session.Eval({{"x", Array("[[1, 1]]")}, {"labels", Array(label, DataType::kInt64)}},
                        loss);
  };
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_REFUSED(loss_for("[2]"), kOutOfRange, "label");
    EXPECT_TRUE(IsClose(loss_for("[1]"), "0.6931472"));
    EXPECT_REFUSED(session.Eval(Rows(3), pairs), kShapeMismatch, "do not fill");
    EXPECT_TRUE(IsClose(session.Eval(Rows(2), pairs), "[[1, 1, 1, 1]]"));
  }
}

TEST_P(SessionTest, EightThreadsGetWhatOneDoes) {
  const SDVariable hidden = graph.Variable("hidden", NDArray::RandomNormal({2, 37}, /*seed=*/1));
  const auto step = [&](const Variables& state, const Variables& row) {
    return ScanResult{{Tanh(state[0] + MatMul(row[0], hidden))}};
  };
  const SDVariable last = Scan({Sum(hidden, 0)}, {x}, step).state[0];
  const Variables outputs = {Softmax(MatMul(x, hidden)), Gradient(last, hidden)};

  constexpr int kBatches = 5;
  std::vector<Feeds> feeds;
  std::vector<std::vector<NDArray>> expected;
  for (int i = 0; i < kBatches; ++i) {
    feeds.push_back({{"x", NDArray::RandomNormal({1 + i % 3, 2}, /*seed=*/i)}});
    expected.push_back(Session(graph, {GetParam(), /*threads=*/1}).Eval(feeds[i], outputs));
  }

  // Room for fewer plans than there are sizes, so that some are evicted while they run.
  const Session session(graph, {.device = GetParam(), .threads = 1, .cached_plans = 2});
  const auto work = [&](int first) {
    for (int run = first; run < first + 30; ++run) {
      const std::vector<NDArray> results = session.Eval(feeds[run % kBatches], outputs);
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_EQ(DescribeDifference(results[i], expected[run % kBatches][i], {0, 0}), std::nullopt)
            << "output " << i << " of batch " << run % kBatches;
      }
    }
  };
  // On a GPU, a plan is evicted before its queued work has run only in some rounds.
  for (int round = 0; round < 4; ++round) {
    std::array<std::jthread, 8> threads;
    for (int i = 0; i < std::ssize(threads); ++i) threads[i] = std::jthread(work, i);
  }
}

}  // namespace
}  // namespace cotangent
