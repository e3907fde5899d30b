// Data-parallel training, with threads for ranks. //tests/mpi has processes.

#include <future>
#include <thread>

#include "cotangent/tests/training/fixture.h"
#include "cotangent/tests/training/thread_ranks.h"

namespace cotangent {
namespace {

using testing::Each;
using testing::HasSubstr;

using RanksTest = DeviceTest;
COTANGENT_ON_EACH_DEVICE(RanksTest);

// The last batch has one row, so two of the three ranks get none.
TEST_P(RanksTest, ThreeRanksMatchOneAtThriceTheBatch) {
  const ArrayData data(Examples(25));
  for (const int64_t accumulate : {1, 2}) {
    const auto train = [&](const Rank& rank) {
      Graph graph =
          Classifier({.seed = rank ? 1u + rank->rank() : 1u, .dtype = DataType::kFloat64});
      Trainer trainer(graph, graph.Losses(),
                      {.updater = Sgd{0.3, 0.5}, .clip = {.norm = 1}, .accumulate = accumulate},
                      options());
      if (rank) trainer.Distribute(rank, {.bucket_bytes = 64});
      const History history =
          Fit(trainer, data, {.epochs = 2, .batch_size = rank ? 4 : 12, .show_progress = false});
      return std::pair(Flat(graph), history.epochs.back().at("loss"));
    };
    const auto [weights, loss] = train(nullptr);
    const auto results = OnRanks(3, train);
    for (const auto& result : results) {
      EXPECT_TRUE(Identical(result.first, results[0].first));
      EXPECT_TRUE(AllClose(result.first, weights, {1e-12, 1e-14}));
      EXPECT_NEAR(result.second, loss, 1e-13);
    }
  }
}

TEST_P(RanksTest, LossesThatSumOverRowsAreAdded) {
  for (const bool is_scalar : {false, true}) {
    const auto results = OnRanks(2, [&](const Rank& rank) {
      Graph graph;
      const SDVariable w = graph.Variable("w", ParseArray("0"));
      const SDVariable rows = graph.Placeholder("x", DataType::kFloat64, {"batch"}) * w;
      Trainer trainer(graph, is_scalar ? Sum(rows) : rows,
                      {.updater = Sgd{1}, .accumulate = 2, .loss_sums_rows = is_scalar}, options());
      trainer.Distribute(rank);
      Fit(trainer, ArrayData({{"x", ParseArray("[1, 2, 4, 8, 16]")}}),
          {.batch_size = 2, .show_progress = false});
      return w.value().Item();
    });
    EXPECT_THAT(results, Each(-31));
  }
}

// Both passes have sizes that depend on values, and each rank meets others.
TEST_P(RanksTest, RanksMayKeepDifferentRowsAndLoopForDifferentTimes) {
  const auto results = OnRanks(2, [](const Rank& rank) {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch"});
    const SDVariable w = graph.Variable("w", ParseArray("1"));
    const SDVariable factor = graph.Variable("factor", ParseArray("2"));
    const std::vector<SDVariable> loss = While(
        {Sum(Compress(x * w, x > 0))}, [](const auto& state) { return state[0] < 10; },
        [&](const auto& state) { return std::vector{state[0] * factor}; });
    Trainer trainer(graph, loss, {.updater = Sgd{1}}, options());
    trainer.Distribute(rank, {.bucket_bytes = 8});
    trainer.Step({{"x", ParseArray(rank->rank() == 0 ? "[3, -1]" : "[3, 4]")}});
    return Flat(graph);
  });
  // The losses are 3 w factor^2 and 7 w factor.
  for (const NDArray& weights : results) EXPECT_TRUE(IsClose(weights, "[-12, -7.5]"));
}

TEST_P(RanksTest, RanksDropDifferentUnitsButKeepTheSameState) {
  const auto results = OnRanks(2, [](const Rank& rank) {
    Graph graph = Classifier({.noisy = true});
    Trainer trainer(graph, graph.Losses(), {.compute_type = DataType::kFloat16}, options());
    trainer.Distribute(rank);
    trainer.Watch({"dropped"});
    trainer.Step(Examples(8));
    const NDArray dropped = trainer.watched().at("dropped");
    trainer.Step(Examples(8, 2 + rank->rank()));
    return std::pair(Serialize(graph), dropped);
  });
  EXPECT_TRUE(results[0].first == results[1].first);
  EXPECT_FALSE(Identical(results[0].second, results[1].second));
}

TEST_P(RanksTest, AStepFailsOnAllRanksOrOnNone) {
  OnRanks(2, [](const Rank& rank) {
    Graph graph = Classifier();
    Trainer trainer(graph, graph.Get("loss"), Adam{}, options());
    trainer.Distribute(rank, {.bucket_bytes = 1});
    const std::string before = Serialize(graph);
    Feeds batch = Examples(4);
    if (rank->rank() == 1) batch["x"].Set({0, 0}, NAN);
    EXPECT_FALSE(trainer.TryStep(batch));
    if (rank->rank() == 1) batch["labels"].Set({0}, 9);
    EXPECT_THAT(Refusal([&] { trainer.Step(batch); }),
                HasSubstr(rank->rank() == 1 ? "label" : "another rank has failed"));
    EXPECT_THAT(Refusal([&] { trainer.Step(Examples(4), {.weight = 0}); }),
                HasSubstr("a weight of 0"));
    EXPECT_TRUE(Serialize(graph) == before);
    EXPECT_GT(trainer.Step(Examples(4)), 0);
    return true;
  });
}

TEST(ThreadRanksTest, OneRanksStopOrFailureEndsTheFitOfAll) {
  const ArrayData data(Examples(40));
  const auto steps = OnRanks(2, [&](const Rank& rank) {
    Graph graph = Classifier();
    Trainer trainer(graph, graph.Get("loss"), Adam{});
    trainer.Distribute(rank);
    const bool is_first = rank->rank() == 0;
    AfterEachStep stop([&](const FitStatus&) { return is_first ? kContinue : kStop; });
    EXPECT_EQ(Fit(trainer, data, {.batch_size = 4, .listeners = {stop}}).ending,
              History::Ending::kStoppedByListener);
    EXPECT_THAT(Refusal([&] { Fit(trainer, data, {.history_file = "absent/h.csv"}); }),
                HasSubstr(is_first ? "absent" : "another rank"));
    EXPECT_THAT(Refusal([&] { Fit(trainer, data.Slice({rank->rank()})); }),
                HasSubstr("differ from rank 0 in the data"));
    return trainer.steps_taken();
  });
  EXPECT_THAT(steps, Each(1));
}

TEST(ThreadRanksTest, RanksThatDifferAreRefused) {
  const auto refusals = OnRanks(2, [](const Rank& rank) {
    Graph graph = Classifier();
    return Refusal(
        [&] { Trainer(graph, graph.Get("loss"), Adam{0.1 * rank->rank()}).Distribute(rank); });
  });
  EXPECT_THAT(refusals, Each(HasSubstr("1 of 2 ranks differ from rank 0 in the settings")));
}

// The first layer's gradient cannot be computed until the last layer's is on its way.
TEST(ThreadRanksTest, BucketsTravelDuringTheBackwardPass) {
  static std::atomic<bool> sent;
  static std::atomic<bool> overlapped;
  static const CustomOp kWait({.name = "wait_for_a_bucket", .kernel = [](const KernelCall& call) {
                                 for (int i = 0; i < 60'000 && !sent; ++i)
                                   std::this_thread::sleep_for(std::chrono::milliseconds(1));
                                 overlapped = sent.load();
                                 call.outputs[0].Assign(call.inputs[0]);
                               }});
  static const CustomOp kGate(
      {.name = "gate",
       .decompose = [](const OpNode& node) { return std::vector{node.inputs[0] * 1}; },
       .gradient = [](const OpNode&, const auto& g) { return std::vector{kWait(g[0])}; }});
  OnRanks(1, [](const Rank& rank) {
    Graph graph;
    const SDVariable first = graph.Variable("first", NDArray::Ones({4, 4}));
    const SDVariable last = graph.Variable("last", NDArray::Ones({4, 4}));
    const SDVariable third = graph.Variable("between", NDArray::Ones({4, 4}));
    Trainer trainer(graph, Sum(MatMul(MatMul(kGate(first), third), last)), Sgd{});
    trainer.Distribute(rank, {.bucket_bytes = 1});
    rank->on_gradients = [] { sent = true; };
    return trainer.Step({});
  });
  EXPECT_TRUE(overlapped);
}

}  // namespace
}  // namespace cotangent
