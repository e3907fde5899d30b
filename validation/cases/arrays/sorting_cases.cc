#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/indexing/sorting.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

std::vector<SDVariable> FedTopK(In x) {
  const auto [values, indices] = TopK(x[0], AsDims(x[1])[0], {.axis = 0, .largest = false});
  return {values, indices};
}

void AddSortingCases(CaseTable& table) {
  using enum ErrorCode;

  const auto both_ways = [](In x) {
    return std::vector{ArgSort(x[0]), ArgSort(x[0], -1, {.descending = true})};
  };
  table.AddGolden("argsort", "many ties", [](In x) { return ArgSort(x[0], 0); }, kNumbers);
  table.Add("argsort", "ties keep their order both ways", {"[1, 0, 1, 0]"}, both_ways,
            {Int64s("[1, 3, 0, 2]"), Int64s("[0, 2, 1, 3]")}, kAnyType);
  table.AddForward("argsort", "NaN is the greatest, and zeros tie",
                   {"[nan, inf, 0, -0, nan, -inf]"}, both_ways,
                   {Int64s("[5, 2, 3, 1, 0, 4]"), Int64s("[0, 4, 1, 2, 3, 5]")});
  table.Refuse("argsort", "a scalar", {"1"}, both_ways, kOutOfRange, "out of range");

  const auto sort = [](In x) { return Sort(x[0], 1); };
  table.AddGolden("sort", "a middle axis", sort);
  table.Add("sort", "an empty axis", {Counting({2, 0})}, sort, {Counting({2, 0})});
  table.Add(
      "sort", "descending", {"[2, 0, 5, 3]"},
      [](In x) { return Sort(x[0], 0, {.descending = true}); }, {"[5, 3, 2, 0]"}, kAnyType);
  table.AddGolden("sort", "the top two", [](In x) {
    const auto [values, indices] = TopK(x[0], 2);
    return std::vector{values, indices};
  });
  table.Add("sort", "the least, with a fed k", {"[[3, 1], [2, 5], [4, 0]]", Setting("1")}, FedTopK,
            {"[[2, 0]]", Int64s("[[1, 2]]")});
  table.Add("sort", "a k of 0", {"[3, 1]", Setting("0")}, FedTopK,
            {Counting({0}), Int64s(Counting({0}))});
  table.Refuse("sort", "a k past the size", {"[3, 1]", Setting("3")}, FedTopK, kOutOfRange,
               "cannot take 3 elements");
  table.Refuse("sort", "a negative k", {"[3, 1]", Setting("-1")}, FedTopK, kInvalidArgument,
               "must be 0 or more");
}

const CaseFamily kCases(AddSortingCases);

}  // namespace
}  // namespace cotangent
