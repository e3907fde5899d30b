#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddArithmeticCases(CaseTable& table) {
  using enum ErrorCode;

  const auto add = [](In x) { return x[0] + x[1]; };
  table.Add("add", "both sides broadcast", {"[[1], [2]]", "[10, 20, 30]"}, add,
            {"[[11, 21, 31], [12, 22, 32]]"}, kNumbers);
  table.Add("add", "a first axis of 1", {"[[1, 2]]", "[[1, 2], [3, 4]]"}, add,
            {"[[2, 4], [4, 6]]"});
  table.Add("add", "scalars", {"2", "3"}, add, {"5"}, kNumbers);
  table.Add("add", "no rows", {Counting({0, 3}), "[1, 2, 3]"}, add, {Counting({0, 3})});
  table.Add("add", "integers wrap", {"[127, 100]", "[1, 100]"}, add, {"[128, 200]"}, kIntegers);
  table.AddLarge("add", "a row and a column", {Random({37, 131}), Random({131}), Random({37, 1})},
                 [](In x) { return x[0] + x[1] + x[2]; });
  table.Refuse("add", "sizes that clash", {"[1, 2]", "[1, 2, 3]"}, add, kShapeMismatch,
               "do not broadcast");
  table.Refuse("add", "mixed types", {"1", Int64s("1")}, add, kTypeMismatch, "the types differ");
  table.Refuse("add", "bools", {Bools("1"), Bools("1")}, add, kTypeMismatch, "needs numbers");
  table.Refuse(
      "add", "a fraction beside integers", {Int64s("1")}, [](In x) { return x[0] + 0.5; },
      kTypeMismatch, "does not fit");

  table.Add(
      "sub", "a scalar operand", {"[5, 2]", "3"}, [](In x) { return x[0] - x[1]; }, {"[2, -1]"},
      kNumbers);
  table.Add(
      "sub", "numbers on either side", {"[1, 4]"},
      [](In x) { return std::vector{10 - x[0], x[0] - 1}; }, {"[9, 6]", "[0, 3]"}, kNumbers);
  table.Add(
      "neg", "both signs", {"[3, -2, 0]"}, [](In x) { return -x[0]; }, {"[-3, 2, 0]"}, kNumbers);

  const auto mul = [](In x) { return x[0] * x[1]; };
  table.Add("mul", "both sides broadcast", {"[[1], [2]]", "[10, -20, 30]"}, mul,
            {"[[10, -20, 30], [20, -40, 60]]"}, kNumbers);
  table.Add("mul", "one input twice", {"[3, -2, 0]"}, [](In x) { return x[0] * x[0]; },
            {"[9, 4, 0]"});
  table.AddForward("mul", "zero times infinity", {"[0, 0]", "[inf, nan]"}, mul, {"[nan, nan]"});
  table.AddLarge("mul", "a middle axis broadcast", {Random({5, 17, 70}), Random({5, 1, 70})}, mul);
  table.AddLarge("mul", "transposed and sliced operands", {Random({131, 37}), Random({37, 263})},
                 [](In x) { return Transpose(x[0]) * Slice(x[1], 1, {1, 263, 2}); });
  table.AddLarge("mul", "a fused chain on two threads", {Random({263, 131}), Random({131})},
                 [](In x) {
                   const SDVariable h = Tanh(x[0] * x[1] + 0.5);
                   return std::vector{h, h * x[0] - Square(h)};
                 });

  const auto chain_mul = [](In x) { return ChainMul(x[0], x[1]); };
  table.Add("chain_mul", "finite slopes", {"[0, 2, -3]", "[4, 5, 0]"}, chain_mul, {"[0, 10, 0]"});
  table.AddForward("chain_mul", "a zero cotangent wins", {"[0, 0, nan, 2]", "[inf, nan, 0, inf]"},
                   chain_mul, {"[0, 0, nan, inf]"});

  table.Add("kink", "a mask that holds nowhere", {"[[1, 2], [3, 4]]", "[5, 6]"},
            [](In x) { return MarkKink(x[0], x[1], x[1] < 0); }, {"[[1, 2], [3, 4]]"});

  const auto div = [](In x) { return x[0] / x[1]; };
  table.Add("div", "a broadcast divisor", {"[[1, -3], [5, 6]]", "[4, -2]"}, div,
            {"[[0.25, 1.5], [1.25, -3]]"});
  table.AddForward("div", "floats by zero", {"[1, -1, 0]", "0"}, div, {"[inf, -inf, nan]"});
  table.Add("div", "integers round towards zero", {"[-9, 9, -9, 9]", "[4, -4, -4, 0]"}, div,
            {"[-2, -2, 2, 0]"}, kSignedIntegers);
  table.Add("div", "every integer type", {"[9, 7]", "[4, 0]"}, div, {"[2, 0]"}, kIntegers);
  table.AddLarge("div", "by a column", {Random({37, 131}), Random({37, 1}, {0.5, 2})}, div);

  const auto floor_div = [](In x) { return FloorDiv(x[0], x[1]); };
  const auto mod = [](In x) { return Mod(x[0], x[1]); };
  table.Add("floor_div", "all signs", {"[9, -9, 9, -9]", "[4, 4, -4, -4]"}, floor_div,
            {"[2, -3, -3, 2]"}, kSignedIntegers, kFloats);
  table.Add("floor_div", "integers by zero", {"[9, 9]", "[0, 2]"}, floor_div, {"[0, 4]"},
            kIntegers);
  table.Add("mod", "the divisor's sign", {"[9, -9, 9, -9]", "[4, 4, -4, -4]"}, mod,
            {"[1, 3, -3, -1]"}, kSignedIntegers, kFloats);
  table.Add("mod", "fractions", {"[5.5, -0.25]", "1.5"}, mod, {"[1, 1.25]"});
  table.Add("mod", "integers by zero", {"[9, 9]", "[0, 2]"}, mod, {"[0, 1]"}, kIntegers);
  table.AddLarge("mod", "with the quotient", {Random({17, 131}, {-9, 9}), Random({131}, {1, 2})},
                 [](In x) { return std::vector{Mod(x[0], x[1]), FloorDiv(x[0], x[1])}; });

  const auto pow = [](In x) { return Pow(x[0], x[1]); };
  table.Add("pow", "variable exponents", {"[2, 4, 0.5]", "[3, 0.5, -2]"}, pow, {"[8, 2, 4]"});
  table.Add("pow", "negative bases", {"[-2, 0, 3]"},
            [](In x) { return std::vector{Pow(x[0], 2), Pow(x[0], 3)}; },
            {"[4, 0, 9]", "[-8, 0, 27]"});
  table.Add("pow", "a constant base", {"[-1, 3]"}, [](In x) { return Pow(2, x[0]); }, {"[0.5, 8]"});
  table.AddForward("pow", "special points", {"[0, 0, -8, nan, 1]", "[0, -1, 0.5, 0, nan]"}, pow,
                   {"[1, inf, nan, 1, 1]"});
  table.AddLarge("pow", "a row of exponents", {Random({37, 131}, {0.5, 2}), Random({131})}, pow);
  table.Refuse("pow", "integers", {Int64s("2"), Int64s("2")}, pow, kTypeMismatch, "needs floats");

  const auto extremes = [](In x) { return std::vector{Maximum(x[0], x[1]), Minimum(x[0], x[1])}; };
  table.Add("maximum", "with a tie", {"[[1], [4]]", "[2, 4, 7]"}, extremes,
            {"[[2, 4, 7], [4, 4, 7]]", "[[1, 1, 1], [2, 4, 4]]"}, kNumbers);
  table.AddForward("minimum", "NaN on either side", {"[nan, 1, -inf]", "[1, nan, 2]"}, extremes,
                   {"[nan, nan, 2]", "[nan, nan, -inf]"});
  table.AddLarge("minimum", "odd sizes", {Random({37, 131}), Random({37, 131})}, extremes);
}

const CaseFamily kCases(AddArithmeticCases);

}  // namespace
}  // namespace cotangent
