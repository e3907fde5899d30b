#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddGatheringCases(CaseTable& table) {
  using enum ErrorCode;

  const auto take = [](In x) { return TakeAlongAxis(x[0], x[1]); };
  table.AddGolden(
      "take_along_axis", "a middle axis, with the others broadcast",
      [](In x) { return TakeAlongAxis(x[0], x[1], 1); }, kAnyType);
  table.Add("take_along_axis", "a vector", {"[5, 6, 7]", Int64s("[2, 0, -1]")}, take,
            {"[7, 5, 7]"});
  table.Add("take_along_axis", "no rows", {Counting({0, 3}), Int64s(Counting({0, 2}))}, take,
            {Counting({0, 2})});
  table.Refuse("take_along_axis", "an index in the next row",
               {Counting({2, 2}), Int64s("[[2], [0]]")}, take, kOutOfRange, "index 2");
  table.Refuse("take_along_axis", "ranks that differ", {Counting({2, 2}), Int64s("[0, 1]")}, take,
               kShapeMismatch, "the rank of the data");
  table.Refuse("take_along_axis", "rows that differ", {Counting({3, 2}), Int64s("[[0], [1]]")},
               take, kShapeMismatch, "broadcast");

  table.Add(
      "scatter_add_along_axis", "repeats, and a row that takes both rows",
      {"[[1, 2], [3, 4]]", Int64s("[[2, 0], [-1, 2]]")},
      [](In x) {
        return std::vector{ScatterAddAlongAxis(x[0], x[1], {2, 3}, 1),
                           ScatterAddAlongAxis(x[0], x[1], {1, 3}, -1)};
      },
      {"[[2, 0, 1], [0, 0, 7]]", "[[2, 0, 8]]"}, kNumbers);

  const auto weighted = [](In x) { return WeightedGather(x[0], x[1], x[2]); };
  table.Add("weighted_gather", "two taps of two channels",
            {"[[[1, 2, 3], [4, 5, 6]]]", Int64s("[[[0, 2]], [[1, -1]]]"), "[[[0.5, 1]], [[2, 3]]]"},
            weighted, {"[[[4.5, 12], [12, 24]]]"});
  table.Refuse("weighted_gather", "an index in the next channel",
               {Counting({1, 2, 3}), Int64s("[[[3]]]"), "[[[1]]]"}, weighted, kOutOfRange,
               "index 3");

  const auto tuples = [](In x) { return GatherNd(x[0], x[1]); };
  const auto batched = [](In x) { return GatherNd(x[0], x[1], 1); };
  table.Add("gather_nd", "elements", {Counting({2, 3}), Int64s("[[1, 0], [0, -1], [1, 0]]")},
            tuples, {"[4, 3, 4]"}, kAnyType);
  table.Add("gather_nd", "rows", {Counting({2, 2, 2}), Int64s("[[[0, 1]], [[1, 0]]]")}, tuples,
            {"[[[3, 4]], [[5, 6]]]"});
  table.Add("gather_nd", "one tuple", {Counting({2, 3}), Setting("[1, 1]")}, tuples, {"5"});
  table.Add("gather_nd", "empty tuples", {"[1, 2]", Int64s(Counting({2, 0}))}, tuples,
            {"[[1, 2], [1, 2]]"});
  table.Add("gather_nd", "no tuples", {Counting({2, 3}), Int64s(Counting({0, 1}))}, tuples,
            {Counting({0, 3})});
  table.Add("gather_nd", "a batch axis", {Counting({2, 2, 2}), Int64s("[[1], [0]]")}, batched,
            {"[[3, 4], [5, 6]]"});
  table.Refuse("gather_nd", "an index in the next row", {Counting({2, 3}), Int64s("[[0, 3]]")},
               tuples, kOutOfRange, "index 3");
  table.Refuse("gather_nd", "tuples that are too long", {"[1, 2]", Int64s("[[0, 0]]")}, tuples,
               kShapeMismatch, "a fixed size of up to 1");
  table.Refuse("gather_nd", "batches that differ", {Counting({2, 3}), Int64s("[[0]]")}, batched,
               kShapeMismatch, "batch axes");

  const auto invert = [](In x) { return InvertPermutation(x[0]); };
  table.Add("invert_permutation", "rows", {"[[2, 0, 1], [0, 2, 1]]"}, invert,
            {Int64s("[[1, 2, 0], [0, 2, 1]]")}, kIntegers);
  table.Add("invert_permutation", "no elements", {Counting({0})}, invert, {Int64s(Counting({0}))},
            kSignedIntegers);
  table.Refuse("invert_permutation", "a repeat", {Int64s("[1, 1]")}, invert, kOutOfRange,
               "exactly once");
}

const CaseFamily kCases(AddGatheringCases);

}  // namespace
}  // namespace cotangent
