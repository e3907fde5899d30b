#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// Each comparison on less, equal, greater, and then on NaN.
void AddComparison(CaseTable& table, const char* op, Builder build, const char* ordered,
                   const char* unordered) {
  table.Add(op, "ordered operands", {"[1, 2, 3]", "2"}, build, {Bools(ordered)}, kNumbers);
  table.Add(op, "NaN", {"[nan, 1, nan]", "[1, nan, nan]"}, build, {Bools(unordered)});
  table.AddLarge(op, "odd sizes", {Random({17, 131}), Random({131})}, build);
}

void AddLogicCases(CaseTable& table) {
  using enum ErrorCode;

  const char* const never = "[0, 0, 0]";
  AddComparison(table, "equal", [](In x) { return Equal(x[0], x[1]); }, "[0, 1, 0]", never);
  AddComparison(
      table, "not_equal", [](In x) { return NotEqual(x[0], x[1]); }, "[1, 0, 1]", "[1, 1, 1]");
  AddComparison(table, "less", [](In x) { return x[0] < x[1]; }, "[1, 0, 0]", never);
  AddComparison(table, "less_equal", [](In x) { return x[0] <= x[1]; }, "[1, 1, 0]", never);
  AddComparison(table, "greater", [](In x) { return x[0] > x[1]; }, "[0, 0, 1]", never);
  AddComparison(table, "greater_equal", [](In x) { return x[0] >= x[1]; }, "[0, 1, 1]", never);
  table.Add(
      "equal", "integers that float32 would confuse", {Int64s("[16777217, 16777216]")},
      [](In x) { return Equal(x[0], 16777216); }, {Bools("[0, 1]")}, kBools);
  table.Refuse(
      "less", "bools", {Bools("0"), Bools("1")}, [](In x) { return x[0] < x[1]; }, kTypeMismatch,
      "needs numbers");

  const char* const odd = "[1, inf, -inf, nan]";
  table.Add("is_nan", "special values", {odd}, [](In x) { return IsNan(x[0]); },
            {Bools("[0, 0, 0, 1]")});
  table.Add("is_finite", "special values", {odd}, [](In x) { return IsFinite(x[0]); },
            {Bools("[1, 0, 0, 0]")});

  const auto both = [](In x) { return And(x[0], x[1]); };
  table.Add("and", "the truth table", {"[[0], [1]]", "[0, 1]"}, both, {"[[0, 0], [0, 1]]"}, kBools);
  table.Add(
      "or", "the truth table", {"[[0], [1]]", "[0, 1]"}, [](In x) { return Or(x[0], x[1]); },
      {"[[0, 1], [1, 1]]"}, kBools);
  table.Add(
      "not", "the truth table", {"[0, 1]"}, [](In x) { return Not(x[0]); }, {"[1, 0]"}, kBools);
  table.Refuse("and", "floats", {"1", "1"}, both, kTypeMismatch, "needs bools");

  const auto select = [](In x) { return Select(x[0], x[1], x[2]); };
  table.Add("select", "all three broadcast", {Bools("[[1], [0]]"), "[1, 0, 3]", "7"}, select,
            {"[[1, 0, 3], [7, 7, 7]]"}, kCastableTypes);
  table.Add("select", "NaN on the side not taken", {"[-1, 4]"},
            [](In x) { return Select(x[0] > 0, Sqrt(x[0]), 0); }, {"[0, 2]"});
  table.AddLarge("select", "a fed mask",
                 {Bools(Random({37, 131}, {0, 2})), Random({37, 131}), Random({131})}, select);
  table.AddLarge("select", "a computed mask", {Random({263, 131}), Random({263, 1})}, [](In x) {
    const SDVariable mask = Or(And(x[0] > -1, x[0] < x[1]), Not(x[0] <= 1.5));
    return std::vector{Select(mask, Square(x[0]), x[1]), mask, Cast(mask, x[0].dtype())};
  });
  table.Refuse("select", "a float condition", {"1", "2", "3"}, select, kTypeMismatch,
               "needs bools");

  const auto check = [](In x) { return Check(x[0], x[0] > 0, "x must be positive."); };
  table.Add("check", "a condition that holds", {"[1, 2]"}, check, {"[1, 2]"}, kNumbers);
  table.Refuse("check", "a condition that fails", {"[1, -2]"}, check, kOutOfRange,
               "x must be positive.");
}

const CaseFamily kCases(AddLogicCases);

}  // namespace
}  // namespace cotangent
