// The scales are powers of two and the codes are small, so every float type is exact.

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/quantization/quantization.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;
using Results = std::vector<SDVariable>;

Sample Int8s(const Sample& sample) { return sample.As(DataType::kInt8); }
Sample UInt8s(const Sample& sample) { return sample.As(DataType::kUInt8); }

void AddQuantizeCases(CaseTable& table) {
  const auto whole = [](In x) { return Quantize(x[0], x[1], x[2]); };
  table.Add("quantize", "ties go to even", {"[0.25, 0.75, -0.25, -0.75, 1]", "0.5", UInt8s("11")},
            whole, {UInt8s("[11, 13, 11, 9, 13]")});
  table.Add("quantize", "uint8 saturates", {"[-64, -2, 64, 512]", "0.5", UInt8s("4")}, whole,
            {UInt8s("[0, 0, 132, 255]")});
  table.Add("quantize", "int8 saturates", {"[-inf, -80, 3, 80, inf]", "0.5", Int8s("-1")}, whole,
            {Int8s("[-128, -128, 5, 127, 127]")});
  table.Add("quantize", "16 bits", {"[-1024, 3, 65280]", "0.25", Sample("1").As(DataType::kInt16)},
            whole, {Sample("[-4095, 13, 32767]").As(DataType::kInt16)}, kWideFloats);
  table.Add("quantize", "a scale for each row",
            {"[[1, 2, 3], [4, 8, -12]]", "[0.5, 4]", Int8s("[0, 1]")},
            [](In x) { return Quantize(x[0], x[1], x[2], {.axis = 0}); },
            {Int8s("[[2, 4, 6], [2, 3, -2]]")});
  table.Add("quantize", "blocks with a short last one",
            {"[[1, 2, 4, 8, 3]]", "[[0.5, 2, 0.25]]", UInt8s("[[0, 1, 2]]")},
            [](In x) { return Quantize(x[0], x[1], x[2], {.block_size = 2}); },
            {UInt8s("[[2, 4, 3, 5, 14]]")});
  const auto four_bits = [](In x) { return Quantize(x[0], x[1], x[2], {.bits = 4}); };
  table.Add("quantize", "4 unsigned bits", {"[-20, -3, 5, 20]", "1", UInt8s("8")}, four_bits,
            {UInt8s("[0, 5, 13, 15]")});
  table.Add("quantize", "4 signed bits", {"[-20, -3, 5, 20]", "1", Int8s("0")}, four_bits,
            {Int8s("[-8, -3, 5, 7]")});
  table.Add("quantize", "and back, inside and outside the range",
            {"[-3, -0.625, 0.375, 1.125, 200]", "0.5", UInt8s("2")},
            [](In x) { return FakeQuantize(x[0], x[1], x[2]); }, {"[-1, -0.5, 0.5, 1, 126.5]"});
  table.Add(
      "quantize", "and back, in blocks of 4 bits",
      {"[[0.625, 9], [-1.125, 2.5], [0.375, -1.25]]", "[[0.5, 1], [0.25, 4]]", Int8s("0")},
      [](In x) { return FakeQuantize(x[0], x[1], x[2], {.axis = 0, .block_size = 2, .bits = 4}); },
      {"[[0.5, 7], [-1, 2], [0.5, 0]]"});
  table.Refuse("quantize", "a float zero point", {"[1]", "1", "0"}, whole, kTypeMismatch,
               "must be an integer of 8 or 16 bits");
  table.Refuse("quantize", "too few scales", {"[[1, 2, 3]]", "[1, 2]", Int8s("0")}, whole,
               kShapeMismatch, "the scale");
  table.Refuse(
      "quantize", "more bits than the type has", {"[1]", "1", Int8s("0")},
      [](In x) { return Quantize(x[0], x[1], x[2], {.bits = 9}); }, kInvalidArgument,
      "from 2 to 8 bits");

  const auto of_weights = [](In x) {
    return Apply(ops::kQuantizeWeights, {x[0], x[1], x[2]},
                 {{"axis", int64_t{0}}, {"block_size", int64_t{0}}, {"bits", int64_t{0}}});
  };
  table.Add("quantize_weights", "a scale for each row",
            {"[[1, 2, 80], [4, 8, -12]]", "[0.5, 4]", Int8s("[0, 1]")}, of_weights,
            {Int8s("[[2, 4, 127], [2, 3, -2]]")});
  table.Refuse("quantize_weights", "a float zero point", {"[1]", "1", "0"}, of_weights,
               kTypeMismatch, "must be an integer of 8 or 16 bits");
}

void AddDequantizeCases(CaseTable& table) {
  const auto whole = [](In x) { return Dequantize(x[0], x[1], x[2]); };
  table.Add("dequantize", "uint8", {UInt8s("[0, 3, 128, 255]"), "2", UInt8s("128")}, whole,
            {"[-256, -250, 0, 254]"});
  table.Add("dequantize", "a difference that int8 cannot hold",
            {Int8s("[-128, 0, 127]"), "0.5", Int8s("100")}, whole, {"[-114, -50, 13.5]"});
  table.Add(
      "dequantize", "an int32 bias",
      {Sample("[65536, -3]").As(DataType::kInt32), "[0.25, 2]", Sample("0").As(DataType::kInt32)},
      whole, {"[16384, -6]"});
  table.Add("dequantize", "a scale for each column",
            {Int8s("[[1, 2], [3, -4]]"), "[0.5, 2]", Int8s("[1, 0]")}, whole,
            {"[[0, 4], [1, -8]]"});
  const auto pairs = [](In x) { return Dequantize(x[0], x[1], x[2], {.block_size = 2}); };
  table.Add("dequantize", "whole blocks",
            {UInt8s("[[9, 10, 7, 4], [8, 0, 15, 9]]"), "[[1, 0.5], [2, 4]]", UInt8s("8")}, pairs,
            {"[[1, 2, -0.5, -2], [0, -16, 28, 4]]"});
  table.Add("dequantize", "blocks with a short last one",
            {UInt8s("[[1, 2, 3], [4, 5, 6]]"), "[[1, 0.5], [2, 4]]", UInt8s("[[0, 1], [2, 3]]")},
            pairs, {"[[1, 2, 1], [4, 6, 12]]"});
  table.Refuse("dequantize", "too few blocks", {UInt8s("[[1, 2, 3]]"), "[[1]]", UInt8s("0")}, pairs,
               kShapeMismatch, "the scale");
  table.Refuse(
      "dequantize", "a negative block size", {UInt8s("[1]"), "[1]", UInt8s("0")},
      [](In x) { return Dequantize(x[0], x[1], x[2], {.block_size = -1}); }, kInvalidArgument,
      "the block size cannot be -1");
}

void AddDynamicCases(CaseTable& table) {
  const auto all = [](In x) -> Results {
    const Quantized y = QuantizeDynamically(x[0]);
    return {y.codes, y.scale, y.zero_point};
  };
  table.AddForward("dynamic_quantize", "both signs", {"[-27.5, 0, 1.25, 100]"}, all,
                   {UInt8s("[0, 55, 57, 255]"), Sample("0.5").As(DataType::kFloat32), UInt8s("55")},
                   kFloats.first(3));
  table.AddForward("dynamic_quantize", "the range takes in zero", {"[-510, -4]"}, all,
                   {UInt8s("[0, 253]"), "2", UInt8s("255")}, kWideFloats);
  table.AddForward("dynamic_quantize", "only zeros", {"[0, 0]"}, all,
                   {UInt8s("[0, 0]"), "1", UInt8s("0")}, kWideFloats);
  table.Add(
      "dynamic_quantize", "and back", {"[[-27.5, 0.375], [1.125, 100]]"},
      [](In x) {
        const Quantized y = QuantizeDynamically(x[0]);
        return Dequantize(y.codes, y.scale, y.zero_point);
      },
      {"[[-27.5, 0.5], [1, 100]]"}, kWideFloats);
  table.Refuse("dynamic_quantize", "integers", {Int8s("[1]")}, all, kTypeMismatch, "float");
}

void AddStraightThroughCases(CaseTable& table) {
  const auto plain = [](In x) { return StraightThrough(x[0], x[1]); };
  table.Add("straight_through", "rounding", {"[0.25, 1.75, -2.25]"},
            [](In x) { return Square(StraightThrough(Round(x[0]), x[0])); }, {"[0, 4, 4]"});
  table.Add("straight_through", "a curved surrogate", {"[1, 2]", "[0.5, -1]"},
            [](In x) { return StraightThrough(x[0], Tanh(x[1])) * x[0]; }, {"[1, 4]"});
  table.Refuse("straight_through", "shapes that differ", {"[1, 2]", "[1, 2, 3]"}, plain,
               kShapeMismatch, "the surrogate");
}

void AddUnpackCases(CaseTable& table) {
  // These bytes are 0x21, 0xF8 and 0x07.
  const Sample bytes = UInt8s("[33, 248, 7]");
  const auto six = [](In x) { return UnpackBits(x[0], 4, {2, 3}, DataType::kUInt8); };
  table.Add("unpack_bits", "4 unsigned bits", {bytes}, six, {UInt8s("[[1, 2, 8], [15, 7, 0]]")},
            kWideFloats.first(1));
  table.Add(
      "unpack_bits", "an odd number of 4 signed bits", {bytes},
      [](In x) { return UnpackBits(x[0], 4, {5}, DataType::kInt8); }, {Int8s("[1, 2, -8, -1, 7]")},
      kWideFloats.first(1));
  table.Add(
      "unpack_bits", "2 signed bits", {UInt8s("[[228], [1]]")},
      [](In x) { return UnpackBits(x[0], 2, {5}, DataType::kInt8); }, {Int8s("[0, 1, -2, -1, 1]")},
      kWideFloats.first(1));
  table.Refuse("unpack_bits", "too few bytes", {UInt8s("[1, 2]")}, six, kShapeMismatch,
               "take 3 elements of uint8");
  table.Refuse(
      "unpack_bits", "3 bits", {bytes},
      [](In x) { return UnpackBits(x[0], 3, {8}, DataType::kUInt8); }, kInvalidArgument,
      "2 or 4 bits");
}

const CaseFamily kCases([](CaseTable& table) {
  AddQuantizeCases(table);
  AddDequantizeCases(table);
  AddDynamicCases(table);
  AddStraightThroughCases(table);
  AddUnpackCases(table);
});

}  // namespace
}  // namespace cotangent
