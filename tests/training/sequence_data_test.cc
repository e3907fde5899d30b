// Batches of sequences: their padding, their buckets, and what `Fit` promises of any data.

#include <set>

#include "cotangent/tests/training/fixture.h"
#include "cotangent/tests/training/thread_ranks.h"
#include "cotangent/training/data/batches.h"

namespace cotangent {
namespace {

using SequenceDataTest = FileFixture;
using RowList = std::vector<int64_t>;

NDArray Integers(std::string_view text) { return Array(text, DataType::kInt64); }

// From 1 to 20 tokens below 5 in each row.
Sequences Tokens(int64_t rows, uint64_t seed = 1) {
  const NDArray lengths = NDArray::RandomUniform({rows}, 7, {1, 21}, DataType::kInt64);
  return {NDArray::RandomUniform({Sum(lengths).Item<int64_t>()}, seed, {0, 5}, DataType::kInt64),
          lengths};
}

SequenceData Tagged(const Sequences& tokens, const Sequences& labels, double pad = -100) {
  return SequenceData({{"ids", tokens}, {"labels", labels, {.pad = pad}}}, {.multiple = 10});
}

Graph Tagger(const Dim& steps = "steps") {
  Graph graph;
  const SDVariable ids = graph.Placeholder("ids", DataType::kInt64, {"batch", steps});
  const SDVariable labels = graph.Placeholder("labels", DataType::kInt64, {"batch", steps});
  const SDVariable logits = nn::Embedding(5, 5, {.dtype = DataType::kFloat64})(ids);
  graph.SetLosses({SoftmaxCrossEntropy(logits, labels, {.ignored_label = -100})});
  return graph;
}

History Train(Graph& graph, const DataSource& data, FitOptions options, const Rank& rank = {}) {
  Trainer trainer =
      RecordedSettings(graph) ? Trainer(graph) : Trainer(graph, graph.Losses()[0], Sgd{1});
  if (rank) trainer.Distribute(rank);
  options.show_progress = false;
  return Fit(trainer, data, options);
}

std::vector<RowList> BatchesOf(const DataSource& data, const Pass& pass) {
  std::vector<RowList> all;
  for (Batches batches(Graph(), data, pass); !batches.done();) all.push_back(batches.Next().rows);
  return all;
}

TEST_F(SequenceDataTest, ABatchIsPaddedToItsOwnLongestRow) {
  const std::vector rows = {Integers("[1, 2]"), Integers("[3, 4, 5, 6, 7, 8]"), Integers("[9]")};
  const Sequences frames(Array("[[1, 2], [3, 4], [5, 6]]"), Integers("[1, 2, 0]"));
  const std::vector<SequenceInput> inputs = {
      {"ids", rows, {.pad = -100, .lengths = "n", .mask = "mask"}}, {"frames", frames}};
  const SequenceData data(inputs, {.arrays = {{"class", Integers("[7, 8, 9]")}}});
  const Feeds batch = data.Read(RowList{2, 0}, 0);
  EXPECT_TRUE(IsClose(batch.at("ids"), "[[9, -100], [1, 2]]"));
  EXPECT_TRUE(IsClose(batch.at("mask"), "[[1, 0], [1, 1]]"));
  EXPECT_TRUE(IsClose(batch.at("n"), "[1, 2]"));
  EXPECT_TRUE(IsClose(batch.at("frames"), "[[[0, 0]], [[1, 2]]]"));
  EXPECT_TRUE(IsClose(batch.at("class"), "[9, 7]"));
  EXPECT_EQ(data.Read(RowList{2}, 0).at("frames").shape(), (Shape{1, 1, 2}));

  const SequenceData cut(inputs, {.multiple = 3, .max_length = 4, .pad_left = true});
  EXPECT_TRUE(IsClose(cut.Read(RowList{0}, 0).at("ids"), "[[-100, 1, 2]]"));
  const Feeds longest = cut.Read(RowList{1, 2}, 0);
  EXPECT_TRUE(IsClose(longest.at("ids"), "[[3, 4, 5, 6], [-100, -100, -100, 9]]"));
  EXPECT_TRUE(IsClose(longest.at("mask"), "[[1, 1, 1, 1], [0, 0, 0, 1]]"));
  EXPECT_TRUE(IsClose(longest.at("n"), "[4, 1]"));

  const Feeds sliced = data.Slice({.step = -2}).Read(RowList{0, 1}, 0);
  for (const auto& [name, array] : batch) EXPECT_TRUE(Identical(sliced.at(name), array)) << name;
  EXPECT_TRUE(IsClose(Sequences(rows).SliceSteps({-3}).Joined(), "[1, 2, 6, 7, 8, 9]"));
}

TEST_F(SequenceDataTest, DataThatDoesNotAddUpIsRefused) {
  const NDArray three = Integers("[1, 2, 3]");
  EXPECT_REFUSED(Sequences(three, Integers("[1, 1]")), kShapeMismatch, "add up to 2");
  EXPECT_REFUSED(Sequences(three, Integers("[2, 2]")), kShapeMismatch, "from row 1 on");
  EXPECT_REFUSED(Sequences(three, Integers("[-1, 4]")), kOutOfRange, "row 0 has the length -1");
  EXPECT_REFUSED(Sequences(three, Array("[3]")), kTypeMismatch, "integers");
  EXPECT_REFUSED(Sequences(std::vector{three, Array("[1]")}), kTypeMismatch, "row 1 is float32[1]");
  EXPECT_REFUSED(Tagged(Tokens(3), Tokens(4)), kShapeMismatch, "\"labels\" has 4");
  const Sequences bytes(three.Cast(DataType::kUInt8), Integers("[3]"));
  EXPECT_REFUSED(Tagged(bytes, bytes), kOutOfRange, "cannot hold the pad value -100");
  EXPECT_REFUSED(SequenceData({{"x", bytes, {.mask = "x"}}}), kAlreadyExists, "\"x\"");
  EXPECT_REFUSED(SequenceData({{"x", bytes}}, {.multiple = 0}), kInvalidArgument, "multiple");
  EXPECT_REFUSED(SequenceData({{"x", bytes}}).Read(RowList{1}, 0), kOutOfRange, "no row 1");
}

TEST_F(SequenceDataTest, BucketsTakeEveryRowOnceWithLittlePadding) {
  const Sequences tokens = Tokens(1003);
  const SequenceData data({{"ids", tokens}});
  const std::vector<RowList> batches = BatchesOf(data, {.batch_size = 8, .seed = 1});
  RowList seen;
  RowList widths;
  int64_t padded = 0;
  for (const RowList& rows : batches) {
    seen.insert(seen.end(), rows.begin(), rows.end());
    widths.push_back(data.Read(rows, 0).at("ids").dim(1));
    padded += widths.back() * std::ssize(rows);
  }
  std::ranges::sort(seen);
  EXPECT_EQ(seen, NDArray::Arange(1003).ToVector<int64_t>());
  EXPECT_LT(padded, 1.03 * tokens.Joined().size());
  EXPECT_FALSE(std::is_sorted(widths.begin(), widths.begin() + 20, std::greater()));

  EXPECT_EQ(BatchesOf(data, {.batch_size = 8, .seed = 1}), batches);
  std::set<RowList> distinct(batches.begin(), batches.end());
  for (const RowList& rows : BatchesOf(data, {.batch_size = 8, .seed = 1, .epoch = 1}))
    EXPECT_TRUE(distinct.insert(rows).second);
  EXPECT_EQ(BatchesOf(data, {.batch_size = 3}).front(), (RowList{0, 1, 2}));
}

TEST_F(SequenceDataTest, EvaluationGivesTheLossOfOneBatchOfAllRows) {
  const Graph graph = Tagger();
  const SequenceData data = Tagged(Tokens(21), Tokens(21, 2));
  const Feeds all = data.Read(NDArray::Arange(21).ToVector<int64_t>(), 0);
  EXPECT_NEAR(Evaluate(graph, data, {.batch_size = 4}).at("loss"),
              Session(graph).Eval(all, graph.Losses()[0]).Item(), 1e-13);
}

TEST_F(SequenceDataTest, TwoRanksMatchOneAtTwiceTheBatch) {
  const SequenceData data = Tagged(Tokens(21), Tokens(21, 2));
  const auto train = [&](const Rank& rank) {
    Graph graph = Tagger();
    Train(graph, data, {.epochs = 2, .batch_size = rank ? 2 : 4}, rank);
    return Flat(graph);
  };
  for (const NDArray& weights : OnRanks(2, train))
    EXPECT_TRUE(AllClose(weights, train(nullptr), {1e-12, 1e-14}));
}

TEST_F(SequenceDataTest, ARunResumesExactlyUnlessItsBucketsChange) {
  const SequenceData data = Tagged(Tokens(21), Tokens(21, 2));
  Graph unbroken = Tagger();
  Train(unbroken, data, {.epochs = 2, .batch_size = 4});

  Graph stopped = Tagger();
  AfterEachStep stop([](const FitStatus& now) { return now.rows_done == 8 ? kStop : kContinue; });
  Train(stopped, data, {.epochs = 2, .batch_size = 4, .listeners = {stop}});
  Graph resumed = Reloaded(stopped);
  Train(resumed, data, {});
  EXPECT_TRUE(Identical(Flat(resumed), Flat(unbroken)));

  // Other buckets make another order, in which the position means nothing.
  RowList done;
  AfterEachStep note([&](const FitStatus& now) {
    done.push_back(now.rows_done);
    return kContinue;
  });
  Train(stopped, data, {.epochs = 1, .batch_size = 10, .listeners = {note}});
  EXPECT_EQ(done, (RowList{10, 20, 21}));
}

TEST_F(SequenceDataTest, AnUnfinishedRunIsToldFromOneWithAnotherToken) {
  const Sequences labels = Tokens(21, 2);
  const SequenceData data = Tagged(Tokens(21), labels);
  const auto run = [&](std::vector<std::reference_wrapper<FitListener>> listeners) {
    Graph graph = Tagger();
    Train(graph, data, {.batch_size = 4, .checkpoints = {Path("m.ctg")}, .listeners = listeners});
  };
  AfterEachStep crash([](const FitStatus&) -> FitListener::Verdict {
    throw Error(ErrorCode::kIo, "the power is off");
  });
  EXPECT_REFUSED(run({crash}), kIo, "is saved in");
  labels[3].Set({0}, (labels[3].Get<int>({0}) + 1) % 5);
  EXPECT_REFUSED(run({}), kAlreadyExists, "m.ctg");
}

TEST_F(SequenceDataTest, LabelsAndLengthsAreCheckedBeforeTheFirstStep) {
  Graph graph = Tagger();
  const Sequences tokens = Tokens(21);
  const Sequences labels = Tokens(21, 2);
  EXPECT_REFUSED(Train(graph, Tagged(tokens, labels, -1), {}), kOutOfRange,
                 "\"labels\" is padded with the label -1");
  EXPECT_REFUSED(Train(graph, Tagged(tokens, labels.SliceSteps({0, 10})), {}), kShapeMismatch,
                 "the same size, steps, but in row");
  EXPECT_REFUSED(Evaluate(Tagger(20), Tagged(tokens, labels)), kShapeMismatch, "exactly 20 steps");
  labels[17].Set({-1}, 5);
  const SequenceData data = Tagged(tokens, labels);
  EXPECT_REFUSED(Train(graph, data.Slice({2}), {}), kOutOfRange,
                 "row 15 of \"labels\" has the label 5");
  EXPECT_EQ(Train(graph, data.Slice({0, 17}), {}).epochs.size(), 1);
}

}  // namespace
}  // namespace cotangent
