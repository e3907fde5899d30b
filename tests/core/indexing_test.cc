#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/core/compare.h"
#include "cotangent/core/ndarray.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::ElementsAre;

std::vector<int> Ints(const NDArray& array) { return array.ToVector<int>(); }

TEST(IndexingTest, PointsIntervalsAndNewAxesMakeOneView) {
  const NDArray x = NDArray::Arange(24).Reshape({2, 3, 4});
  const NDArray view = x.View({-1, kNewAxis, Interval{.step = -2}, Interval{1, 3}});
  EXPECT_EQ(view.shape(), (Shape{1, 2, 2}));
  EXPECT_THAT(Ints(view), ElementsAre(21, 22, 13, 14));
  EXPECT_EQ(x.View({kAll, 0}).shape(), (Shape{2, 4}));
  view.Fill(-1);
  EXPECT_EQ(x.Get({1, 2, 1}), -1);
  EXPECT_REFUSED(x.View({0, 0, 0, 0}), kShapeMismatch, "too many");
  EXPECT_REFUSED(x.View({kAll, 3}), kOutOfRange, "axis 1");
}

TEST(IndexingTest, PutBroadcastsIntoAView) {
  const NDArray x = NDArray::Zeros({2, 3}, DataType::kInt64, Order::kF);
  x.Put({kAll, Interval{.step = 2}}, NDArray::From<int64_t>({2}, {7, 8}));
  EXPECT_THAT(Ints(x), ElementsAre(7, 0, 8, 7, 0, 8));
}

TEST(IndexingTest, TensorsAlongAxesAreViewsInOrder) {
  const NDArray x = NDArray::Arange(12).Reshape({2, 3, 2});
  EXPECT_EQ(x.TensorCount({1}), 4);
  EXPECT_THAT(Ints(x.TensorAlong(1, {1})), ElementsAre(1, 3, 5));
  EXPECT_THAT(Ints(x.TensorAlong(2, {-1, 0})), ElementsAre(4, 5, 10, 11));
  x.TensorAlong(3, {1}).Fill(0);
  EXPECT_EQ(x.Get({1, 2, 1}), 0);
  EXPECT_REFUSED(x.TensorAlong(4, {1}), kOutOfRange, "no tensor 4");
  EXPECT_REFUSED(x.TensorCount({0, -3}), kInvalidArgument, "twice");
}

TEST(IndexingTest, TearUndoesPile) {
  const std::vector<NDArray> matrices = {NDArray::RandomNormal({2, 3}, 1),
                                         NDArray::RandomNormal({3, 2}, 2).Transpose()};
  const std::vector<NDArray> torn = Tear(Pile(matrices), {1, 2});
  ASSERT_EQ(torn.size(), 2);
  EXPECT_TRUE(Identical(torn[0], matrices[0]) && Identical(torn[1], matrices[1]));
  EXPECT_REFUSED(Pile({matrices[0], matrices[0].At(0)}), kShapeMismatch, "cannot pile");
}

TEST(IndexingTest, ABroadcastAlongAxesMayReorderThem) {
  const NDArray x = NDArray::Arange(6).Reshape({3, 2});
  EXPECT_THAT(Ints(x.BroadcastAlong({2, 2, 3}, {2, 0}).At(1)), ElementsAre(1, 3, 5, 1, 3, 5));
  EXPECT_REFUSED(x.BroadcastAlong({2, 2, 3}, {0, 2}), kShapeMismatch, "along the axes");
}

TEST(IndexingTest, StringsHaveViewsAndCopiesButNoCasts) {
  const NDArray words = NDArray::FromStrings({2, 2}, {"a", "b\"", "", "δ"});
  EXPECT_THAT(words.Transpose().Dup().ToStrings(), ElementsAre("a", "", "b\"", "δ"));
  EXPECT_EQ(testing::PrintToString(words.At(0)), R"([  "a", "b\""])");
  EXPECT_THAT(NDArray::Empty({2}, DataType::kString).ToStrings(), ElementsAre("", ""));
  EXPECT_EQ(DescribeDifference(words, words.Transpose()),
            R"(2 of 4 elements differ; at [0, 1] the value is "b\"", expected "")");
  EXPECT_REFUSED(words.Cast(DataType::kInt64), kTypeMismatch, "cannot convert string");
  EXPECT_REFUSED(NDArray::Ones({1}, DataType::kString), kTypeMismatch, "to string");
}

}  // namespace

}  // namespace cotangent
