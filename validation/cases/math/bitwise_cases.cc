#include "cotangent/ops/elementwise/bitwise.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

constexpr std::array kInt8 = {DataType::kInt8};
constexpr TypeSet kUnsignedIntegers = kIntegers.last(4);

void AddBitwiseCases(CaseTable& table) {
  const std::initializer_list<Sample> bits = {"[[12], [-3]]", "[10, -1]"};
  const auto both = [](In x) { return BitwiseAnd(x[0], x[1]); };
  table.Add("bitwise_and", "a broadcast", bits, both, {"[[8, 12], [8, -3]]"}, kIntegers);
  table.Add(
      "bitwise_or", "a broadcast", bits, [](In x) { return BitwiseOr(x[0], x[1]); },
      {"[[14, -1], [-1, -1]]"}, kIntegers);
  table.Add(
      "bitwise_xor", "a broadcast", bits, [](In x) { return BitwiseXor(x[0], x[1]); },
      {"[[6, -13], [-9, 2]]"}, kIntegers);
  table.Add(
      "bitwise_not", "values", {"[0, 5, -1]"}, [](In x) { return BitwiseNot(x[0]); },
      {"[-1, -6, 0]"}, kIntegers);
  table.Refuse("bitwise_and", "floats", {"[1]", "[1]"}, both, ErrorCode::kTypeMismatch,
               "needs integers");

  const auto right = [](In x) { return ShiftRight(x[0], x[1]); };
  table.Add(
      "shift_left", "counts inside and outside", {"[[3], [-1]]", "[0, 5, 64, -1]"},
      [](In x) { return ShiftLeft(x[0], x[1]); }, {"[[3, 96, 0, 0], [-1, -32, 0, 0]]"}, kIntegers);
  table.Add("shift_right", "the sign repeats", {"[[100], [-100]]", "[0, 3, 64, -1]"}, right,
            {"[[100, 12, 0, 0], [-100, -13, -1, -1]]"}, kSignedIntegers);
  table.Add("shift_right", "no sign", {"[200, 200, -1]", "[3, 8, 64]"}, right, {"[25, 0, 0]"},
            kUnsignedIntegers);

  const auto turn_left = [](In x) { return RotateLeft(x[0], x[1]); };
  table.Add("rotate_left", "every width", {"[-2, -8, 6, 5]", "[1, 64, -1, 66]"}, turn_left,
            {"[-3, -8, 3, 20]"}, kIntegers);
  table.Add("rotate_left", "into the sign", {"112", "2"}, turn_left, {"-63"}, kInt8);
  table.Add(
      "rotate_right", "every width", {"[-3, 20, 3]", "[1, 66, -1]"},
      [](In x) { return RotateRight(x[0], x[1]); }, {"[-2, 5, 6]"}, kIntegers);

  const auto count = [](In x) { return BitCount(x[0]); };
  table.Add("bit_count", "values", {"[0, 1, 109]"}, count, {"[0, 1, 5]"}, kIntegers);
  table.Add("bit_count", "negative values", {"[-1, -128]"}, count, {"[8, 1]"}, kInt8);
  table.Add(
      "bit_hamming_distance", "a matrix", {"[[96, 7], [-1, 0]]", "[[80, 0], [-2, 0]]"},
      [](In x) { return BitHammingDistance(x[0], x[1]); }, {Int64s("6")}, kIntegers);
}

const CaseFamily kCases(AddBitwiseCases);

}  // namespace
}  // namespace cotangent
