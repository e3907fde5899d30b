#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddGeneratorCases(CaseTable& table) {
  using enum ErrorCode;

  const auto range = [](In x) { return Arange(x[0], x[1], x[2]); };
  table.Add("progression", "a stop between two terms", {"1", "8", "3"}, range, {"[1, 4, 7]"},
            kNumbers);
  table.Add("progression", "downwards, to a stop that is left out", {"6", "2", "-2"}, range,
            {"[6, 4]"}, kSignedIntegers);
  table.Add("progression", "numbers as the stop and the step", {"0.5"},
            [](In x) { return Arange(x[0], -1.125, -0.75); }, {"[0.5, -0.25, -1]"});
  table.Add("progression", "a stop before the start", {"5", "1", "1"}, range, {Counting({0})},
            kNumbers);
  table.Refuse("progression", "a step of 0", {"1", "2", "0"}, range, kOutOfRange, "not 0");
  table.Refuse("progression", "an integer step of 0", {Int64s("1"), Int64s("2"), Int64s("0")},
               range, kOutOfRange, "not 0");
  table.Refuse("progression", "an endless range", {"1", "inf", "1"}, range, kOutOfRange, "finite");
  table.Refuse("progression", "a vector", {"[1]", "2", "1"}, range, kShapeMismatch, "the bounds");

  const auto spaced = [](In x) { return Linspace(x[0], x[1], AsDims(x[2])[0]); };
  table.Add("linspace", "ends that broadcast", {"[0, 6]", "3", Setting("4")}, spaced,
            {"[[0, 6], [1, 5], [2, 4], [3, 3]]"});
  table.Add("linspace", "one value", {"2", "3", Setting("1")}, spaced, {"[2]"});
  table.Add("linspace", "no values", {"2", "3", Setting("0")}, spaced, {Counting({0})});
  table.Refuse("linspace", "a negative count", {"2", "3", Setting("-1")}, spaced, kInvalidArgument,
               "the count must be 0 or more");

  table.Add(
      "one_hot", "an axis, and values for on and off", {Int64s("[2, 0, 5]"), "0"},
      [](In x) { return OneHot(x[0], 3, {.axis = 0, .on = 7, .off = 2, .dtype = x[1].dtype()}); },
      {"[[2, 7, 2], [2, 2, 2], [7, 2, 2]]"}, kNumbers);
  table.Refuse(
      "one_hot", "an axis outside", {Int64s("[0]")},
      [](In x) { return OneHot(x[0], 3, {.axis = 2}); }, kOutOfRange, "out of range");

  const auto like = [](In x) { return FullLike(x[0], x[1]); };
  table.Add("broadcast_to", "a row, like a matrix", {Counting({2, 2}), "[5, 0]"}, like,
            {"[[5, 0], [5, 0]]"}, kAnyType);
  table.Refuse("broadcast_to", "a value of another type", {"[1]", Int64s("1")}, like, kTypeMismatch,
               "the types differ");

  table.Add(
      "dim_values", "facts about an array", {Counting({2, 3})},
      [](In x) {
        return std::vector{RankOf(x[0]), SizeOf(x[0]), SizeOf(x[0], -1), IsNumeric(x[0])};
      },
      {Int64s("2"), Int64s("6"), Int64s("3"), Bools("1")}, kNumbers);
  table.Add(
      "dim_values", "strings and bools are not numeric", {"1"},
      [](In x) { return IsNumeric(x[0]); }, {Bools("0")}, kAnyType.first(2));
}

const CaseFamily kCases(AddGeneratorCases);

}  // namespace
}  // namespace cotangent
