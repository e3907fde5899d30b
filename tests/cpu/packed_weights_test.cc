// Sessions keep packed copies of weights. These are the ways in which one might go stale.

#include <gtest/gtest.h>
#include <malloc.h>

#include "cotangent/cotangent.h"

namespace cotangent {
namespace {

class PackedWeightsTest : public ::testing::Test {
 protected:
  void ExpectCurrent(int64_t batch) {
    const Feeds feeds = Batch(batch);
    const NDArray expected = Session(graph, {.device = Device::kReference}).Eval(feeds, y);
    EXPECT_EQ(DescribeDifference(session.Eval(feeds, y), expected, {1e-4, 1e-4}), std::nullopt);
  }

  static Feeds Batch(int64_t size) { return {{"x", NDArray::RandomNormal({size, 3, 4}, 3)}}; }

  // The weights serve a convolution, and a product inside a loop.
  SDVariable Model() {
    const SDVariable start = Flatten(Conv1d(x, filters));
    const auto step = [&](const auto& state, const auto& shift) {
      return ScanResult{{Tanh(MatMul(state[0], matrix) + shift[0])}};
    };
    return Scan({start}, {Full(graph, {3}, 0.1)}, step).state[0];
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 3, 4});
  SDVariable filters = graph.Variable("filters", NDArray::RandomNormal({8, 3, 3}, 1, {0, 0.2}));
  SDVariable matrix = graph.Variable("matrix", NDArray::RandomNormal({16, 16}, 2, {0, 0.2}));
  SDVariable y = Model();
  Session session{graph};
};

TEST_F(PackedWeightsTest, EveryPlanSeesANewValue) {
  for (const SDVariable& weight : {filters, matrix}) {
    ExpectCurrent(2);
    ExpectCurrent(5);
    weight.SetValue(weight.value() * -0.5);
    ExpectCurrent(5);
    ExpectCurrent(2);
  }
}

TEST_F(PackedWeightsTest, ASessionSeesEachStepOfATrainer) {
  Trainer trainer(graph, Sum(Square(y - 1)), Sgd{.learning_rate = 0.05});
  for (int step = 0; step < 3; ++step) {
    const double before = Sum(Square(session.Eval(Batch(2), y) - 1)).Item();
    EXPECT_NEAR(trainer.Step(Batch(2)), before, 1e-3);
    ExpectCurrent(2);
  }
}

TEST(PackedWeightsMemoryTest, PlansForManySizesShareOneCopy) {
  const auto heap_bytes = [] {
    return static_cast<int64_t>(mallinfo().uordblks) + mallinfo().hblkhd;
  };
  Graph graph;
  const NDArray weights = NDArray::Ones({1024, 1024});
  const SDVariable y = MatMul(graph.Placeholder("x", DataType::kFloat32, {"batch", 1024}),
                              graph.Variable("w", weights));
  const Session session(graph);
  session.Eval({{"x", NDArray::Ones({40, 1024})}}, y);
  const int64_t before = heap_bytes();
  for (int64_t batch = 1; batch < 40; ++batch)
    session.Eval({{"x", NDArray::Ones({batch, 1024})}}, y);
  EXPECT_LT(heap_bytes() - before, weights.bytes());
}

}  // namespace
}  // namespace cotangent
