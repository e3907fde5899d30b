#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/quantization/narrow_products.h"
#include "cotangent/ops/rules/window_rules.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

// For rows whose inputs all name their own types.
constexpr TypeSet kOnce = kWideFloats.first(1);

Sample Int8s(const Sample& sample) { return sample.As(DataType::kInt8); }
Sample UInt8s(const Sample& sample) { return sample.As(DataType::kUInt8); }
Sample Int32s(const Sample& sample) { return sample.As(DataType::kInt32); }
Sample Halves(const Sample& sample) { return sample.As(DataType::kFloat16); }
Sample BFloats(const Sample& sample) { return sample.As(DataType::kBFloat16); }
Sample AnyInt8s(Shape shape) { return Int8s(Random(std::move(shape), {-128, 128})); }
Sample AnyUInt8s(Shape shape) { return UInt8s(Random(std::move(shape), {0, 256})); }
Sample Scales(Shape shape) { return Random(std::move(shape), {0.005, 0.02}); }

void AddIntegerMatMulCases(CaseTable& table) {
  const auto product = [](In x) { return IntegerMatMul(x[0], x[1], x[2], x[3]); };
  table.Add(
      "integer_matmul", "uint8 times int8",
      {UInt8s("[[11, 12], [13, 255]]"), Int8s("[[1, -128], [2, 127]]"), UInt8s("10"), Int8s("0")},
      product, {Int32s("[[5, 126], [493, 30731]]")}, kOnce);
  table.Add("integer_matmul", "zero points for rows and columns",
            {Int8s("[[1, 2], [3, 5]]"), UInt8s("[[4, 5], [6, 7]]"), Int8s("[[0], [-1]]"),
             UInt8s("[4, 8]")},
            product, {Int32s("[[4, -5], [12, -18]]")}, kOnce);
  table.Add("integer_matmul", "a stack",
            {Int8s(Counting({2, 1, 2})), Int8s("[[1], [-2]]"), Int8s("0"), Int8s("0")}, product,
            {Int32s("[[[-3]], [[-5]]]")}, kOnce);
  table.Add("integer_matmul", "an odd sum above 2^24",
            {UInt8s(Sample(NDArray::Full({1, 259}, 255))),
             UInt8s(Sample(NDArray::Full({259, 1}, 255))), UInt8s("0"), UInt8s("0")},
            product, {Int32s("[[16841475]]")}, kOnce);
  table.Add(
      "integer_matmul", "between floats",
      {"[[0.625, -1.125]]", "[[1.125, 2], [-0.875, 0.375]]", "0.5", UInt8s("9"), Int8s("-1")},
      [](In x) {
        const SDVariable sums =
            IntegerMatMul(Quantize(x[0], x[2], x[3]), Quantize(x[1], x[2], x[4]), x[3], x[4]);
        return Dequantize(sums, x[2], x[4]);
      },
      {"[[3.5, 1.5]]"}, kWideFloats);
  table.AddLarge("integer_matmul", "odd sizes",
                 {AnyUInt8s({37, 131}), AnyInt8s({131, 70}), AnyUInt8s({}), AnyInt8s({70})},
                 product);
  table.AddLarge(
      "integer_matmul", "stacks with a deep inner axis",
      {AnyInt8s({2, 5, 1031}), AnyUInt8s({2, 1031, 19}), AnyInt8s({5, 1}), AnyUInt8s({})}, product);
  table.Refuse("integer_matmul", "a zero point of another type",
               {UInt8s("[[1]]"), Int8s("[[1]]"), Int8s("0"), Int8s("0")}, product, kTypeMismatch,
               "uint8");
  table.Refuse("integer_matmul", "zero points along the summed axis",
               {Int8s("[[1, 2]]"), Int8s("[[1], [2]]"), Int8s("[0, 1]"), Int8s("0")}, product,
               kShapeMismatch, "the zero point");
}

void AddIntegerConvolutionCases(CaseTable& table) {
  const auto plain = [](In x) { return IntegerConv(x[0], x[1], x[2], x[3]); };
  table.Add(
      "integer_convolution", "the padding is the zero point",
      {UInt8s("[[[11, 12, 14]]]"), Int8s("[[[1, -2]]]"), UInt8s("10"), Int8s("0")},
      [](In x) { return IntegerConv(x[0], x[1], x[2], x[3], {.pads = {1, 1}}); },
      {Int32s("[[[-2, -3, -6, 4]]]")}, kOnce);
  table.Add(
      "integer_convolution", "groups, and a zero point for each filter",
      {Int8s(Counting({1, 2, 2, 2})), UInt8s(Counting({2, 1, 2, 2})), Int8s("1"), UInt8s("[0, 7]")},
      [](In x) { return IntegerConv(x[0], x[1], x[2], x[3], {.groups = 2}); },
      {Int32s("[[[[20]], [[-6]]]]")}, kOnce);
  table.Add(
      "integer_convolution", "between floats",
      {"[[[0.625, -1.125, 2]]]", "[[[1.125, -0.375]]]", "0.5", UInt8s("9"), Int8s("-1")},
      [](In x) {
        const SDVariable sums =
            IntegerConv(Quantize(x[0], x[2], x[3]), Quantize(x[1], x[2], x[4]), x[3], x[4]);
        return Dequantize(sums, x[2], x[4]);
      },
      {"[[[2.5, -3.5]]]"}, kWideFloats);
  table.AddLarge(
      "integer_convolution", "a padded window of 3 by 3",
      {AnyUInt8s({2, 19, 9, 11}), AnyInt8s({21, 19, 3, 3}), AnyUInt8s({}), AnyInt8s({21})},
      [](In x) { return IntegerConv(x[0], x[1], x[2], x[3], {.padding = Padding::kSameUpper}); });
  table.AddLarge(
      "integer_convolution", "depthwise with strides",
      {AnyUInt8s({2, 19, 13, 11}), AnyInt8s({19, 1, 3, 3}), AnyUInt8s({}), AnyInt8s({})},
      [](In x) { return IntegerConv(x[0], x[1], x[2], x[3], {.strides = {2, 2}, .groups = 19}); });
  table.Refuse("integer_convolution", "a zero point for each channel of x",
               {Int8s("[[[1], [2]]]"), Int8s("[[[1], [2]]]"), Int8s("[0, 1]"), Int8s("0")}, plain,
               kShapeMismatch, "the zero point of x");
}

SDVariable Mixed(In x) {
  const Window window = Window::For(SpatialShape(x[0]), SpatialShape(x[1]), {});
  return MixedConvolution(x[0], x[1], window.ToAttributes({{"groups", int64_t{1}}}));
}

void AddMixedCases(CaseTable& table) {
  const auto product = [](In x) { return MixedMatMul(x[0], x[1]); };
  const auto with_bias = [](In x) { return MixedMatMul(x[0], x[1], x[2]); };
  table.Add("mixed_matmul", "float16 weights and a bias",
            {Counting({2, 3}), Halves(Counting({3, 2})), "[1, -1]"}, with_bias,
            {"[[23, 27], [50, 63]]"}, kWideFloats);
  table.Add("mixed_matmul", "a sum that bfloat16 cannot hold",
            {BFloats("[[16, 1]]"), BFloats("[[16], [1]]")}, product, {"[[257]]"}, kOnce);
  table.AddLarge("mixed_matmul", "float16 weights",
                 {Random({37, 131}), Halves(Random({131, 70})), Random({70})}, with_bias);
  table.AddLarge("mixed_matmul", "one row and bfloat16 weights",
                 {Random({1, 131}), BFloats(Random({131, 70}))}, product);
  table.Refuse("mixed_matmul", "integers", {"[[1]]", Int8s("[[1]]")}, product, kTypeMismatch,
               "float");

  const auto convolution = [](In x) { return Mixed(x); };
  table.Add("mixed_convolution", "float16 filters", {"[[[1, 2, 4]]]", Halves("[[[1, -2]]]")},
            convolution, {"[[[-3, -6]]]"}, kWideFloats);
  table.Add("mixed_convolution", "a sum that bfloat16 cannot hold",
            {BFloats("[[[16, 1]]]"), BFloats("[[[16, 1]]]")}, convolution, {"[[[257]]]"}, kOnce);
  table.AddLarge("mixed_convolution", "bfloat16 filters",
                 {Random({2, 19, 9, 7}), BFloats(Random({21, 19, 3, 3}))}, convolution);
  table.Add("mixed_convolution", "int8 filters", {"[[[1, 2, 4]]]", Int8s("[[[1, -2]]]")},
            convolution, {"[[[-3, -6]]]"}, kWideFloats);
  table.Refuse("mixed_convolution", "an image of integers", {Int8s("[[[1]]]"), "[[[1]]]"},
               convolution, kTypeMismatch, "float");
}

SDVariable Times(In x, const WeightCodes& form) {
  return QuantizedMatMul(x[0], {x[1], x[2], x[3]}, form);
}

void AddQuantizedMatMulCases(CaseTable& table) {
  const auto by_columns = [](In x) { return Times(x, {.depth = 3, .columns = 2}); };
  table.Add("quantized_matmul", "int8 with a scale for each column",
            {"[[1, 2, -1]]", Int8s(Counting({3, 2})), "[0.5, 2]", Int8s("0")}, by_columns,
            {"[[1, 8]]"});
  table.Add("quantized_matmul", "uint8 with the columns first",
            {"[[1, 2, -1]]", UInt8s(Counting({2, 3})), "[0.5, 2]", UInt8s("[0, 5]")},
            [](In x) { return Times(x, {.depth = 3, .columns = 2, .transposed = true}); },
            {"[[1, -4]]"});
  table.Add("quantized_matmul", "the adjoint",
            {"[[2, -1]]", Int8s(Counting({3, 2})), "[0.5, 2]", Int8s("0")},
            [](In x) { return Times(x, {.depth = 3, .columns = 2, .adjoint = true}); },
            {"[[-3, -5, -7]]"});
  // The codes are [[1, 2, 8], [15, 7, 0]].
  table.Add(
      "quantized_matmul", "4 bits in blocks with a short last one",
      {"[[1, 2, -1]]", UInt8s("[33, 248, 7]"), "[[1, 2], [0.5, 4]]", UInt8s("8")},
      [](In x) { return Times(x, {3, 2, /*transposed=*/true, /*bits=*/4, /*block_size=*/2}); },
      {"[[-19, 34.5]]"});
  table.AddLarge("quantized_matmul", "int8",
                 {Random({37, 131}), AnyInt8s({131, 70}), Scales({70}), Int8s("0")},
                 [](In x) { return Times(x, {.depth = 131, .columns = 70}); });
  table.AddLarge(
      "quantized_matmul", "one row and blocks of 4 bits",
      {Random({1, 144}), AnyUInt8s({70 * 144 / 2}), Scales({70, 5}),
       UInt8s(Random({70, 5}, {0, 16}))},
      [](In x) { return Times(x, {144, 70, /*transposed=*/true, /*bits=*/4, /*block_size=*/32}); });
  table.Refuse("quantized_matmul", "codes of another shape",
               {"[[1, 2, 3]]", Int8s(Counting({2, 3})), "1", Int8s("0")}, by_columns,
               kShapeMismatch, "the codes");
}

const CaseFamily kCases([](CaseTable& table) {
  AddIntegerMatMulCases(table);
  AddIntegerConvolutionCases(table);
  AddMixedCases(table);
  AddQuantizedMatMulCases(table);
});

}  // namespace
}  // namespace cotangent
