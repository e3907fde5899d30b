// Data sources, and the batches that `Fit` and `Evaluate` make of them.

#include <future>
#include <thread>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using DataTest = FileFixture;
using Order = std::vector<std::vector<int>>;

struct Echo {
  // The rows of each batch, as the graph sees them.
  Order Fit(const DataSource& data, FitOptions options) {
    Order batches;
    AfterEachStep note(
        [&](const FitStatus& status) {
          batches.push_back(status.trainer.watched().at("row").ToVector<int>());
          return kContinue;
        },
        {"row"});
    options.show_progress = false;
    options.listeners.emplace_back(note);
    cotangent::Fit(trainer, data, options);
    return batches;
  }

  Graph graph;
  SDVariable row = graph.Placeholder("row", DataType::kFloat32, {"batch"});
  Trainer trainer{graph, row* graph.Variable("w", NDArray::Ones({})), Sgd{}};
};

TEST_F(DataTest, BatchesAreInOrderWithoutShufflingAndTheLastIsShort) {
  const ArrayData data({{"row", NDArray::Arange(5)}});
  EXPECT_EQ(Echo().Fit(data, {.batch_size = 2, .shuffle = false}), (Order{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(Echo().Fit(data, {.batch_size = 2, .shuffle = false, .drop_last = true}),
            (Order{{0, 1}, {2, 3}}));
  EXPECT_EQ(Echo().Fit(data.Slice({3}), {.batch_size = 99, .shuffle = false}), (Order{{3, 4}}));
}

TEST_F(DataTest, EachEpochHasItsOwnOrderWhichTheSeedDecides) {
  const ArrayData data({{"row", NDArray::Arange(30)}});
  const Order epochs = Echo().Fit(data, {.epochs = 2, .seed = 5});
  for (const auto& epoch : epochs)
    EXPECT_THAT(epoch, testing::UnorderedElementsAreArray(NDArray::Arange(30).ToVector<int>()));
  EXPECT_NE(epochs[0], epochs[1]);
  EXPECT_EQ(Echo().Fit(data, {.epochs = 2, .seed = 5}), epochs);
  EXPECT_NE(Echo().Fit(data, {.epochs = 2, .seed = 6}), epochs);
}

TEST_F(DataTest, AllOrdersAreEquallyLikely) {
  std::map<std::vector<int>, int> counts;
  for (const auto& order : Echo().Fit(ArrayData({{"row", NDArray::Arange(3)}}), {.epochs = 3000}))
    ++counts[order];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 500, 80);
}

TEST_F(DataTest, ArraysOfAnyLayoutAndScalars) {
  const NDArray table = NDArray::Arange(6).Reshape({2, 3});
  const ArrayData data(
      {{"a", table.Transpose()}, {"b", table.At(0).Slice(0, {.step = -1})}, {"c", Array("7")}});
  const Feeds batch = data.Read(std::array<int64_t, 2>{2, 0}, 0);
  EXPECT_TRUE(IsClose(batch.at("a"), "[[2, 5], [0, 3]]"));
  EXPECT_TRUE(IsClose(batch.at("b"), "[0, 2]"));
  EXPECT_TRUE(IsClose(batch.at("c"), "7"));
  EXPECT_REFUSED(data.Read(std::array<int64_t, 1>{3}, 0), kOutOfRange, "no row 3");
  EXPECT_REFUSED(ArrayData({{"x", table}, {"y", table.At(0)}}), kShapeMismatch,
                 R"("x" has 2 and "y" has 3)");
}

TEST_F(DataTest, AMappedFileMayBeFarLargerThanMemory) {
  constexpr int64_t kRows = int64_t{1} << 36;
  std::string header =
      "{'descr': '<f4', 'fortran_order': False, 'shape': (" + std::to_string(kRows) + ", 2), }";
  header.resize(118, ' ');
  const auto file = Write("huge.npy", std::string("\x93NUMPY\1\0\x76\0", 10) + header);
  EXPECT_REFUSED(ArrayData::Map({{"x", file}}), kCorruptData, "cut off");
  resize_file(file, 128 + kRows * 8 - 4);
  std::ofstream(file, std::ios::app | std::ios::binary).write("\0\0\x80\x3f", 4);
  const ArrayData data = ArrayData::Map({{"x", file}});
  EXPECT_EQ(data.size(), kRows);
  EXPECT_TRUE(IsClose(data.Read(std::array{kRows - 1, int64_t{5}}, 0).at("x"), "[[0, 1], [0, 0]]"));
}

TEST_F(DataTest, MappedFilesTrainLikeArrays) {
  const Feeds arrays = Examples(50);
  SaveNpy(arrays.at("x").Cast(DataType::kFloat64).Dup(cotangent::Order::kF), Path("x.npy"));
  SaveNpy(arrays.at("labels").Cast(DataType::kUInt8), Path("labels.npy"));
  const auto trained = [](const DataSource& data) {
    Graph graph = Classifier();
    Trainer trainer(graph, graph.Get("loss"), Adam{});
    Fit(trainer, data, {.epochs = 2, .show_progress = false});
    return Flat(graph);
  };
  EXPECT_TRUE(
      Identical(trained(ArrayData::Map({{"x", Path("x.npy")}, {"labels", Path("labels.npy")}})),
                trained(ArrayData(arrays))));
}

// It is slow, and fails at row 3.
struct SlowSource final : DataSource {
  int64_t size() const override { return 5; }
  Feeds Read(std::span<const int64_t> rows, int64_t /*epoch*/) const override {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (rows[0] == 2) third_is_read.set_value();
    if (rows[0] == 3) throw Error(ErrorCode::kIo, "the disk is gone.");
    return {{"row", NDArray::Full({1}, rows[0])}};
  }
  mutable std::promise<void> third_is_read;
};

TEST_F(DataTest, ASlowSourceIsReadAheadAndItsErrorComesInItsTurn) {
  const SlowSource source;
  AfterEachStep wait([&](const FitStatus& status) {
    if (status.rows_done == 2) {
      EXPECT_EQ(source.third_is_read.get_future().wait_for(std::chrono::minutes(1)),
                std::future_status::ready);
    }
    return kContinue;
  });
  Echo model;
  EXPECT_REFUSED(model.Fit(source, {.batch_size = 1, .shuffle = false, .listeners = {wait}}), kIo,
                 "the disk is gone");
  EXPECT_EQ(model.trainer.steps_taken(), 3);
}

TEST_F(DataTest, AModelWithAFixedBatchSizeGetsThat) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {4});
  Trainer trainer(graph, x * graph.Variable("w", NDArray::Ones({})), Sgd{});
  const ArrayData data({{"x", NDArray::Ones({10})}});
  EXPECT_REFUSED(Fit(trainer, data), kShapeMismatch, "Set drop_last");
  EXPECT_REFUSED(Fit(trainer, data, {.batch_size = 5}), kShapeMismatch, "exactly 4 rows, not of 5");
  Fit(trainer, data, {.drop_last = true, .validation = &data, .show_progress = false});
  EXPECT_THAT((std::array{trainer.steps_taken(), trainer.epochs_done()}), ElementsAre(2, 1));
}

}  // namespace
}  // namespace cotangent
