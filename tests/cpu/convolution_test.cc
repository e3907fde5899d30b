// Every kernel for convolution, in all three passes.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "cotangent/cotangent.h"
#include "cotangent/kernels/cpu/nn/winograd.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/kernels.h"
#include "tests/cpu/exact_sums.h"

namespace cotangent {
namespace {

SDVariable Convolve(const SDVariable& x, const SDVariable& w, const ConvOptions& options) {
  if (x.rank() == 3) return Conv1d(x, w, options);
  return x.rank() == 4 ? Conv2d(x, w, options) : Conv3d(x, w, options);
}

class ConvolutionTest : public ExactSumsTest {
 protected:
  // The result and the image's gradient each get an epilogue.
  static void ExpectRight(const Shape& images, const Shape& filters, const ConvOptions& options,
                          int threads) {
    Graph graph;
    const SDVariable x = graph.Variable("x", WholeNumbers(images, dtype()));
    const SDVariable w = graph.Variable("w", WholeNumbers(filters, dtype()));
    const SDVariable y = Convolve(x, w, options);
    const std::vector<SDVariable> gradients =
        Gradients(Sum(y * graph.Constant(WholeNumbers(ToShape(y.shape()), dtype()))), {x, w});
    ExpectExact(graph, {}, {y * 2 + 1, gradients[0] * 2 + 1, gradients[1]}, threads);
  }
};

INSTANTIATE_TEST_SUITE_P(Targets, ConvolutionTest, ExactSumsTest::Cases(), ExactSumsTest::Name);

TEST_P(ConvolutionTest, StridesOfVeryManyPhases) {
  ExpectRight({2, 1, 700}, {9, 1, 200}, {.strides = {64}, .pads = {5}}, 2);
  ExpectRight({3, 2, 41, 37}, {5, 2, 16, 7}, {.strides = {8, 9}, .dilations = {1, 2}}, 3);
}

TEST_P(ConvolutionTest, AnyGeometryIsRight) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(1 + random() % most); };
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    const int64_t rank = up_to(3);
    const bool is_depthwise = trial % 4 == 1;
    const int64_t groups = is_depthwise ? up_to(20) : up_to(trial % 4 == 0 ? 3 : 1);
    const int64_t channels = is_depthwise ? 1 : up_to(rank == 3 ? 5 : 21);
    Shape images = {up_to(5), channels * groups};
    Shape filters = {up_to(is_depthwise ? 2 : 27) * groups, channels};
    ConvOptions options = {.groups = groups};
    Dims after;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t dilation = up_to(4);
      const int64_t pads = up_to(4) - 1;
      filters.push_back(up_to(rank == 3 ? 2 : 4));
      images.push_back(std::max<int64_t>((filters.back() - 1) * dilation - pads, 0) +
                       up_to(24 / rank));
      options.strides.emplace_back(up_to(4));
      options.dilations.emplace_back(dilation);
      options.pads.emplace_back(pads);
      after.emplace_back(up_to(3) - 1);
    }
    options.pads.insert(options.pads.end(), after.begin(), after.end());
    ExpectRight(images, filters, options, static_cast<int>(up_to(3)));
  }
}

TEST_P(ConvolutionTest, ThoseThatGoInBlocksAreRight) {
  ExpectRight({1, 9, 70, 67}, {10, 9, 3, 3}, {.pads = {1}}, 3);
  ExpectRight({43, 24, 7, 7}, {17, 24, 3, 3}, {.pads = {1}}, 1);
  ExpectRight({2, 90, 4, 3}, {290, 90, 3, 3}, {.pads = {1}}, 2);
  ExpectRight({1, 330, 3, 3}, {70, 330, 3, 3}, {.pads = {1}}, 2);
  ExpectRight({3, 12, 3000}, {5, 12, 1}, {}, 2);
  ExpectRight({1, 2, 400}, {3, 2, 150}, {.dilations = {2}, .pads = {100}}, 2);
}

TEST_P(ConvolutionTest, DepthwiseOnesAreRight) {
  ExpectRight({2, 37, 19, 21}, {37, 1, 3, 3}, {.pads = {1}, .groups = 37}, 2);
  ExpectRight({1, 48, 45, 41}, {48, 1, 5, 5}, {.strides = {2}, .pads = {2}, .groups = 48}, 3);
  ExpectRight({2, 3, 30, 9}, {51, 1, 2, 7}, {.pads = {3}, .groups = 3}, 2);
  ExpectRight({2, 3, 70, 85}, {3, 1, 5, 3}, {.pads = {2}, .groups = 3}, 2);
  ExpectRight({3, 1, 9001}, {1, 1, 11}, {}, 3);
}

TEST_P(ConvolutionTest, ThoseInNarrowGroupsAreRight) {
  ExpectRight({2, 6, 9, 11}, {6, 2, 3, 3}, {.pads = {1}, .groups = 3}, 1);
  ExpectRight({2, 44, 25, 23}, {44, 4, 3, 3}, {.strides = {1, 2}, .pads = {1}, .groups = 11}, 3);
  ExpectRight({1, 24, 50}, {24, 8, 5}, {.dilations = {2}, .groups = 3}, 2);
}

// It is the float32 cases that go by Winograd's algorithm.
TEST_P(ConvolutionTest, LargeOnesOfThreeByThreeAreRight) {
  ASSERT_TRUE(cpu::WinogradPays(
      {{2, 41, {23, 25}, {23, 25}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 35, 1}, true));
  ExpectRight({2, 41, 23, 25}, {35, 41, 3, 3}, {.pads = {1}}, 3);
  ExpectRight({1, 67, 10, 12}, {130, 67, 3, 3}, {.pads = {0, 2, 2, 0}}, 2);
}

TEST(WinogradTest, InfinityAndNanStayWhatAndWhereTheyAre) {
  const auto with = [](const Shape& shape, float first, float second) {
    std::vector<float> values = WholeNumbers(shape, DataType::kFloat32).ToVector<float>();
    values[values.size() / 3] = first;
    values.back() = second;
    return NDArray::From<float>(shape, values);
  };
  constexpr float kHuge = std::numeric_limits<float>::infinity();
  for (const bool in_weights : {false, true}) {
    Graph graph;
    const float in_images = in_weights ? 0 : kHuge;
    const SDVariable x =
        graph.Variable("x", with({2, 48, 16, 18}, in_images, in_weights ? 0 : std::nanf("")));
    const SDVariable w = graph.Variable("w", with({48, 48, 3, 3}, 1, in_weights ? kHuge : 1));
    const SDVariable y = Conv2d(x, w, {.pads = {1}});
    const std::vector<SDVariable> gradients =
        Gradients(Sum(y * graph.Constant(with({2, 48, 16, 18}, -in_images, 0))), {x, w});
    ExpectExact(graph, {}, {y * 2 + 1, gradients[0], gradients[1]}, 2);
  }
}

TEST(ConvolutionPlanTest, ABiasAndAnActivationRunInsideTheConvolution) {
  for (const Shape& filters :
       std::vector<Shape>{{48, 48, 1, 1}, {48, 48, 3, 3}, {48, 1, 3, 3}, {8, 24, 2, 2}}) {
    Graph graph;
    const auto variable = [&](const char* name, const Shape& shape) {
      return graph.Variable(name, WholeNumbers(shape, DataType::kFloat32));
    };
    const SDVariable y = Relu(Conv2d(variable("x", {1, 48, 20, 20}), variable("w", filters),
                                     variable("b", {filters[0]}), {.groups = 48 / filters[1]}));
    std::vector<std::string> kernels = KernelsOf([&] { Session(graph).Eval({}, y); });
    std::erase(kernels, "copy");
    EXPECT_EQ(kernels, std::vector<std::string>{"convolution+fused"});
  }
}

TEST(ConvolutionPlanTest, ABillionPositionsAreRefusedBeforeAnythingIsBuilt) {
  Graph graph;
  const SDVariable x = graph.Variable("x", NDArray::Ones({1, 1, 4}));
  const SDVariable w = graph.Variable("w", NDArray::Ones({1, 1, 3}));
  const SDVariable y = Sum(Square(Conv1d(x, w, {.pads = {1 << 30}})));
  const Session session(graph);
  const ScopedRunLimits limits({.memory_bytes = 1 << 20});
  EXPECT_REFUSED(session.Eval({}, Gradients(y, {x, w})), kLimitExceeded, "");
}

}  // namespace
}  // namespace cotangent
