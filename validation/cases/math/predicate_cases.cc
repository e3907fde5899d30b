#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

void AddTests(CaseTable& table) {
  const auto either = [](In x) { return Xor(x[0], x[1]); };
  table.Add("xor", "the truth table", {"[[0], [1]]", "[0, 1]"}, either, {"[[0, 1], [1, 0]]"},
            kBools);
  table.Refuse("xor", "numbers", {"[1]", "[1]"}, either, kTypeMismatch, "needs bools");
  table.Add("is_inf", "every kind", {"[1, inf, -inf, nan]"}, [](In x) { return IsInf(x[0]); },
            {Bools("[0, 1, 1, 0]")});

  table.Add("is_close", "relative to b", {"[3, 6, 5, inf, 1, nan]", "[6, 3, 4, inf, inf, nan]"},
            [](In x) { return IsClose(x[0], x[1], {.relative = 0.5, .absolute = 0}); },
            {Bools("[1, 0, 1, 1, 0, 0]")});
  table.Add(
      "is_close", "ND4J's eps", {"1", "[1.000000000000001, 1.000001]"},
      [](In x) { return IsClose(x[0], x[1], {.relative = 0, .absolute = 1e-12}); },
      {Bools("[1, 0]")}, kWideFloats);
  table.Refuse(
      "is_close", "a negative tolerance", {"1"},
      [](In x) { return IsClose(x[0], x[0], {.relative = -1}); }, kInvalidArgument, "0 or more");

  const auto order = [](In x) {
    return std::vector{IsNonDecreasing(x[0]), IsStrictlyIncreasing(x[0])};
  };
  const Sample yes = Bools("1");
  const Sample no = Bools("0");
  table.Add("is_non_decreasing", "a repeat across rows", {"[[1, 2], [2, 3]]"}, order, {yes, no},
            kNumbers);
  table.Add("is_non_decreasing", "NaN", {"[1, nan, 3]"}, order, {no, no});
  table.Add("is_strictly_increasing", "a rise", {"[1, 2, 4]"}, order, {yes, yes});
  table.Add("is_strictly_increasing", "a scalar", {"1"}, order, {yes, yes});
  table.Add("is_strictly_increasing", "no elements", {Counting({0})}, order, {yes, yes});
}

void AddCounts(CaseTable& table) {
  const auto quantify = [](In x) {
    return std::vector{All(x[0], -1), Any(x[0], -1, {.keep_dims = true})};
  };
  table.Add("all", "rows", {"[[1, 1], [0, 1], [0, 0]]"}, quantify, {"[1, 0, 0]", "[[1], [1], [0]]"},
            kBools);
  table.Add("any", "no elements", {Counting({0})}, quantify, {"1", "[0]"}, kBools);
  table.Refuse("all", "numbers", {"[1]"}, quantify, kTypeMismatch, "needs bools");

  const auto count = [](In x) { return std::vector{CountNonZero(x[0], 0), CountZero(x[0])}; };
  table.Add("count_nonzero", "columns", {"[[1, 0, 0], [1, 1, 0]]"}, count,
            {Int64s("[2, 1, 0]"), Int64s("3")}, kCastableTypes);
  table.Add("count_zero", "fractions and NaN", {"[0.25, -0, nan]"}, count,
            {Int64s("2"), Int64s("1")});

  const auto fraction = [](In x) { return ZeroFraction(x[0]); };
  table.Add("zero_fraction", "floats", {"[[1, 0], [2, 3]]"}, fraction, {"0.25"});
  table.Add("zero_fraction", "integers", {"[[1, 0], [2, 3]]"}, fraction,
            {Sample("0.25").As(DataType::kFloat32)}, kIntegers);
}

void AddExtremes(CaseTable& table) {
  const char* const cube = "[[[3, 9], [4, 1]], [[9, 2], [1, 7]]]";
  const auto whole = [](In x) { return FlatArgMax(x[0]); };
  table.Add(
      "flat_argmax", "several axes", {cube},
      [](In x) {
        return std::vector{FlatArgMax(x[0]), FlatArgMax(x[0], {}, {.last = true}),
                           FlatArgMax(x[0], {2, 0}, {.keep_dims = true})};
      },
      {Int64s("1"), Int64s("4"), Int64s("[[[1], [3]]]")}, kNumbers);
  table.Add("flat_argmax", "a scalar", {"5"}, whole, {Int64s("0")});
  table.Add("flat_argmin", "fed axes", {cube, Setting("[-1, 0]")},
            [](In x) { return FlatArgMin(x[0], AsDims(x[1]), {.last = true}); },
            {Int64s("[3, 2]")});
  table.Refuse("flat_argmax", "no elements", {Counting({2, 0})}, whole, kShapeMismatch,
               "no extreme");

  const auto mark = [](In x) { return IsMax(x[0]); };
  table.Add("is_max", "equal values", {"[1, 1, 1]"}, mark, {Bools("[1, 0, 0]")}, kNumbers);
  table.Add("is_max", "a tie", {"[0, 0, 0, 2, 2, 0]"}, mark, {Bools("[0, 0, 0, 1, 0, 0]")});
  table.Add("is_max", "a tie across rows", {"[[0, 2], [2, 1]]"}, mark, {Bools("[[0, 1], [0, 0]]")});
  table.Add("is_max", "fed axes", {cube, Setting("[2, 0]")},
            [](In x) { return IsMax(x[0], AsDims(x[1])); },
            {Bools("[[[0, 1], [0, 0]], [[0, 0], [0, 1]]]")});
  table.Add("is_max", "a scalar", {"-2"}, mark, {Bools("1")});
  table.Add("is_max", "no elements", {Counting({0, 2})}, mark, {Bools(Counting({0, 2}))});
}

void AddPredicateCases(CaseTable& table) {
  AddTests(table);
  AddCounts(table);
  AddExtremes(table);
}

const CaseFamily kCases(AddPredicateCases);

}  // namespace
}  // namespace cotangent
