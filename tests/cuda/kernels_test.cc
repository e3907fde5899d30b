// Each kernel against the reference executor, at sizes that reach all its paths.

#include <functional>
#include <regex>

#include "cotangent/kernels/cuda/runtime/device_function.h"
#include "cotangent/tests/cuda/fixture.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

using enum DataType;
using V = SDVariable;

// Makes a row's inputs.
struct Maker {
  V Normal(const Shape& shape) {
    return Add(NDArray::RandomNormal(shape, seed, {0, 1}, kFloat64), dtype);
  }
  V Whole(const Shape& shape, double low, double high, DataType type = kInt64) {
    return Add(NDArray::RandomUniform(shape, seed, {low, high}, kInt64), type);
  }
  V Add(const NDArray& values, DataType type) {
    return graph.Variable("x" + std::to_string(seed++), values.Cast(type),
                          {.trainable = IsFloat(type)});
  }

  DataType dtype;
  Graph graph;
  uint64_t seed = 1;
};

struct Row {
  const char* name;
  std::function<V(Maker&)> build;
  DataType dtype = kFloat32;
  bool differentiate = true;
};

V Convolved(Maker& m) {
  return Conv2d(m.Normal({3, 4, 9, 8}), m.Normal({6, 2, 3, 2}),
                {.strides = {2, 1}, .dilations = {1, 2}, .pads = {0, 1, 2, 3}, .groups = 2});
}

const std::vector<Row> kRows = {
    {"strided_map",
     [](Maker& m) {
       return Transpose(m.Normal({3, 2, 5, 2, 3, 7}), {4, 2, 0, 5, 3, 1}) * m.Normal({7, 1, 2});
     }},
    {"float_functions",
     [](Maker& m) {
       const V x = m.Normal({67});
       const V unit = Tanh(x) / 2;
       return Exp(x) + Expm1(x) + Log1p(Abs(x)) * Log(2 + Sin(x)) + Erf(x) * Erfc(x) +
              Asin(unit) * Acos(unit) + Atan2(x, Cos(x)) + Sinh(x) * Cosh(x) + Asinh(x) +
              Acosh(2 + unit) + Pow(Sigmoid(x), x) + Rsqrt(2 + unit) * Sqrt(2 - unit) +
              Floor(x) * Ceil(x) * Round(x) + Sign(x) + FloorDiv(x, 0.3) + Mod(x, 0.3);
     },
     kFloat64, false},
    {"integer_functions",
     [](Maker& m) {
       const V a = m.Whole({99}, -100, 100, kInt8);
       const V b = m.Whole({99}, -9, 9, kInt8);
       return FloorDiv(a, b) + Mod(a, b) * (a / b) - Abs(a) +
              BitwiseXor(ShiftLeft(a, b), ShiftRight(a, b));
     }},
    {"sum_of_one_long_line", [](Maker& m) { return Sum(m.Normal({70'001})); }},
    {"sum_of_long_columns", [](Maker& m) { return Sum(m.Normal({2, 3001, 10}), {1}); }, kFloat16},
    {"sum_over_two_runs", [](Maker& m) { return Sum(m.Normal({33, 5, 130}), {0, 2}); }, kBFloat16},
    {"first_of_tied_maxima",
     [](Maker& m) { return ArgMax(m.Whole({2, 40'000}, 0, 999, kUInt16), 1); }},
    {"minima", [](Maker& m) { return Min(m.Normal({700, 37}), {0}); }},
    {"softmax_of_long_rows", [](Maker& m) { return Softmax(m.Normal({3, 2500})); }},
    {"log_softmax_of_columns", [](Maker& m) { return LogSoftmax(m.Normal({300, 5}), 0); },
     kFloat16},
    {"cross_entropy",
     [](Maker& m) {
       return SoftmaxCrossEntropy(m.Normal({45, 600}), m.Whole({45}, 0, 600, kInt32));
     }},
    {"layer_norm",
     [](Maker& m) { return LayerNorm(m.Normal({301, 70}), m.Normal({70}), m.Normal({70})); }},
    {"batch_norm",
     [](Maker& m) {
       return BatchNormTraining(m.Normal({9, 5, 6, 7}) + 30, m.Normal({5}), m.Normal({5})).output;
     }},
    {"causal_attention_of_views",
     [](Maker& m) {
       const auto heads = [&](int64_t tokens) {
         return SwapAxes(m.Normal({3, tokens, 2, 8}), 1, 2);
       };
       return Attention(heads(19), heads(23), heads(23), {.causal = true});
     }},
    {"lstm",
     [](Maker& m) {
       return Lstm(m.Normal({5, 3, 4}), {m.Normal({4, 28}), m.Normal({7, 28}), m.Normal({28})})
           .state.hidden;
     }},
    {"product_of_many_stacks",
     [](Maker& m) { return MatMul(m.Normal({18, 1, 3, 4}), m.Normal({17, 4, 2})); }, kFloat64},
    {"integer_product",
     [](Maker& m) {
       return MatMul(m.Whole({2, 9, 30}, -30, 30, kInt16), m.Whole({30, 7}, -30, 30, kInt16));
     }},
    {"convolution", Convolved},
    {"max_pool",
     [](Maker& m) {
       return MaxPool(m.Normal({2, 3, 9, 11}), {3},
                      {.strides = {2}, .dilations = {1, 2}, .pads = {1}});
     }},
    {"average_pool",
     [](Maker& m) {
       return AveragePool(m.Normal({2, 2, 4, 5, 6}), {2, 3, 2},
                          {.strides = {1, 2, 2}, .pads = {1}});
     }},
    {"fold", [](Maker& m) { return PNormPool(m.Normal({2, 3, 17}), {3}, 2, {.strides = {2}}); },
     kFloat64},
    {"gather",
     [](Maker& m) { return Gather(m.Normal({3, 50, 6}), m.Whole({20, 15}, -50, 50), 1); }},
    {"gather_in_16_bits", [](Maker& m) { return Gather(m.Normal({50, 6}), m.Whole({300}, 0, 50)); },
     kBFloat16},
    {"stable_sort",
     [](Maker& m) { return ArgSort(m.Whole({1000, 3}, 0, 40, kInt32), 0, {.descending = true}); }},
    {"running_sum",
     [](Maker& m) { return CumSum(m.Normal({2, 2001, 3}), 1, {.exclusive = true}); }},
    {"running_product",
     [](Maker& m) { return CumProd(1 + m.Normal({150}) / 20, 0, {.reverse = true}); }},
    {"fourier", [](Maker& m) { return Fft(m.Normal({2, 8 * 3 * 17, 2})); }, kFloat64},
    {"random_bits", [](Maker& m) { return RandomUniform(m.graph, {1003}); }},
};

class KernelTest : public CudaTest {
 protected:
  static void Check(const Row& row) {
    SCOPED_TRACE(row.name);
    Maker maker{row.dtype};
    const V y = row.build(maker);
    std::vector<V> outputs = {y};
    if (const std::vector<V> inputs = maker.graph.TrainableVariables();
        !inputs.empty() && row.differentiate) {
      for (const V& gradient : Vjp({y}, {maker.Normal(ToShape(y.shape()))}, inputs))
        outputs.push_back(gradient);
    }
    const std::vector<NDArray> actual = Session(maker.graph, kOnGpu).Eval({}, outputs);
    const std::vector<NDArray> expected = Session(maker.graph, kOnReference).Eval({}, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DataType dtype = expected[i].dtype();
      const double share = dtype == kFloat64   ? 1e-12
                           : dtype == kFloat32 ? 2e-5
                           : dtype == kFloat16 ? 2e-3
                                               : 2e-2;
      EXPECT_EQ(DescribeDifference(actual[i], expected[i], {0, share * Magnitude(expected[i])}),
                std::nullopt)
          << i;
    }
  }

  static void CheckAll() {
    std::ranges::for_each(kRows, Check);
    if (stand_in::Controls* controls = stand_in::FindControls()) {
      controls->cudnn_declines = true;
      Check({"convolution_of_our_own", Convolved});
      controls->cudnn_declines = false;
    }
  }
};

TEST_F(KernelTest, EachMatchesTheReferenceAndNoneIsLeftOut) {
  Configure({.host_ops = CudaSettings::HostOps::kRefuse, .verbose = true});
  CheckAll();
  if (!stand_in::FindControls()) return;  // Only they make cuDNN decline, and start with no cache.
  const std::regex kernel(R"(__global__ void (\w+)\()");
  for (const auto& [file, text] : cuda::DeviceHeaders()) {
    for (std::cregex_iterator found(text, text + std::strlen(text), kernel), end; found != end;
         ++found) {
      EXPECT_THAT(logged,
                  testing::Contains(testing::StartsWith("compiling " + found->str(1) + '<')));
    }
  }
}

TEST_F(KernelTest, EachWorksInThreeBlocksOfOneWarp) {
  stand_in::Controls* controls = stand_in::FindControls();
  if (controls) controls->largest_block = controls->largest_grid = 0;
  Configure({.max_block_size = 50, .max_grid_size = 3});
  CheckAll();
  if (!controls) return;
  EXPECT_EQ(controls->largest_block, 32);
  EXPECT_EQ(controls->largest_grid, 3);
}

}  // namespace
}  // namespace cotangent
