// An update, and the loss that `Evaluate` gives, do not depend on how the rows are split.

#include <map>

#include "cotangent/graph/ir.h"
#include "cotangent/tests/training/fixture.h"
#include "cotangent/tests/training/thread_ranks.h"

namespace cotangent {
namespace {

using enum Reduction;

constexpr DataType kType = DataType::kFloat64;
constexpr int64_t kRows = 12;

struct Parts {
  Graph& graph;
  SDVariable logits;  // [batch, 3].
  SDVariable labels;
  SDVariable mask;   // Zeros and ones, [batch].
  SDVariable error;  // [batch].
  SDVariable w;
};
using P = const Parts&;

SDVariable ClassWeights(P p) { return p.graph.Constant(ParseArray("[0.2, 1, 5]")); }

const std::map<std::string, SDVariable (*)(P)>& Losses() {
  static const std::map<std::string, SDVariable (*)(P)> kLosses = {
      {"mean", [](P p) { return SoftmaxCrossEntropy(p.logits, p.labels); }},
      {"sum", [](P p) { return 0.5 * Sum(Square(p.error)); }},
      {"each row", [](P p) { return Square(p.error); }},
      {"summed loss", [](P p) { return SoftmaxCrossEntropy(p.logits, p.labels, {kSum}); }},
      {"inner product", [](P p) { return MatMul(p.error, p.error); }},
      {"ignored",
       [](P p) { return SoftmaxCrossEntropy(p.logits, p.labels, {.ignored_label = 1}); }},
      {"class weights",
       [](P p) {
         return SoftmaxCrossEntropy(p.logits, p.labels, {.class_weights = ClassWeights(p)});
       }},
      {"weights", [](P p) { return HuberLoss(p.error, p.mask, {kMeanByNonzeroWeights, p.mask}); }},
      {"masked by hand",
       [](P p) { return Sum(p.mask * Square(p.error)) / Maximum(Sum(p.mask), 1); }},
      {"sum and penalty", [](P p) { return L2Loss(p.error) + 0.3 * L2Loss(p.w); }},
      {"mean and penalty", [](P p) { return Mean(Square(p.error)) + 0.3 * L2Loss(p.w); }},
      {"three kinds",
       [](P p) {
         return SoftmaxCrossEntropy(p.logits, p.labels, {.ignored_label = 0}) +
                Mean(Square(p.logits)) + 0.1 * Sum(p.error);
       }},
      {"root mean square", [](P p) { return Sqrt(Mean(Square(p.error))); }},
      {"norm", [](P p) { return Norm(p.error); }},
      {"dice",
       [](P p) {
         const SDVariable guess = Sigmoid(p.error);
         return 1 - 2 * Sum(guess * p.mask) / (Sum(guess) + Sum(p.mask) + 1);
       }},
      {"divided first", [](P p) { return Sum(Square(p.error) / p.error.dim(0)); }},
      {"normalised weights",
       [](P p) { return Sum((1 + p.mask) / Sum(1 + p.mask) * Square(p.error)); }},
      {"mask over its mean",
       [](P p) { return Mean(Abs(p.error) * ((1 + p.mask) / Mean(1 + p.mask))); }},
      {"quotient of zeros",
       [](P p) { return Sum(p.mask * Square(p.error)) / Sum(p.mask) + Sum(p.error); }},
      {"root by column", [](P p) { return Mean(Sqrt(Mean(Square(p.logits), 0))); }},
      {"dice by class",
       [](P p) {
         const SDVariable truth = OneHot(p.labels, 3, kType);
         const SDVariable guess = Softmax(p.logits);
         return 1 - Mean(2 * Sum(guess * truth, 0) / (Sum(guess + truth, 0) + 1));
       }},
      {"stacked", [](P p) { return Sum(Stack({Mean(Square(p.logits)), Sum(p.error)}, 0)); }},
      {"mean of column sums",
       [](P p) { return Mean(Sum(Square(p.graph.Get("x") * Sum(p.w)), 0)); }},
      {"mean of sums", [](P p) { return Mean(Sum(Square(p.logits), 1)); }},
      {"sum of means", [](P p) { return Sum(Mean(Square(p.logits), 1)); }},
      {"sum of column means", [](P p) { return Sum(Mean(Square(p.logits), 0)); }},
      {"learnt weight", [](P p) { return Mean(Square(p.error)) * Exp(Sum(p.w)) - Sum(p.w); }},
      {"recomputed",
       [](P p) {
         return Recompute({p.error},
                          [](const auto& e) { return std::vector{Sum(Square(e[0]))}; })[0];
       }},
  };
  return kLosses;
}

Graph Model(const std::string& loss, const Dim& batch = "batch") {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", kType, {batch, 4});
  const SDVariable labels = graph.Placeholder("labels", DataType::kInt64, {batch});
  const SDVariable w = graph.Variable("w", NDArray::RandomNormal({4, 3}, 1, {0, 0.5}, kType));
  const SDVariable logits = MatMul(x, w);
  const SDVariable mask = Cast(labels > 0, kType);
  graph.SetLosses(
      {Losses().at(loss)({graph, logits, labels, mask, Sum(Tanh(logits), 1) - mask, w})});
  return graph;
}

// In order of their labels, so that the parts differ and some have no label that counts.
Feeds Data() {
  return {{"x", NDArray::RandomNormal({kRows, 4}, 2, {0, 1}, kType)},
          {"labels", Array("[0, 0, 0, 0, 1, 1, 1, 2, 1, 0, 2, 2]", DataType::kInt64)}};
}

class SplittingTest : public DeviceTest {
 protected:
  // One step of SGD on the rows between those bounds, accumulated.
  NDArray Trained(Graph graph, const std::vector<int64_t>& bounds,
                  const Rank& rank = nullptr) const {
    Trainer trainer(graph, graph.Losses(),
                    {.updater = Sgd{1}, .accumulate = std::ssize(bounds) - 1}, options());
    if (rank) trainer.Distribute(rank);
    for (size_t i = 0; i + 1 < bounds.size(); ++i)
      trainer.Step(Rows(Data(), {bounds[i], bounds[i + 1]}));
    EXPECT_EQ(trainer.steps_taken(), 1);
    return Flat(graph);
  }
};
COTANGENT_ON_EACH_DEVICE(SplittingTest);

TEST_P(SplittingTest, ASumOverEightOnesInFourBatchesMovesItsWeightByEight) {
  for (const Dim& batch : {Dim("batch"), Dim(2)}) {
    Graph graph;
    const SDVariable w = graph.Variable("w", NDArray::Zeros({}));
    Trainer trainer(graph, Sum(graph.Placeholder("x", DataType::kFloat32, {batch}) * w),
                    {.updater = Sgd{1}, .accumulate = 4}, options());
    for (int i = 0; i < 4; ++i) trainer.Step({{"x", NDArray::Ones({2})}});
    EXPECT_EQ(w.value().Item(), -8);
  }
}

TEST_P(SplittingTest, UnevenBatchesMakeOneLargeOne) {
  for (const auto& [name, loss] : Losses()) {
    EXPECT_TRUE(AllClose(Trained(Model(name), {0, 3, 4, kRows}), Trained(Model(name), {0, kRows}),
                         {1e-11, 1e-12}))
        << name;
  }
}

TEST_P(SplittingTest, SoDoBatchesOfAFixedSize) {
  for (const auto& [name, loss] : Losses()) {
    EXPECT_TRUE(AllClose(Trained(Model(name, 4), {0, 4, 8, kRows}),
                         Trained(Model(name), {0, kRows}), {1e-11, 1e-12}))
        << name;
  }
}

TEST_P(SplittingTest, SoDoRanksThatAccumulate) {
  for (const auto& [name, loss] : Losses()) {
    const std::vector<NDArray> results = OnRanks(2, [&](const Rank& rank) {
      return Trained(Model(name), rank->rank() == 0 ? Shape{0, 1, 4} : Shape{4, 7, kRows}, rank);
    });
    EXPECT_TRUE(AllClose(results[1], Trained(Model(name), {0, kRows}), {1e-11, 1e-12})) << name;
  }
}

TEST_P(SplittingTest, EvaluateGivesTheLossOfOneBatchOfAllRows) {
  for (const auto& [name, loss] : Losses()) {
    const Graph graph = Model(name);
    const double whole = Sum(Session(graph).Eval(Data(), graph.Losses().front())).Item();
    for (const int64_t size : {1, 5}) {
      const Figures figures =
          Evaluate(graph, ArrayData(Data()), {.batch_size = size, .session = options()});
      EXPECT_NEAR(figures.at("loss"), whole, 1e-11 * std::abs(whole)) << name << ' ' << size;
    }
  }
}

TEST_P(SplittingTest, AFixedBatchSizeMayBeKeptInAFrozenVariable) {
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Zeros({}));
  const SDVariable rows = graph.Variable("rows", NDArray::Full({}, 4), {.trainable = false});
  Trainer trainer(graph, Sum(graph.Placeholder("x", DataType::kFloat32, {4}) * w) / rows,
                  {.updater = Sgd{1}, .accumulate = 2}, options());
  for (int i = 0; i < 2; ++i) trainer.Step({{"x", NDArray::Ones({4})}});
  EXPECT_EQ(w.value().Item(), -1);
}

TEST_P(SplittingTest, AMeanOverTokensCountsEachTokenOnce) {
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Zeros({}));
  Trainer trainer(graph, Mean(graph.Placeholder("x", DataType::kFloat32, {"batch", "length"}) * w),
                  {.updater = Sgd{1}, .accumulate = 2}, options());
  trainer.Step({{"x", NDArray::Full({1, 3}, 4)}});
  trainer.Step({{"x", NDArray::Zeros({1, 1})}});
  EXPECT_EQ(w.value().Item(), -3);
}

TEST_P(SplittingTest, ALossThatDoesNotSplitIsAveragedByRows) {
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Ones({}));
  Trainer trainer(graph, Max(graph.Placeholder("x", DataType::kFloat32, {"batch"}) * w),
                  {.updater = Sgd{1}, .accumulate = 2}, options());
  trainer.Step({{"x", Array("[1, 4, 2]")}});
  trainer.Step({{"x", Array("[8]")}});
  EXPECT_EQ(w.value().Item(), 1 - 5);
}

TEST_P(SplittingTest, APartialAccumulationOfVersion1IsNotLost) {
  for (const bool sums : {false, true}) {
    Graph graph;
    const SDVariable w = graph.Variable("w", NDArray::Scalar(0.0));
    const SDVariable each = graph.Placeholder("x", kType, {"batch"}) * w;
    // Two rows of 3, of which that version kept the rows times the batch's gradient.
    graph.ir().updater_state(w.id()) = {{"gathered/batches", NDArray::Scalar(1.0)},
                                        {"gathered/weight", NDArray::Scalar(2.0)},
                                        {"gathered/gradient", NDArray::Scalar(sums ? 12.0 : 6.0)}};
    Trainer trainer(graph, sums ? Sum(each) : Mean(each), {.updater = Sgd{1}, .accumulate = 2},
                    options());
    trainer.Step({{"x", ParseArray("[6]")}});
    EXPECT_EQ(w.value().Item(), sums ? -12 : -4);
    for (int i = 0; i < 2; ++i) trainer.Step({{"x", ParseArray("[1]")}});
    EXPECT_EQ(w.value().Item(), sums ? -14 : -5);
  }
}

}  // namespace
}  // namespace cotangent
