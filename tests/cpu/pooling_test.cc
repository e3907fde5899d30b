// Pooling takes time and memory by the taps that lie inside the image, whatever its window.

#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

TEST(PoolingTest, AWindowMayLieAlmostWhollyInThePadding) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  Graph graph;
  const SDVariable x = graph.Variable("x", Array("[[[[1, 4], [3, 2]]]]"));
  // Two positions along each axis: the first covers one element, and the second the other.
  const PoolOptions halves = {.pads = {kHuge - 1}};
  const PoolOptions whole = {.pads = {kHuge / 2}};
  const Session session(graph);
  EXPECT_TRUE(IsClose(session.Eval({}, MaxPool(x, {kHuge}, halves)), "[[[[1, 4], [3, 2]]]]"));
  EXPECT_TRUE(IsClose(session.Eval({}, AveragePool(x, {kHuge}, whole)), "[[[[2.5]]]]"));
  EXPECT_TRUE(
      IsClose(session.Eval({}, Gradient(MaxPool(x, {kHuge}, whole), x)), "[[[[0, 1], [0, 0]]]]"));
}

TEST(PoolingTest, TheTapsAreThoseOfTheReferenceForEverySmallWindow) {
  Graph graph;
  const SDVariable x = graph.Variable("x", NDArray::RandomNormal({1, 2, 3, 5}, /*seed=*/1));
  std::vector<SDVariable> pooled;
  for (const int64_t size : {1, 2, 4}) {
    for (const int64_t dilation : {1, 2, 7}) {
      for (const int64_t stride : {1, 3}) {
        const PoolOptions options = {.strides = {stride}, .dilations = {dilation}, .pads = {11}};
        pooled.push_back(AveragePool(x, {size}, options));
      }
    }
  }
  const std::vector<NDArray> actual = Session(graph).Eval({}, pooled);
  const std::vector<NDArray> expected =
      Session(graph, {.device = Device::kReference}).Eval({}, pooled);
  for (size_t i = 0; i < pooled.size(); ++i)
    EXPECT_EQ(DescribeDifference(actual[i], expected[i], {1e-5, 1e-6}), std::nullopt) << i;
}

TEST(PoolingTest, TheTableOfTapsCountsAgainstARunsMemory) {
  Graph graph;
  const SDVariable x = graph.Variable("x", NDArray::Ones({1, 1, 2048}));
  const SDVariable y = MaxPool(x, {1024}, {.strides = {1}});  // A million taps, of 8 bytes.
  const Session session(graph);
  {
    const ScopedRunLimits limits({.memory_bytes = 1 << 20});
    EXPECT_REFUSED(session.Eval({}, y), kLimitExceeded, "its limit is 1048576");
  }
  EXPECT_TRUE(Identical(session.Eval({}, y), NDArray::Ones({1, 1, 1025})));
}

}  // namespace
}  // namespace cotangent
