// Pooling takes time and memory by the taps that lie inside the image, whatever its window.

#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "tests/cpu/exact_sums.h"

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

TEST(PoolingTest, ALargeWindowTakesLittleMoreMemoryThanItsResult) {
  Graph graph;
  const SDVariable x = graph.Variable("x", NDArray::Ones({1, 1, 512, 512}));
  const Session session(graph);
  const ScopedRunLimits limits({.memory_bytes = 4 << 20});
  const NDArray ones = NDArray::Ones({1, 1, 462, 462});
  EXPECT_TRUE(Identical(session.Eval({}, MaxPool(x, {51}, {.strides = {1}})), ones));
  EXPECT_TRUE(Identical(session.Eval({}, AveragePool(x, {51}, {.strides = {1}})), ones));
}

TEST(PoolingTest, TheMeanOfOneLargeWindowIsAccurate) {
  Graph graph;
  const SDVariable x = graph.Variable("x", NDArray::Full({1, 1, 300, 300}, 1.1));
  EXPECT_NEAR(Session(graph).Eval({}, AveragePool(x, {300, 299})).Item(), 1.1, 1e-5);
}

using PoolingPassesTest = ExactSumsTest;
INSTANTIATE_TEST_SUITE_P(Targets, PoolingPassesTest, ExactSumsTest::Cases(), ExactSumsTest::Name);

// Whole numbers tie often, so this also checks which tap gets the gradient of a maximum.
TEST_P(PoolingPassesTest, BothDirectionsAreRightInOnePassOrSeveral) {
  struct Case {
    Shape images;
    Dims window;
    PoolOptions options;
  };
  for (const auto& [images, window, options] : std::vector<Case>{
           {{1, 37, 31, 33}, {3}, {.strides = {2}, .pads = {1}}},
           {{5, 19, 20, 22}, {2}, {}},
           {{2, 1, 23, 41}, {9, 7}, {.strides = {1}, .pads = {3}}},
           {{1, 3, 9, 8, 11}, {5}, {.strides = {1}, .dilations = {1, 1, 2}, .pads = {2}}},
           {{1, 1, 5, 6, 7}, {2}, {.strides = {2, 1, 2}}},
           {{2, 2, 36, 19}, {17}, {}},
           {{3, 2, 300}, {40}, {.strides = {3}}}}) {
    Graph graph;
    const SDVariable x = graph.Variable("x", WholeNumbers(images, dtype()));
    const SDVariable peaks = MaxPool(x, window, options);
    const SDVariable means = AveragePool(x, window, options);
    const SDVariable weights = graph.Constant(WholeNumbers(ToShape(peaks.shape()), dtype()));
    ExpectExact(graph, {}, {peaks, Gradient(Sum(peaks * weights), x)}, 3);
    const std::vector<SDVariable> averaged = {means, Gradient(Sum(means * weights), x)};
    const std::vector<NDArray> actual = Session(graph, {.threads = 3}).Eval({}, averaged);
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval({}, averaged);
    const double error = dtype() == DataType::kFloat32 ? 1e-5 : 1e-13;
    for (size_t i = 0; i < averaged.size(); ++i)
      EXPECT_EQ(DescribeDifference(actual[i], expected[i], {error, error}), std::nullopt) << i;
  }
}

}  // namespace
}  // namespace cotangent
