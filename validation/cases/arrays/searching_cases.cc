#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/searching.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

std::vector<SDVariable> Fields(const UniqueResult& unique) {
  return {unique.values, unique.indices, unique.inverse, unique.counts};
}

void AddSearchingCases(CaseTable& table) {
  using enum ErrorCode;

  const auto in_rows = [](In x) { return std::vector{FirstIndex(x[0], -1), LastIndex(x[0], -1)}; };
  table.Add("first_index", "rows with and without a match", {"[[0, 1, 1, 0], [0, 0, 0, 0]]"},
            in_rows, {Int64s("[1, -1]"), Int64s("[2, -1]")}, kBools);
  table.Add("first_index", "empty rows", {Counting({1, 0})}, in_rows,
            {Int64s("[-1]"), Int64s("[-1]")}, kBools);
  table.Add(
      "last_index", "two axes, kept", {"[[[1, 0], [0, 1]], [[0, 1], [0, 0]]]"},
      [](In x) { return LastIndex(x[0], {2, 0}, {.keep_dims = true}); }, {Int64s("[[[3], [1]]]")},
      kBools);
  table.Add(
      "last_index", "a scalar", {"1"}, [](In x) { return LastIndex(x[0]); }, {Int64s("0")}, kBools);
  table.Refuse("first_index", "numbers", {"[1]"}, in_rows, kTypeMismatch, "needs bools");

  const auto non_zero = [](In x) { return NonZero(x[0]); };
  table.AddGoldenForward("non_zero", "three axes", non_zero, kCastableTypes);
  table.AddForward("non_zero", "NaN, and a negative zero", {"[-0, nan, 2]"}, non_zero,
                   {Int64s("[[1], [2]]")});
  table.Add("non_zero", "none", {"[[0, 0]]"}, non_zero, {Int64s(Counting({0, 2}))}, kBools);
  table.Add("non_zero", "no elements", {Counting({2, 0})}, non_zero, {Int64s(Counting({0, 2}))},
            kBools);
  table.Add("non_zero", "a scalar", {"1"}, non_zero, {Int64s(Counting({1, 0}))}, kBools);

  const auto columns = [](In x) { return Compress(x[0], x[1], -1); };
  table.Add("compress", "columns", {Counting({2, 3}), Bools("[1, 0, 1]")}, columns,
            {"[[1, 3], [4, 6]]"}, kAnyType);
  table.Add("compress", "a mask computed from the data", {"[[1, -2], [-3, 4]]"},
            [](In x) { return Compress(x[0], x[0] > 0); }, {"[1, 4]"});
  table.Refuse("compress", "a mask that is too short", {"[1, 2]", Bools("[1]")}, columns,
               kShapeMismatch, "the mask must have the sizes");

  const auto unique = [](In x) { return Fields(Unique(x[0])); };
  table.AddForward(
      "unique", "sorted", {"[[2, 1, 1], [3, 2, 1]]"}, unique,
      {"[1, 2, 3]", Int64s("[1, 0, 3]"), Int64s("[1, 0, 0, 2, 1, 0]"), Int64s("[3, 2, 1]")},
      kNumbers);
  table.AddForward(
      "unique", "in order of appearance", {"[1, 1, 0, 1]"},
      [](In x) { return Fields(Unique(x[0], {.sorted = false})); },
      {"[1, 0]", Int64s("[0, 2]"), Int64s("[0, 0, 1, 0]"), Int64s("[3, 1]")}, kAnyType);
  table.Add("unique", "values that are all distinct", {"[3, 1, 2]"},
            [](In x) { return Unique(x[0]).values; }, {"[1, 2, 3]"});
  table.AddForward("unique", "NaNs are one value", {"[nan, 1, nan]"}, unique,
                   {"[1, nan]", Int64s("[1, 0]"), Int64s("[1, 0, 1]"), Int64s("[1, 2]")});
  const Sample none = Int64s(Counting({0}));
  table.Add("unique", "no elements", {Counting({0})}, unique, {Counting({0}), none, none, none},
            kWideFloats);
  table.AddGoldenForward(
      "unique", "sub-arrays along a middle axis",
      [](In x) { return Fields(Unique(x[0], {.axis = -2})); }, kWideFloats);

  const auto is_in = [](In x) { return IsIn(x[0], x[1]); };
  table.Add("is_in", "a matrix", {"[[1, 0], [0, 1]]", "[1, 1]"}, is_in, {Bools("[[1, 0], [0, 1]]")},
            kAnyType);
  table.AddForward("is_in", "NaN", {"[nan, 2]", "[2, nan]"}, is_in, {Bools("[0, 1]")});
  table.Add("is_in", "an empty set", {"1", Counting({0})}, is_in, {Bools("0")}, kWideFloats);
  table.AddForward(
      "is_in", "the difference of two lists", {"[4, 1, 2, 4, 3]", "[3, 1, 5]"},
      [](In x) {
        const auto [values, indices] = ListDiff(x[0], x[1]);
        return std::vector{values, indices};
      },
      {"[4, 2, 4]", Int64s("[0, 2, 3]")}, kSignedIntegers);
  table.Refuse("is_in", "types that differ", {"[1]", Int64s("[1]")}, is_in, kTypeMismatch,
               "the types differ");
}

const CaseFamily kCases(AddSearchingCases);

}  // namespace
}  // namespace cotangent
