// Unfolding against plain loops, and pooling at ties, zeros and masks.

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/window.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using WindowTest = EverywhereTest;

COTANGENT_ON_EACH_DEVICE(WindowTest);

struct AxisSetting {
  int64_t side;
  int64_t stride;
  int64_t kernel;
  int64_t pad;

  int64_t Positions(bool cover_all) const {
    return (side + 2 * pad - kernel + (cover_all ? stride - 1 : 0)) / stride + 1;
  }

  // The element that each tap reads at each position, [kernel, positions], or -1 in the padding.
  std::vector<int64_t> Elements(bool cover_all) const {
    std::vector<int64_t> elements;
    for (int64_t tap = 0; tap < kernel; ++tap) {
      for (int64_t position = 0; position < Positions(cover_all); ++position) {
        const int64_t at = position * stride + tap - pad;
        elements.push_back(at >= 0 && at < side ? at : -1);
      }
    }
    return elements;
  }
};

std::vector<AxisSetting> AxisSettings() {
  std::vector<AxisSetting> settings;
  for (const int64_t side : {5, 21}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t kernel : {1, 2, 3}) {
        for (const int64_t pad : {0, 1, 2}) settings.push_back({side, stride, kernel, pad});
      }
    }
  }
  return settings;
}

NDArray ColumnsByLoops(const NDArray& image, const AxisSetting& down, const AxisSetting& across,
                       bool cover_all) {
  const int64_t height = down.Positions(cover_all);
  const int64_t width = across.Positions(cover_all);
  const std::vector<int64_t> rows = down.Elements(cover_all);
  const std::vector<int64_t> columns = across.Elements(cover_all);
  const std::vector<double> pixels = image.ToVector<double>();
  std::vector<double> taps;
  for (int64_t plane = 0; plane < image.dim(0) * image.dim(1); ++plane) {
    for (int64_t tap = 0; tap < down.kernel * across.kernel; ++tap) {
      for (int64_t position = 0; position < height * width; ++position) {
        const int64_t y = rows[tap / across.kernel * height + position / width];
        const int64_t x = columns[tap % across.kernel * width + position % width];
        taps.push_back(y < 0 || x < 0 ? 0 : pixels[(plane * down.side + y) * across.side + x]);
      }
    }
  }
  return NDArray::From({image.dim(0), image.dim(1), down.kernel * across.kernel, height, width},
                       taps);
}

double Dot(const NDArray& a, const NDArray& b) {
  const std::vector<double> left = a.ToVector<double>();
  return std::inner_product(left.begin(), left.end(), b.ToVector<double>().begin(), 0.0);
}

void CheckColumns(const AxisSetting& down, const AxisSetting& across, bool cover_all,
                  const SessionOptions& options) {
  Graph graph;
  const Dims size = {down.side, across.side};
  const Dims window = {down.kernel, across.kernel};
  const WindowOptions geometry = {.strides = {down.stride, across.stride},
                                  .pads = {down.pad, across.pad},
                                  .cover_all = cover_all};
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"n", "c", size[0], size[1]});
  const SDVariable unfolded = Unfold(x, window, geometry);
  const SDVariable g = graph.Placeholder("g", DataType::kFloat64, unfolded.shape());
  const SDVariable folded = Fold(g, size, window, geometry);
  const Session session(graph, options);

  for (const int64_t batch : {1, 3, 5}) {
    for (const int64_t depth : {1, 3, 5}) {
      const NDArray image = NDArray::RandomUniform({batch, depth, down.side, across.side}, 1,
                                                   {0, 1}, DataType::kFloat64);
      const NDArray expected = ColumnsByLoops(image, down, across, cover_all);
      const NDArray taps = NDArray::RandomUniform(expected.shape(), 2, {0, 1}, DataType::kFloat64);
      const std::vector<NDArray> results =
          session.Eval({{"x", image}, {"g", taps}}, {unfolded, folded});
      ASSERT_TRUE(Identical(results[0], expected));
      const double product = Dot(expected, taps);
      ASSERT_NEAR(Dot(image, results[1]), product, 1e-12 * product);
    }
  }
}

// Each axis takes every setting once, and the two differ.
TEST_P(WindowTest, UnfoldEqualsPlainLoopsAndFoldIsItsAdjoint) {
  const std::vector<AxisSetting> settings = AxisSettings();
  for (size_t i = 0; i < settings.size(); ++i) {
    for (const bool cover_all : {false, true}) {
      SCOPED_TRACE(testing::Message() << "setting " << i << ", cover_all " << cover_all);
      CheckColumns(settings[i], settings[(7 * i + 13) % settings.size()], cover_all, options());
    }
  }
}

TEST_P(WindowTest, TheFirstOfATieGetsTheGradient) {
  const SDVariable x = Fed("[[[9, 4, 1, 4]]]");
  EXPECT_TRUE(Gives(Gradient(GlobalMaxPool(x, {Ints("[[0, 1, 1, 1]]")}), x), "[[[0, 1, 0, 0]]]"));
  const SDVariable weights = Fed("[[0, 5, 0, 5]]");
  EXPECT_TRUE(Gives(Gradient(MorphologicalDilation(x, weights), weights), "[[1, 0, 0, 0]]"));
}

TEST_P(WindowTest, MaskedPositionsMayHoldAnything) {
  const SDVariable x = Fed("[[[3, nan, -4]], [[inf, nan, 1]]]");
  const GlobalPoolOptions masked = {Fed("[[1, 0, 1], [0, 0, 0]]")};
  const auto expect = [&](const SDVariable& y, const char* value, const char* gradient) {
    EXPECT_TRUE(Gives(y, value)) << y.name();
    EXPECT_TRUE(Gives(Gradient(y, x), gradient)) << y.name();
  };
  expect(GlobalMaxPool(x, masked), "[[3], [0]]", "[[[1, 0, 0]], [[0, 0, 0]]]");
  expect(GlobalSumPool(x, masked), "[[-1], [0]]", "[[[1, 0, 1]], [[0, 0, 0]]]");
  expect(GlobalAveragePool(x, masked), "[[-0.5], [0]]", "[[[0.5, 0, 0.5]], [[0, 0, 0]]]");
  expect(GlobalPNormPool(x, 2, masked), "[[5], [0]]", "[[[0.6, 0, -0.8]], [[0, 0, 0]]]");
}

TEST_P(WindowTest, PNormPoolingOfZeros) {
  const SDVariable x = Fed("[[[0, 0, 0, 2]]]");
  const SDVariable slope = Gradient(PNormPool(x, {2}, 2), x);
  EXPECT_TRUE(Gives(slope, "[[[0, 0, 0, 1]]]"));
  EXPECT_TRUE(Gives(Gradient(slope, x), "[[[0, 0, 0.5, 0]]]"));
  EXPECT_TRUE(Gives(Gradient(PNormPool(x, {2}, 3), x), "[[[0, 0, 0, 1]]]"));
}

}  // namespace
}  // namespace cotangent
