#include "cotangent/core/ndarray.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using ::testing::ElementsAre;

NDArray Matrix() { return NDArray::From<int32_t>({2, 3}, {1, 2, 3, 4, 5, 6}); }

TEST(NDArrayTest, OrderChangesTheMemoryAndNotTheMeaning) {
  const NDArray f = Matrix().Dup(Order::kF);
  EXPECT_EQ(Matrix().strides(), (Strides{3, 1}));
  EXPECT_EQ(f.strides(), (Strides{1, 2}));
  EXPECT_THAT(std::vector(f.data<int32_t>(), f.data<int32_t>() + 6), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_TRUE(Identical(f, Matrix()));
  EXPECT_FALSE(f.IsContiguous());
  EXPECT_TRUE(f.Transpose().IsContiguous());
  EXPECT_TRUE(f.Cast(DataType::kFloat64).IsContiguous(Order::kF));
  EXPECT_EQ(f.Contiguous(Order::kF).raw_data(), f.raw_data());
}

TEST(NDArrayTest, CopiesShareElementsAndDupsDoNot) {
  const NDArray x = Matrix();
  const NDArray dup = x.Dup();
  x.Transpose().Set({-1, 0}, 9);
  EXPECT_EQ(x.Get({0, 2}), 9);
  EXPECT_EQ(dup.Get({0, 2}), 3);
}

TEST(NDArrayTest, AViewKeepsWrappedMemoryAlive) {
  auto memory = std::make_shared<std::array<float, 2>>(std::array{1.F, 2.F});
  const std::weak_ptr<void> watcher = memory;
  NDArray view = NDArray::Wrap(memory->data(), {2}, DataType::kFloat32, Order::kC, memory).At(1);
  memory.reset();
  EXPECT_EQ(view.Item(), 2);
  view = NDArray();
  EXPECT_TRUE(watcher.expired());
}

TEST(NDArrayTest, RefusesWhatMakesNoSense) {
  EXPECT_REFUSED(NDArray::From<float>({2, 2}, {1}), kShapeMismatch, "holds 4 elements");
  EXPECT_REFUSED(NDArray::Zeros({-1}), kInvalidArgument, "negative size");
  EXPECT_REFUSED(NDArray::Zeros({INT64_MAX, 2}), kLimitExceeded, "too large");
  EXPECT_REFUSED(Matrix().data<float>(), kTypeMismatch, "holds int32");
  EXPECT_REFUSED(Matrix().Item(), kShapeMismatch, "one element");
  EXPECT_REFUSED(Matrix().Get({2, 0}), kOutOfRange, "index 2");
  EXPECT_REFUSED(Matrix().Get({0}), kShapeMismatch, "each axis");
  EXPECT_REFUSED(Matrix().Slice(0, {.step = 0}), kInvalidArgument, "step");
  EXPECT_REFUSED(Matrix().Permute({0, 0}), kInvalidArgument, "each axis");
  EXPECT_REFUSED(Matrix().Reshape({4, -1}), kShapeMismatch, "cannot reshape");
  EXPECT_REFUSED(Matrix().BroadcastTo({3, 3}), kShapeMismatch, "cannot broadcast");
  EXPECT_REFUSED(Matrix().Assign(NDArray::Zeros({2, 3})), kTypeMismatch, "Cast");
  EXPECT_REFUSED(Matrix().BroadcastTo({2, 2, 3}).Fill(0), kInvalidArgument, "broadcast view");
}

TEST(AssignTest, BroadcastsIntoAStridedView) {
  const NDArray x = Matrix();
  x.Slice(1, {.step = -2}).Assign(NDArray::From<int32_t>({2}, {7, 8}));
  EXPECT_THAT(x.ToVector<int>(), ElementsAre(8, 2, 7, 8, 5, 7));
}

TEST(AssignTest, OverlappingSidesActAsIfCopiedFirst) {
  using Views = std::pair<NDArray, NDArray> (*)(const NDArray&);
  const std::vector<Views> overlaps = {
      [](const NDArray& x) { return std::pair(x, x.Transpose()); },
      [](const NDArray& x) {
        return std::pair(x.Slice(0, {.start = 1}), x.Slice(0, {.stop = -1}));
      },
      [](const NDArray& x) {
        return std::pair(x.Slice(1, {.stop = -1}), x.Slice(1, {.start = 1}));
      },
      [](const NDArray& x) { return std::pair(x, x.Slice(0, {.step = -1})); },
      [](const NDArray& x) { return std::pair(x, x.At(0, 1)); },
  };
  for (const int64_t size : {2, 200}) {
    for (const Views views : overlaps) {
      const auto [to, from] = views(NDArray::Arange(size * size).Reshape({size, size}));
      const NDArray expected = from.BroadcastTo(to.shape()).Dup();
      to.Assign(from);
      EXPECT_TRUE(Identical(to, expected));
    }
  }
}

TEST(PrintingTest, AlignsNestedRows) {
  EXPECT_EQ(Text(NDArray::From<float>({2, 2}, {1, -2.5, 30, 4})), "[[   1, -2.5],\n [  30,    4]]");
  EXPECT_EQ(Text(NDArray::Arange(2).Reshape({2, 1, 1})), "[[[0]],\n\n [[1]]]");
  EXPECT_EQ(Text(Matrix().At(0).Slice(0, {.step = -1})), "[3, 2, 1]");
}

TEST(PrintingTest, SpellsEachKindOfElement) {
  EXPECT_EQ(Text(NDArray::From<bool>({2}, {true, false})), "[ true, false]");
  EXPECT_EQ(Text(NDArray::Scalar<int8_t>(65)), "65");
  EXPECT_EQ(Text(NDArray::Scalar(UINT64_MAX)), "18446744073709551615");
  EXPECT_EQ(Text(NDArray::Scalar(Float16(0.5))), "0.5");
  EXPECT_EQ(Text(NDArray::Scalar(-std::numeric_limits<double>::quiet_NaN())), "nan");
  EXPECT_EQ(Text(NDArray::Zeros({0, 3})), "[]");
}

TEST(PrintingTest, LeavesOutTheMiddleOfLargeArrays) {
  EXPECT_EQ(Text(NDArray::Arange(1001)), "[   0,    1,    2, ...,  998,  999, 1000]");
}

TEST(CompareTest, NamesTheWorstElement) {
  const auto actual = NDArray::From<float>({2, 3}, {1, 2.5, 3, 9, 5, 6});
  EXPECT_EQ(DescribeDifference(actual, Matrix()),
            "2 of 6 elements differ; at [1, 0] the value is 9, expected 4");
  EXPECT_EQ(DescribeDifference(actual.At(0), Matrix()), "the shape is [3], expected [2, 3]");
  EXPECT_TRUE(AllClose(actual, Matrix(), {.absolute = 5}));
  EXPECT_REFUSED(FindDifference(actual.At(0), Matrix()), kShapeMismatch, "cannot compare");
}

TEST(CompareTest, SpecialValuesMatchOnlyThemselves) {
  const double infinity = std::numeric_limits<double>::infinity();
  const std::array values = {1.0, infinity, -infinity, std::nan("")};
  for (const double& a : values) {
    for (const double& b : values) {
      EXPECT_EQ(AllClose(NDArray::Scalar(a), NDArray::Scalar(b), {1, 1}), &a == &b);
    }
  }
  EXPECT_FALSE(AllClose(NDArray::Scalar(INT64_MAX), NDArray::Scalar(INT64_MAX - 1)));
  EXPECT_FALSE(Identical(NDArray::Scalar(0.0), NDArray::Scalar(-0.0)));
}

}  // namespace
}  // namespace cotangent
