// Arrays on the GPU, and eager ops on them.

#include <limits>
#include <sstream>

#include "cotangent/tests/cuda/fixture.h"

namespace cotangent {
namespace {

using ArrayTest = CudaTest;

NDArray OnGpu(const char* text, DataType dtype = DataType::kFloat32) {
  return Array(text, dtype).To(Device::kCuda);
}

TEST_F(ArrayTest, EveryLayoutGoesThereAndBack) {
  const NDArray values = NDArray::RandomNormal({3, 4, 5}, 1);
  for (const LaidOutArray& laid_out : AllLayouts(values)) {
    const NDArray there = laid_out.array.To(Device::kCuda);
    EXPECT_EQ(there.device(), Device::kCuda);
    laid_out.array.Fill(0);
    laid_out.array.Assign(there);
    EXPECT_TRUE(Identical(laid_out.array, values));
  }
}

TEST_F(ArrayTest, ATransferMayBeLargerThanThePinnedMemory) {
  const NDArray values = NDArray::Arange(2'500'001);
  EXPECT_TRUE(Identical(values.To(Device::kCuda), values));
}

TEST_F(ArrayTest, ViewsStayThereAndWritesGoThrough) {
  const NDArray x = OnGpu("[[1, 2, 3], [4, 5, 6]]");
  EXPECT_EQ(x.Transpose().At(1).Dup().device(), Device::kCuda);
  x.At(1, 1).Fill(0);
  x.Set({0, 0}, 9);
  x.At(0).Assign(x.At(0).Slice(0, {.step = -1}));
  x.Put({1, Interval{1}}, Array("[7, 8]"));
  EXPECT_TRUE(IsClose(x, "[[3, 0, 9], [4, 7, 8]]"));
  EXPECT_EQ(x.Get({1, -1}), 8);
  EXPECT_EQ((std::ostringstream() << x).str(), (std::ostringstream() << x.To(Device::kCpu)).str());
  EXPECT_REFUSED(x.data<float>(), kInvalidArgument, "To(Device::kCpu)");
}

TEST_F(ArrayTest, CastsGiveTheHostsBits) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // With ties of each 16-bit type, and values that two roundings in a row would get wrong.
  const NDArray values = NDArray::From<double>(
      {16}, {0, -0.0, 0.5, -1.5, 255.9, -129, 65519.99, 65520, 1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40,
             1 + 0x1p-8 + 0x1p-40, 0x1p-25 + 0x1p-60, 3e9, -1e19, 1e300, -kInfinity});
  for (const DataType from : {DataType::kFloat64, DataType::kFloat16, DataType::kInt64}) {
    for (const DataType to : kArithmeticDataTypes) {
      const NDArray source = values.Cast(from);
      EXPECT_TRUE(Identical(source.To(Device::kCuda).Cast(to), source.Cast(to)))
          << from << " to " << to;
    }
  }
  EXPECT_EQ(OnGpu("nan").Cast(DataType::kInt32).Item<int>(), 0);
}

TEST_F(ArrayTest, EagerOpsRunThereInPlaceOrIntoAnotherLayout) {
  const NDArray x = OnGpu("[[1, 2], [3, 4]]");
  const NDArray y = MatMul(x, Array("[[1, 0], [1, 1]]")) + 1;
  EXPECT_EQ(y.device(), Device::kCuda);
  EXPECT_TRUE(IsClose(y, "[[4, 3], [8, 5]]"));

  x.Transpose() += x;
  EXPECT_TRUE(IsClose(x, "[[2, 5], [5, 8]]"));

  const NDArray out = NDArray::EmptyOn(Device::kCuda, {2, 2}, DataType::kFloat32, Order::kF);
  EagerInto(out, [](SDVariable a) { return Square(a); }, y);
  EXPECT_TRUE(IsClose(out, "[[16, 9], [64, 25]]"));
}

TEST_F(ArrayTest, AFailedEagerOpLeavesItsOutput) {
  const NDArray x = OnGpu("[1, 2]");
  const auto take = [](SDVariable a, SDVariable at) { return Gather(a, at); };
  EXPECT_REFUSED(EagerInto(x, take, x, Array("[0, 2]", DataType::kInt64)), kOutOfRange, "index 2");
  EXPECT_TRUE(IsClose(x, "[1, 2]"));
}

TEST_F(ArrayTest, StringsAndEmptyArraysGoThereToo) {
  const NDArray words = NDArray::FromStrings({3}, {"a", "", "ç"}).To(Device::kCuda);
  EXPECT_THAT(words.Slice(0, {.step = -2}).Dup().ToStrings(), testing::ElementsAre("ç", "a"));
  EXPECT_REFUSED(words.Cast(DataType::kInt64), kTypeMismatch, "string");
  EXPECT_EQ(Sum(NDArray::Zeros({0, 3}).To(Device::kCuda)).Item(), 0);
}

TEST_F(ArrayTest, TheRestOfTheLibraryTakesThem) {
  const NDArray x = OnGpu("[[1, 2], [3, 4]]").Transpose();
  Graph graph;
  const SDVariable y =
      graph.Variable("w", x) + graph.Constant(x) * graph.Placeholder("x", x.dtype(), {2, 2});
  EXPECT_TRUE(IsClose(Session(graph).Eval({{"x", x}}, y), "[[2, 12], [6, 20]]"));
  EXPECT_TRUE(OpValidation::Validate(TestCase(graph).Feed({{"x", x}}).CheckGradientsOf(y)).ok());

  const std::string path = testing::TempDir() + "arrays.npz";
  SaveNpz({{"x", x}}, path);
  EXPECT_TRUE(Identical(LoadNpz(path).at("x"), x));
}

}  // namespace
}  // namespace cotangent
