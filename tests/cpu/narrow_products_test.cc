// Products of codes and of 16-bit floats, against the reference executor. On whole numbers, with
// scales that are powers of two, they are exact in any order.

#include <gmock/gmock.h>

#include <optional>

#include "cotangent/kernels/cpu/panel_product.h"
#include "cotangent/tests/support/kernels.h"
#include "tests/cpu/exact_sums.h"

namespace cotangent {
namespace {

using enum DataType;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::StartsWith;

// Runs on each instruction set, with the processor's dot products and without.
class NarrowProductsTest : public ::testing::TestWithParam<std::tuple<int64_t, bool>> {
 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(std::get<0>(GetParam()));
    if (!std::get<1>(GetParam())) without_.emplace();
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  NDArray Codes(const Shape& shape, DataType dtype, int bits = 8) {
    const double least = dtype == kInt8 ? -(1 << (bits - 1)) : 0;
    return NDArray::RandomUniform(shape, ++seed_, {least, least + (1 << bits)}, kInt32).Cast(dtype);
  }
  NDArray Scales(const Shape& shape, DataType dtype = kFloat32) {
    const NDArray powers = NDArray::RandomUniform(shape, ++seed_, {-2, 1}, kInt32).Cast(kFloat32);
    return Pow(2, powers).Cast(dtype);
  }
  SDVariable Fed(const NDArray& array) {
    const std::string name = "x" + std::to_string(feeds.size());
    feeds[name] = array;
    return graph.Placeholder(name, array.dtype(), ToDims(array.shape()));
  }
  SDVariable Held(const NDArray& array) { return graph.Constant(array); }

  void ExpectExactBy(const std::string& kernel, const SDVariable& y) {
    EXPECT_THAT(Kernels(y), Contains(StartsWith(kernel))) << graph.Summary();
    for (const int threads : {1, 3}) ExpectExact(graph, feeds, {y}, threads);
    graph = Graph();
    feeds.clear();
  }
  std::vector<std::string> Kernels(const SDVariable& y) const {
    return KernelsOf([&] { Session(graph, {.threads = 1}).Eval(feeds, y); });
  }

  Graph graph;
  Feeds feeds;

 private:
  std::optional<cpu::ScopedWithoutDotProducts> without_;
  uint64_t seed_ = 0;
};

// As [rows, depth, columns], with tails in each, and a depth of several blocks.
const std::vector<Shape> kSizes = {{1, 64, 96}, {3, 130, 71}, {7, 33, 200}, {53, 96, 145}};

// 255 * 127 twice would saturate a 16-bit sum, and the total is past what a float32 holds.
TEST_P(NarrowProductsTest, SumsOfTheLargestCodesAreExact) {
  constexpr int64_t kDepth = 4099;
  for (const int weight : {127, -128}) {
    const SDVariable y =
        IntegerMatMul(Fed(NDArray::Full({7, kDepth}, 255, kUInt8)),
                      Held(NDArray::Full({kDepth, 35}, weight, kInt8)),
                      Held(NDArray::Zeros({}, kUInt8)), Held(NDArray::Zeros({}, kInt8)));
    EXPECT_THAT(Session(graph).Eval(feeds, y).ToVector<int64_t>(),
                ::testing::Each(kDepth * 255 * weight));
  }
}

TEST_P(NarrowProductsTest, IntegerProductsTakeEverySignAndZeroPoint) {
  for (const DataType left : {kUInt8, kInt8}) {
    for (const DataType right : {kUInt8, kInt8}) {
      for (size_t i = 0; i < kSizes.size(); ++i) {
        const Shape& size = kSizes[i];
        const SDVariable b = i % 2 == 0 ? Held(Codes({size[1], size[2]}, right))
                                        : Transpose(Fed(Codes({size[2], size[1]}, right)));
        const Shape of_rows = i == 1 ? Shape{size[0], 1} : Shape{};
        const Shape of_columns = i >= 2 ? Shape{size[2]} : Shape{};
        ExpectExactBy("integer_matmul",
                      IntegerMatMul(Fed(Codes({size[0], size[1]}, left)), b,
                                    Fed(Codes(of_rows, left)), Held(Codes(of_columns, right))));
      }
    }
  }
}

TEST_P(NarrowProductsTest, StacksOfCodesBroadcastAndTakeAnEpilogue) {
  const SDVariable sums =
      IntegerMatMul(Fed(Codes({2, 3, 40, 22}, kUInt8)), Fed(Codes({3, 22, 37}, kUInt8)),
                    Fed(Codes({2, 1, 40, 1}, kUInt8)), Fed(Codes({3, 1, 37}, kUInt8)));
  ExpectExactBy("integer_matmul+fused", Cast(sums, kFloat32) * Fed(Scales({3, 40, 37})));
}

TEST_P(NarrowProductsTest, IntegerConvolutionsPadWithTheZeroPoint) {
  struct Case {
    Shape x;
    Shape weights;
    ConvOptions options;
  };
  const std::vector<Case> cases = {
      {{1, 3, 19, 17}, {20, 3, 7, 7}, {.strides = {2}, .pads = {3}}},
      {{2, 8, 9, 9}, {70, 8, 3, 3}, {.pads = {1}}},
      {{2, 12, 7, 8}, {18, 6, 2, 3}, {.dilations = {2, 1}, .pads = {1, 0, 2, 1}, .groups = 2}},
      {{3, 16, 5, 5}, {24, 16, 1, 1}, {}},
      {{1, 16, 6, 6}, {24, 16, 1, 1}, {.strides = {2}}},
      {{2, 5, 30}, {9, 5, 4}, {.pads = {2}}},
      {{1, 4, 4, 5, 6}, {17, 4, 2, 2, 2}, {.pads = {1}}},
  };
  for (const auto& [x, weights, options] : cases) {
    for (const auto& [left, right] : {std::pair(kUInt8, kInt8), std::pair(kInt8, kUInt8)}) {
      const NDArray zero = right == kInt8 ? NDArray::Zeros({}, right) : Codes({weights[0]}, right);
      ExpectExactBy("integer_convolution",
                    IntegerConv(Fed(Codes(x, left)), Held(Codes(weights, right)),
                                Fed(Codes({}, left)), Held(zero), options));
    }
  }
}

TEST_P(NarrowProductsTest, AQuantisedLayerIsOneStepFromCodesToCodes) {
  const SDVariable zero = Held(NDArray::Full({}, 7, kUInt8));
  const SDVariable x = Dequantize(Fed(Codes({33, 64}, kUInt8, 4)), Held(Scales({})), zero);
  const SDVariable weights = Dequantize(Held(Codes({80, 64}, kInt8, 4)), Held(Scales({80})),
                                        Held(NDArray::Zeros({80}, kInt8)), {.axis = 0});
  const SDVariable sums = Linear(x, Transpose(weights), Held(WholeNumbers({80}, kFloat32)));
  const SDVariable y = Quantize(Relu(sums), Held(Scales({})), zero);
  EXPECT_THAT(Kernels(y), ElementsAre("integer_matmul+fused"));
  ExpectExactBy("integer_matmul", y);
}

TEST_P(NarrowProductsTest, FakeQuantisedConvolutionsRunOnCodes) {
  const auto layer = [&](const SDVariable& x, int64_t filters) {
    const SDVariable weights = FakeQuantize(
        graph.Variable("w" + std::to_string(filters), WholeNumbers({filters, 8, 3, 3}, kFloat32)),
        Held(Scales({filters})), Held(NDArray::Zeros({filters}, kInt8)), {.axis = 0});
    return Conv2d(FakeQuantize(x, Held(Scales({})), Held(NDArray::Full({}, -3, kInt8))), weights,
                  Held(WholeNumbers({filters}, kFloat32)), {.pads = {1}});
  };
  const SDVariable y = layer(layer(Fed(WholeNumbers({2, 8, 10, 9}, kFloat32)), 8), 20);
  EXPECT_THAT(Kernels(y), Not(Contains(StartsWith("convolution"))));
  ExpectExactBy("integer_convolution+fused", y);
}

TEST_P(NarrowProductsTest, FiltersOfCodesAreWidenedOnlyAsTheyArePacked) {
  for (const Shape& filters : {Shape{72, 64, 3, 3}, Shape{72, 64, 1, 1}, Shape{256, 1, 5, 5}}) {
    const SDVariable weights = Dequantize(Held(Codes(filters, kInt8)), Held(Scales({filters[0]})),
                                          Held(NDArray::Zeros({}, kInt8)), {.axis = 0});
    const int64_t groups = filters[1] == 1 ? filters[0] : 1;
    const SDVariable x = Fed(WholeNumbers({1, filters[1] * groups, 12, 12}, kFloat32));
    const SDVariable y = Conv2d(x, weights, {.groups = groups});
    EXPECT_THAT(Kernels(y), Not(Contains("fused")));
    ExpectExactBy("mixed_convolution+fused", y);
  }
}

TEST_P(NarrowProductsTest, AVectorOrNoRowsMayMeetQuantisedWeights) {
  const SDVariable zero = Held(NDArray::Zeros({}, kInt8));
  const SDVariable weights = Dequantize(Held(Codes({64, 80}, kInt8)), Held(Scales({})), zero);
  for (const Shape& shape : {Shape{64}, Shape{0, 64}}) {
    const SDVariable x = Dequantize(Fed(Codes(shape, kInt8, 4)), Held(Scales({})), zero);
    ExpectExact(graph, feeds, {Linear(x, weights, Held(WholeNumbers({80}, kFloat32)))}, 1);
  }
}

// The rows that are kept are known only in the run, so the product is in a later stage.
TEST_P(NarrowProductsTest, WeightsAreWidenedInTheStageThatReadsThem) {
  const SDVariable x = Fed(WholeNumbers({6, 64}, kFloat32));
  const SDVariable kept =
      Compress(x, Fed(NDArray::From<bool>({6}, {true, false, true, true, false, true})), 0);
  const SDVariable codes =
      Dequantize(Held(Codes({64, 80}, kInt8)), Held(Scales({})), Held(NDArray::Zeros({}, kInt8)));
  const SDVariable halves = Cast(graph.Variable("w", WholeNumbers({64, 80}, kFloat16)), kFloat32);
  const SDVariable y = Concat({MatMul(kept, codes), MatMul(kept, halves)}, 0);
  EXPECT_THAT(Kernels(y), Contains("mixed_matmul"));
  ExpectExactBy("quantized_matmul", y);
}

TEST_P(NarrowProductsTest, FloatsThatAreNoCodesAreNotRounded) {
  const SDVariable zero = Held(NDArray::Zeros({}, kInt8));
  const SDVariable one = Held(NDArray::Ones({}));
  const SDVariable x = Dequantize(Fed(WholeNumbers({20, 64}, kFloat32)) * 0.25, one, zero);
  ExpectExactBy("quantized_matmul", MatMul(x, Dequantize(Held(Codes({64, 80}, kInt8)), one, zero)));
}

TEST_P(NarrowProductsTest, WeightsOfEightAndFourBitsStayCodes) {
  for (const Shape& size : kSizes) {
    for (int variant = 0; variant < 16; ++variant) {
      const int bits = (variant & 1) != 0 ? 4 : 8;
      const bool transposed = (variant & 2) != 0;
      const int64_t block_size = (variant & 4) != 0 ? 32 : 0;
      const DataType dtype = (variant & 8) != 0 ? kUInt8 : kInt8;
      Shape shape = {size[1], size[2]};
      Shape parameters = {(size[1] + 31) / 32, size[2]};
      if (transposed) {
        std::ranges::reverse(shape);
        std::ranges::reverse(parameters);
      }
      if (block_size == 0) parameters = {size[2]};
      const NDArray codes = Codes(shape, dtype, bits);
      const SDVariable weights = Dequantize(
          bits == 4 ? UnpackBits(Held(PackBits(codes, 4)), 4, shape, dtype) : Held(codes),
          Held(Scales(parameters)),
          Held(variant % 3 == 0 ? NDArray::Full({}, dtype == kInt8 ? 0 : 1 << (bits - 1), dtype)
                                : Codes(parameters, dtype, bits)),
          {.axis = (block_size > 0) == transposed ? 1 : 0, .block_size = block_size});
      const SDVariable x = Fed(WholeNumbers({size[0], size[1]}, kFloat32));
      const SDVariable y = MatMul(x, transposed ? Transpose(weights) : weights);
      // The gradient multiplies by the transpose, and so takes no product of floats either.
      const SDVariable dx = Gradient(Sum(y * Fed(WholeNumbers({size[0], size[2]}, kFloat32))), x);
      EXPECT_THAT(Kernels(dx), Contains(StartsWith("quantized_matmul")));
      ExpectExact(graph, feeds, {dx}, /*threads=*/2);
      ExpectExactBy("quantized_matmul", Relu(y));
    }
  }
}

TEST_P(NarrowProductsTest, ALookupWidensOnlyItsRows) {
  constexpr int64_t kRows = 3000;
  const NDArray codes = Codes({kRows, 64}, kUInt8, 4);
  const SDVariable zero = Held(NDArray::Full({}, 8, kUInt8));
  const SDVariable indices = Fed(NDArray::From<int64_t>({2, 2}, {5, -1, 0, 5}));
  for (const SDVariable& table :
       {Cast(Held(codes.Cast(kFloat16)), kFloat32),
        Dequantize(Held(codes), Held(Scales({kRows})), zero, {.axis = 0}),
        Dequantize(UnpackBits(Held(PackBits(codes, 4)), 4, codes.shape(), kUInt8),
                   Held(Scales({kRows, 2})), zero, {.axis = 1, .block_size = 32})}) {
    const SDVariable y = Gather(table, indices);
    ExpectExact(graph, feeds, {y}, 1);
    const ScopedRunLimits limits({.memory_bytes = kRows * 8});
    EXPECT_NO_THROW(Session(graph, {.threads = 1}).Eval(feeds, y));
  }
}

TEST_P(NarrowProductsTest, SixteenBitWeightsAreReadAsTheyAre) {
  for (const DataType dtype : {kFloat16, kBFloat16}) {
    for (const Shape& size : kSizes) {
      const NDArray weights = WholeNumbers({size[2], size[1]}, dtype);
      const NDArray x = WholeNumbers({size[0], size[1]}, dtype);
      ExpectExactBy("mixed_matmul",
                    MatMul(Fed(x.Cast(kFloat32)), Transpose(Cast(Held(weights), kFloat32))));
      ExpectExactBy("mixed_matmul", Linear(Fed(x), graph.Variable("w", weights.Transpose().Dup()),
                                           Held(NDArray::Zeros({size[2]}, dtype))));
    }
    for (const int64_t window : {1, 3}) {
      ExpectExactBy("mixed_convolution",
                    Conv2d(Fed(WholeNumbers({1, 64, 12, 12}, dtype)),
                           graph.Variable("w", WholeNumbers({72, 64, window, window}, dtype))));
    }
  }
}

TEST_P(NarrowProductsTest, BFloat16OperandsMayLieEitherWay) {
  for (const Shape& size : {Shape{53, 96, 145}, Shape{20, 131, 64}, Shape{17, 1600, 33}}) {
    for (int variant = 0; variant < 4; ++variant) {
      const auto operand = [&](int64_t rows, int64_t columns, bool transposed) {
        return transposed ? Transpose(Fed(WholeNumbers({columns, rows}, kBFloat16)))
                          : Fed(WholeNumbers({rows, columns}, kBFloat16));
      };
      const SDVariable a = operand(size[0], size[1], variant % 2 == 1);
      const SDVariable b = operand(size[1], size[2], variant / 2 == 1);
      ExpectExactBy(cpu::HasFastBFloat16Products() ? "mixed_matmul" : "matmul", MatMul(a, b));
    }
  }
}

TEST_P(NarrowProductsTest, BFloat16ConvolutionsAreExactInEachPass) {
  struct Case {
    Shape x;
    Shape weights;
    ConvOptions options;
  };
  const std::vector<Case> cases = {
      {{4, 16, 9, 8}, {20, 16, 3, 3}, {.pads = {1}}},
      {{3, 10, 11, 7}, {70, 10, 3, 2}, {.strides = {2}, .dilations = {1, 2}, .pads = {1}}},
      {{1, 3, 8, 8}, {9, 3, 3, 3}, {}},
      {{2, 32, 5, 5}, {48, 32, 1, 1}, {}},
  };
  for (const auto& [shape, filters, options] : cases) {
    for (const bool is_fed : {false, true}) {
      const NDArray array = WholeNumbers(filters, kBFloat16);
      const SDVariable x = Fed(WholeNumbers(shape, kBFloat16));
      const SDVariable weights = is_fed ? Fed(array) : graph.Variable("w", array);
      const SDVariable y = Conv2d(x, weights, options);
      const SDVariable cotangent = Fed(WholeNumbers(ToShape(y.shape()), kBFloat16));
      const std::vector<SDVariable> gradients = Gradients(Sum(y * cotangent), {x, weights});
      for (const int threads : {1, 3})
        ExpectExact(graph, feeds, {y, gradients[0], gradients[1]}, threads);
      if (cpu::HasFastBFloat16Products()) {
        EXPECT_THAT(Kernels(gradients[1]), Contains(StartsWith("mixed_convolution")));
      }
      graph = Graph();
      feeds.clear();
    }
  }
}

TEST_P(NarrowProductsTest, ATrainingStepWidensSixteenBitWeightsABlockAtATime) {
  for (const DataType dtype : {kFloat16, kBFloat16}) {
    for (const Shape& size : {kSizes[1], kSizes[2], kSizes[3], Shape{2, 900, 1100}}) {
      Graph model;
      const NDArray weights = WholeNumbers({size[1], size[2]}, kFloat32);
      const NDArray start = WholeNumbers({size[0], size[1]}, kFloat32);
      const NDArray slopes = WholeNumbers({size[0], size[2]}, kFloat32);
      const SDVariable x = model.Variable("x", start);
      const SDVariable frozen = model.Variable("w", weights.Cast(dtype), {.trainable = false});
      const SDVariable y = MatMul(x, Cast(frozen, kFloat32));
      Trainer trainer(model, Sum(y * model.Constant(slopes)), Sgd{.learning_rate = 1},
                      {.threads = 2});
      // The largest matrix would take 4 MB in float32.
      const ScopedRunLimits limits({.memory_bytes = 3 << 20});
      const double loss = Sum((MatMul(start, weights) * slopes).Cast(kFloat64)).Item();
      EXPECT_EQ(trainer.Step({}), loss);
      EXPECT_TRUE(Identical(x.value(), start - MatMul(slopes, weights.Transpose())));
    }
  }
}

TEST_P(NarrowProductsTest, InfiniteWeightsOfSixteenBitsStaySo) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const int64_t rows : {1, 20}) {
    const SDVariable weights = Held(NDArray::Full({80, 80}, kInfinity, kFloat16));
    const SDVariable y = MatMul(Fed(NDArray::Ones({rows, 80})), Cast(weights, kFloat32));
    EXPECT_THAT(Session(graph).Eval(feeds, y).ToVector<double>(), ::testing::Each(kInfinity));
  }
}

TEST_P(NarrowProductsTest, APackedCopyFollowsItsWeights) {
  const SDVariable weights = graph.Variable("w", NDArray::Ones({80, 80}, kBFloat16));
  const SDVariable y = MatMul(Fed(NDArray::Ones({2, 80})), Cast(weights, kFloat32));
  const Session session(graph);
  EXPECT_THAT(session.Eval(feeds, y).ToVector<double>(), ::testing::Each(80));
  weights.SetValue(NDArray::Full({80, 80}, 2, kBFloat16));
  EXPECT_THAT(session.Eval(feeds, y).ToVector<double>(), ::testing::Each(160));
}

TEST_P(NarrowProductsTest, FloatWeightsBehindQuantisationTakeTheKernelsOfCodes) {
  const auto rounded = [&](const Shape& shape, int64_t axis) {
    const NDArray weights = NDArray::RandomNormal(shape, 1, {0, 20});
    return FakeQuantize(graph.Variable("w", weights), Held(Scales({shape[axis]})),
                        Held(NDArray::Zeros({}, kInt8)), {.axis = axis});
  };
  const auto activation = [&](const Shape& shape) {
    return Dequantize(Fed(Codes(shape, kUInt8, 4)), Held(Scales({})), Held(Codes({}, kUInt8, 4)));
  };
  ExpectExactBy("quantized_matmul",
                MatMul(Fed(WholeNumbers({3, 40}, kFloat32)), Transpose(rounded({70, 40}, 0))));
  ExpectExactBy("integer_matmul", MatMul(activation({3, 40}), rounded({40, 70}, 1)));
  ExpectExactBy("integer_convolution", Conv2d(activation({1, 8, 6, 6}), rounded({20, 8, 3, 3}, 0)));
  ExpectExactBy("quantize_weights", Gather(rounded({70, 40}, 0), Fed(NDArray::Arange(3))));
}

TEST_P(NarrowProductsTest, KeptCodesFollowTheirWeightsAndScales) {
  const SDVariable weights = graph.Variable("w", NDArray::Full({80, 80}, 2.75));
  const SDVariable scale = graph.Variable("scale", NDArray::Full({}, 1));
  const SDVariable x = graph.Placeholder("x", kFloat32, {"batch", 80});
  const SDVariable zero = Held(NDArray::Zeros({}, kInt8));
  const SDVariable y = MatMul(x, FakeQuantize(weights, scale, zero)) +
                       MatMul(x, FakeQuantize(Held(NDArray::Full({80, 80}, 0.75)), scale, zero)) +
                       MatMul(x, FakeQuantize(weights, Held(NDArray::Full({}, 0.25)), zero));
  const Session session(graph);
  const auto expect_weight = [&](double sum) {
    for (const int64_t rows : {1, 20}) {
      EXPECT_THAT(session.Eval({{"x", NDArray::Ones({rows, 80})}}, y).ToVector<double>(),
                  ::testing::Each(80 * sum));
    }
  };
  expect_weight(3 + 1 + 2.75);
  scale.SetValue(NDArray::Full({}, 2));
  expect_weight(2 + 0 + 2.75);
  weights.SetValue(NDArray::Full({80, 80}, -7.5));
  expect_weight(-8 + 0 - 7.5);
}

INSTANTIATE_TEST_SUITE_P(On, NarrowProductsTest,
                         ::testing::Combine(InstructionSets(), ::testing::Bool()),
                         [](const auto& test) {
                           return std::string(hwy::TargetName(std::get<0>(test.param))) +
                                  (std::get<1>(test.param) ? "" : "_WithoutDotProducts");
                         });

}  // namespace
}  // namespace cotangent
