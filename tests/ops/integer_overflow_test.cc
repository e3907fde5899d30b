#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using enum DataType;
using IntegerOverflowTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(IntegerOverflowTest);

constexpr const char* kWiden = "Widen the type";

TEST_P(IntegerOverflowTest, SumsAndProductsThatDoNotFitAreRefused) {
  const SDVariable x = Fed(NDArray::Full({300}, 200, kUInt8));
  const SDVariable ids = Fed(NDArray::Zeros({300}, kInt64));
  const SDVariable square = Fed("[[200, 0], [0, 200]]", kUInt8);
  for (const SDVariable& y :
       {Sum(x), Prod(Slice(x, 0, {0, 2})), CumSum(x, 0), CumProd(x, 0), Dot(x, x), SquaredNorm(x),
        MatMul(square, square), Einsum("i->", {x}), TensorDot(x, x, {0}, {0}), MatrixTrace(square),
        MergeSum({x, x}), SegmentSum(x, ids, 1), SegmentProd(x, ids, 1),
        Scatter(x, ids, x, ScatterMode::kAdd),
        ConfusionMatrix(ids, ids, {.classes = 1, .weights = x})}) {
    EXPECT_REFUSED(Eval(y), kOutOfRange, "does not fit uint8.\nWiden the type to int64.");
  }
  EXPECT_REFUSED(Eval(Sum(Fed("[-2147483648, -1]", kInt32))), kOutOfRange, kWiden);
  EXPECT_REFUSED(Eval(Prod(Fed(NDArray::Arange(22) + 1))), kOutOfRange, "to float64");
  EXPECT_REFUSED(Sum(NDArray::Full({300}, 200, kUInt8)), kOutOfRange, kWiden);
}

TEST_P(IntegerOverflowTest, ResultsThatFitAreExactWhateverHappensOnTheWay) {
  EXPECT_TRUE(Gives(Sum(Fed("[100, 100, -100, 27]", kInt8)), "127"));
  EXPECT_TRUE(Gives(Prod(Fed("[200, 200, 0]", kUInt8)), "0"));
  EXPECT_TRUE(Gives(Sum(Cast(Fed(NDArray::Full({300}, 200, kUInt8)), kInt64)), "60000"));
  const int64_t most = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(Eval(Sum(Fed(NDArray::From<int64_t>({2}, {most - 1, 1})))).Item<int64_t>(), most);
}

TEST_P(IntegerOverflowTest, RangesAndFillsMustFit) {
  EXPECT_REFUSED(Arange(graph, 300, kUInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(Arange(graph, -3, 3, 1, kUInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(Linspace(graph, 0, 300, 4, kUInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(Full(graph, {2}, 300, kUInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(Pad(Fed("[1]", kInt8), {1}, {1}, 300), kOutOfRange, kWiden);
  EXPECT_REFUSED(RandomIntegers(graph, {2}, 0, 300, kInt8), kTypeMismatch, kWiden);
  EXPECT_REFUSED(RandomBinomial(graph, {2}, 300, 0.9, kInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(OneHot(Ints("[0]"), 2, {.on = 300, .dtype = kUInt8}), kTypeMismatch,
                 "does not fit");
  EXPECT_REFUSED(NDArray::Arange(300, kUInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(NDArray::Full({2}, -1, kUInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(NDArray::Zeros({2}, kUInt8).Set({0}, 300), kOutOfRange, kWiden);
  EXPECT_REFUSED(NDArray::Linspace(0, 300, 4, kInt8), kOutOfRange, kWiden);
  EXPECT_REFUSED(NDArray::RandomUniform({2}, 1, {0, 300}, kInt8), kOutOfRange, kWiden);
  EXPECT_TRUE(Gives(Max(Arange(graph, 256, kUInt8)), "255"));
}

TEST_P(IntegerOverflowTest, ABoundThatOnlyARunSettlesIsCheckedThen) {
  const Dim large = Fed(NDArray::Zeros({300})).dim(0);
  const Dim small = Fed(NDArray::Zeros({128})).dim(0);
  EXPECT_REFUSED(Eval(Arange(graph, large, kUInt8)), kOutOfRange, kWiden);
  EXPECT_REFUSED(Eval(RandomIntegers(graph, {2}, 0, large, kInt8)), kOutOfRange, kWiden);
  EXPECT_TRUE(Gives(Max(Arange(graph, small, kInt8)), "127"));
}

// These are the nodes that a file from before the checks holds.
TEST_P(IntegerOverflowTest, TheOpsThemselvesStillWrap) {
  const SDVariable x = Fed(NDArray::Full({300}, 200, kUInt8));
  const Attributes all = {{"axes", Dims{0}}, {"keep_dims", false}};
  EXPECT_TRUE(Gives(ApplyOp(graph, "sum", {x}, all)[0], "96"));
  EXPECT_TRUE(Gives(ApplyOp(graph, "squared_norm", {x}, all)[0], "0"));
  EXPECT_TRUE(Gives(
      At(ApplyOp(graph, "arange", {}, {{"count", Dim(300)}, {"dtype", kUInt8}})[0], -1), "43"));
}

TEST(IntegerOverflowInFilesTest, AnOnnxModelWrapsAsOnnxDoes) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", kInt32, {2});
  graph.SetOutputs({Sum(x).Rename("y")});
  const std::string path = testing::TempDir() + "sum.onnx";
  SaveOnnx(graph, path);
  const NDArray y = Session(Load(path)).Run({{"x", Array("[2147483647, 1]", kInt32)}}).at("y");
  EXPECT_EQ(y.Item<int32_t>(), std::numeric_limits<int32_t>::min());
}

}  // namespace
}  // namespace cotangent
