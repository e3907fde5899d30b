// A packed copy stands in for its weight, whose own pages go back to the system. These tests watch
// those pages, and hold every way of reading and writing the weight to its bits.

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "cotangent/core/storage/residency.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/kernels.h"
#include "tests/cpu/exact_sums.h"

namespace cotangent {
namespace {

using enum DataType;
using ::testing::Contains;

// By the system's own account, most of the weight's pages are in memory.
bool IsResident(const SDVariable& weight) {
  const NDArray& array = weight.ir().value(weight.id()).array.value();
  const size_t page = sysconf(_SC_PAGESIZE);
  void* first = Residency::AddressOf(array);
  auto room = static_cast<size_t>(array.bytes());
  std::align(page, page, first, room);
  std::vector<unsigned char> pages(room / page);
  EXPECT_EQ(mincore(first, pages.size() * page, pages.data()), 0);
  return 2 * std::ranges::count_if(pages, [](int state) { return state & 1; }) > std::ssize(pages);
}

// Every pattern of bits is as likely as another, so floats include NaNs with payloads.
NDArray RandomBits(const Shape& shape, DataType dtype) {
  const NDArray array = NDArray::Empty(shape, dtype);
  NDArray::Wrap(array.raw_data(), {array.bytes()}, kUInt8)
      .Assign(NDArray::RandomUniform({array.bytes()}, array.size(), {0, 256}, kUInt8));
  return array;
}

class UnpackingTest : public OnEachInstructionSet {
 protected:
  // `use` builds what reads the weight, from a placeholder of that shape and type.
  static void ExpectReplaced(const NDArray& array, const Shape& x_shape, DataType x_type,
                             const std::function<SDVariable(SDVariable x, SDVariable w)>& use) {
    Graph graph;
    const SDVariable w = graph.Constant("w", array);
    const SDVariable y = use(graph.Placeholder("x", x_type, ToDims(x_shape)), w);
    Session(graph, {.threads = 3}).Eval({{"x", NDArray::Ones(x_shape, x_type)}}, y);
    EXPECT_FALSE(IsResident(w)) << graph.Summary();
    EXPECT_TRUE(Identical(w.value(), array)) << graph.Summary();
    EXPECT_FALSE(IsResident(w));
  }
  static SDVariable Scalar(const SDVariable& beside, double value, DataType dtype) {
    return Literal(beside.ir(), NDArray::Full({}, value, dtype));
  }
};

// As [depth, columns], with tails, a last panel that is wider than the others, and several blocks.
const std::vector<Shape> kMatrices = {{330, 258}, {1702, 70}, {66, 1106}};

TEST_P(UnpackingTest, MatricesGiveBackEveryBit) {
  for (const Shape& size : kMatrices) {
    for (const bool transposed : {false, true}) {
      const Shape stored = transposed ? Shape{size[1], size[0]} : size;
      const auto turned = [&](const SDVariable& w) { return transposed ? Transpose(w) : w; };
      for (const DataType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16}) {
        const DataType wide = dtype == kFloat64 ? dtype : kFloat32;
        ExpectReplaced(RandomBits(stored, dtype), {3, size[0]}, wide,
                       [&](auto x, auto w) { return MatMul(x, Cast(turned(w), wide)); });
      }
      for (const DataType dtype : {kInt8, kUInt8}) {
        ExpectReplaced(RandomBits(stored, dtype), {3, size[0]}, kUInt8, [&](auto x, auto w) {
          return IntegerMatMul(x, turned(w), Scalar(x, 3, kUInt8), Scalar(x, 5, dtype));
        });
        ExpectReplaced(RandomBits(stored, dtype), {3, size[0]}, kFloat32, [&](auto x, auto w) {
          return MatMul(x, turned(Dequantize(w, Scalar(x, 2, kFloat32), Scalar(x, 5, dtype))));
        });
        ExpectReplaced(RandomBits({size[0] * size[1] / 2}, kUInt8), {3, size[0]}, kFloat32,
                       [&](auto x, auto w) {
                         const SDVariable codes = UnpackBits(w, 4, stored, dtype);
                         return MatMul(x, turned(Dequantize(codes, Scalar(x, 2, kFloat32),
                                                            Scalar(x, 5, dtype))));
                       });
      }
    }
  }
}

TEST_P(UnpackingTest, ScalesOfBlocksGiveBackEveryBit) {
  for (const int64_t axis : {0, 1}) {
    const Shape blocks = axis == 0 ? Shape{41, 290} : Shape{290, 41};
    ExpectReplaced(RandomBits(blocks, kFloat32), {2, 164}, kFloat32, [&](auto x, auto scales) {
      const NDArray codes = NDArray::Ones(axis == 0 ? Shape{164, 290} : Shape{290, 164}, kInt8);
      const SDVariable w = Dequantize(Literal(x.ir(), codes), scales, Scalar(x, 0, kInt8),
                                      {.axis = axis, .block_size = 4});
      return MatMul(x, axis == 0 ? w : Transpose(w));
    });
  }
}

TEST_P(UnpackingTest, FiltersGiveBackEveryBit) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const Shape& filters : {Shape{70, 21, 5, 3}, Shape{20, 700, 2, 2}, Shape{130, 90, 1, 1}}) {
      for (const int64_t groups : {1, 2}) {
        const NDArray w = RandomBits(filters, dtype);
        ExpectReplaced(w, {1, filters[1] * groups, 9, 9}, dtype, [&](auto x, auto weights) {
          return Conv2d(x, weights, {.strides = {2}, .groups = groups});
        });
        ExpectReplaced(w, {1, filters[0], 4, 4}, dtype, [&](auto x, auto weights) {
          return ConvTranspose(x, weights, {.strides = {2}, .groups = groups});
        });
      }
    }
  }
}

TEST_P(UnpackingTest, ATiedTableIsLookedUpInItsPackedCopy) {
  const Shape shape = {1106, 66};
  const NDArray bytes = RandomBits(shape, kUInt8);
  const std::vector<std::pair<NDArray, std::function<SDVariable(SDVariable)>>> forms = {
      {WholeNumbers(shape, kFloat32), [](auto w) { return w; }},
      {WholeNumbers(shape, kBFloat16), [](auto w) { return Cast(w, kFloat32); }},
      {bytes, [](auto w) { return Dequantize(w, Scalar(w, 2, kFloat32), Scalar(w, 9, kUInt8)); }},
      {RandomBits({shape[0] * shape[1] / 2}, kUInt8), [&](auto w) {
         return Dequantize(UnpackBits(w, 4, shape, kInt8), Scalar(w, 2, kFloat32),
                           Scalar(w, 1, kInt8));
       }}};
  for (const auto& [array, widen] : forms) {
    Graph graph;
    const SDVariable stored = graph.Constant("w", array);
    const SDVariable table = widen(stored);
    const SDVariable rows = Gather(table, graph.Placeholder("ids", kInt32, {2, 3}));
    const SDVariable y = MatMul(rows, Transpose(table));
    const Feeds feeds = {{"ids", NDArray::From<int32_t>({2, 3}, {0, 1105, 63, 64, -1, 1090})}};
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval(feeds, {rows, y});
    const Session session(graph);
    for (int run = 0; run < 2; ++run) {
      const std::vector<NDArray> actual = session.Eval(feeds, {rows, y});
      EXPECT_TRUE(Identical(actual[0], expected[0]) && Identical(actual[1], expected[1]));
      EXPECT_FALSE(IsResident(stored)) << graph.Summary();
    }
    EXPECT_REFUSED(session.Eval({{"ids", NDArray::Full({2, 3}, 1106, kInt32)}}, {rows, y}),
                   kOutOfRange, "1106");
  }
}

INSTANTIATE_TEST_SUITE_P(On, UnpackingTest, InstructionSets(), InstructionSetName);

class OneCopyTest : public ::testing::Test {
 protected:
  static constexpr int64_t kSide = 160;

  Feeds Rows(int64_t count) const { return {{"x", WholeNumbers({count, kSide}, kFloat32)}}; }
  // Runs the product, after which only the packed copy is left.
  void ExpectProductWith(const NDArray& weights, int64_t rows = 3) {
    EXPECT_TRUE(Identical(session.Eval(Rows(rows), y), MatMul(Rows(rows).at("x"), weights)));
    EXPECT_FALSE(IsResident(w));
  }

  const NDArray original = WholeNumbers({kSide, kSide}, kFloat32);
  Graph graph;
  SDVariable x = graph.Placeholder("x", kFloat32, {"batch", kSide});
  SDVariable w = graph.Variable("w", original);
  SDVariable y = MatMul(x, w).Rename("y");
  Session session{graph};
};

TEST_F(OneCopyTest, ReadingTheWeightsLeavesOneCopy) {
  ExpectProductWith(original);
  EXPECT_TRUE(Identical(GetWeights(graph).at("w"), original));
  EXPECT_TRUE(Identical(graph.Clone().Get("w").value(), original));
  EXPECT_TRUE(Identical(Deserialize(Serialize(graph)).Get("w").value(), original));
  const std::string file = ::testing::TempDir() + "/one_copy.onnx";
  SaveOnnx(graph, file);
  EXPECT_TRUE(Identical(Load(file).Get("w").value(), original));
  EXPECT_FALSE(IsResident(w));
}

TEST_F(OneCopyTest, ALoadedModelOutlivesItsFile) {
  for (const std::string name : {"/outlived.ctg", "/outlived.onnx"}) {
    const std::string file = ::testing::TempDir() + name;
    name.ends_with(".ctg") ? Save(graph, file) : SaveOnnx(graph, file);
    const Graph loaded = Load(file);
    std::filesystem::resize_file(file, 0);
    EXPECT_TRUE(Identical(Session(loaded).Run(Rows(2)).at("y"), session.Eval(Rows(2), y)));
    EXPECT_FALSE(IsResident(loaded.Get("w")));
    EXPECT_TRUE(Identical(loaded.Get("w").value(), original));
  }
}

TEST_F(OneCopyTest, NewValuesReachEveryPlan) {
  ExpectProductWith(original);
  w.SetValue(original * 2);
  ExpectProductWith(original * 2, 5);
  ExpectProductWith(original * 2);
  SetWeights(graph, {{"w", original * -1}});
  ExpectProductWith(original * -1);
  EXPECT_TRUE(Identical(w.value(), original * -1));
}

TEST_F(OneCopyTest, ASessionLetsGoOfAnArrayThatHasBeenReplaced) {
  ExpectProductWith(original);
  const NDArray replaced = *graph.ir().value(w.id()).array;
  w.ConvertToConstant();
  ExpectProductWith(original);
  EXPECT_TRUE(replaced.IsSoleOwner());
}

TEST_F(OneCopyTest, ATrainerHoldsTheWeightsWhileItLives) {
  ExpectProductWith(original);
  const NDArray gradient = MatMul(Rows(3).at("x").Transpose(), NDArray::Ones({3, kSide}));
  {
    Trainer trainer(graph, Sum(y), Sgd{.learning_rate = 1});
    for (int step = 1; step <= 2; ++step) {
      trainer.Step(Rows(3));
      EXPECT_TRUE(
          Identical(session.Eval(Rows(3), y), MatMul(Rows(3).at("x"), original - gradient * step)));
      EXPECT_TRUE(IsResident(w));
    }
  }
  ExpectProductWith(original - gradient * 2);
}

TEST_F(OneCopyTest, OtherReadersFindTheElementsInPlace) {
  const SDVariable fed_size = Reshape(w, {AsDims(Sum(Cast(x > 99, kInt64)) + 4)[0], -1});
  const SDVariable state = While(
                               {w, Sum(x)}, [](const auto& s) { return s[1] > 1e9; },
                               [](const auto& s) { return Variables{s[0] * 2, s[1]}; })
                               .front();
  const SDVariable scanned = Scan({Sum(x) * 0}, {w}, [](const auto& s, const auto& row) {
                               return ScanResult{s, row};
                             }).outputs[0];
  const SDVariable chosen =
      Cond(Sum(x) < 1e9, [&] { return Variables{w}; }, [&] { return Variables{w * 2}; }).front();
  const SDVariable columns =
      Transpose(Gather(Transpose(w), Arange(graph, kSide, kInt64), /*axis=*/0));
  for (const SDVariable& same : {w, w + 0 * Sum(x), fed_size, state, scanned, chosen, columns}) {
    for (const Device device : {Device::kCpu, Device::kReference}) {
      ExpectProductWith(original);
      const NDArray read = Session(graph, {.device = device}).Eval(Rows(1), same);
      EXPECT_TRUE(Identical(read.Reshape(original.shape()), original)) << same.op();
    }
  }
  ExpectProductWith(original);
}

TEST_F(OneCopyTest, ALoopOfScalarCodeFindsTheElementsInPlace) {
  const SDVariable ids = graph.Placeholder("ids", kInt64, {"steps"});
  const SDVariable total = Scan({Full(graph, {}, 0)}, {ids}, [&](const auto& s, const auto& id) {
                             return ScanResult{{s[0] + Gather(Reshape(w, {-1}), id[0])}};
                           }).state[0];
  ExpectProductWith(original);
  EXPECT_EQ(session.Eval({{"ids", NDArray::Arange(kSide * kSide)}}, total).Item(),
            Sum(original).Item());
}

TEST_F(OneCopyTest, BranchesLoopsAndRowChainsKeepOneCopy) {
  const auto times_w = [&] { return Variables{MatMul(x, w)}; };
  const auto step = [&](const auto& /*state*/, const auto& /*row*/) {
    return ScanResult{times_w()};
  };
  const SDVariable chosen = Cond(Sum(x) < 1e9, times_w, [&] { return Variables{x}; }).front();
  const SDVariable repeated = Scan({x}, {}, step, {.length = 2}).state[0];
  const SDVariable for_each_row = Scan({x}, {x}, step).state[0];
  for (const SDVariable& product : {chosen, repeated, for_each_row}) {
    w.SetValue(original);
    const Session own(graph);
    EXPECT_TRUE(Identical(own.Eval(Rows(3), product), MatMul(Rows(3).at("x"), original)));
    EXPECT_FALSE(IsResident(w));
  }
  w.SetValue(original);
  const SDVariable twice = Sum(MatMul(Relu(y), w), {1});
  EXPECT_THAT(KernelsOf([&] { session.Eval(Rows(4000), twice); }), Contains("row_chain"));
  EXPECT_FALSE(IsResident(w));
}

TEST_F(OneCopyTest, APreparedCallHoldsWhatItCopies) {
  ExpectProductWith(original);
  const NDArray result = NDArray::Empty({2, kSide});
  PreparedCall call(graph, Rows(2), {{"y", result}});
  session.Eval(Rows(3), y);
  graph.Variable("other", NDArray::Zeros({})).SetValue(NDArray::Ones({}));
  call.Run();
  EXPECT_TRUE(Identical(result, MatMul(Rows(2).at("x"), original)));
}

// The clones share the constant, but not their locks or their packed copies.
TEST_F(OneCopyTest, ThreadsMayRunReadAndCloneAtOnce) {
  w.ConvertToConstant();
  const SDVariable total = Sum(w * Sum(x)).Rename("total");
  const NDArray expected = MatMul(Rows(2).at("x"), original);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, own = graph.Clone(), i] {
      for (int turn = 0; turn < 20; ++turn) {
        const Session fresh(own, {.threads = 1});
        EXPECT_TRUE(Identical(fresh.Eval(Rows(2), own.Get("y")), expected));
        EXPECT_TRUE(Identical(own.Get("w").value(), original));
        if ((turn + i) % 4 != 0) continue;
        EXPECT_EQ(fresh.Eval({{"x", NDArray::Ones({1, kSide})}}, own.Get("total")).Item(),
                  Sum(original).Item() * kSide);
      }
    });
  }
}

}  // namespace
}  // namespace cotangent
