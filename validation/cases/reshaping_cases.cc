#include "cotangent/ops/arrays/open_rank.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddReshapingCases(CaseTable& table) {
  using enum ErrorCode;

  const auto reshape = [](In x) { return Reshape(x[0], AsDims(x[1])); };
  table.Add(
      "reshape", "an open size", {Counting({2, 3})}, [](In x) { return Reshape(x[0], {-1, 2}); },
      {Counting({3, 2})}, kAnyType);
  table.Add("reshape", "to a scalar", {"[[7]]"}, [](In x) { return Reshape(x[0], {}); }, {"7"});
  table.Add("reshape", "a fed shape", {Counting({2, 3}), Setting("[3, 1, -1]")}, reshape,
            {Counting({3, 1, 2})});
  table.Add("reshape", "no elements", {Counting({0, 3}), Setting("[3, -1]")}, reshape,
            {Counting({3, 0})});
  table.Add("reshape", "of a transpose", {Counting({2, 3})},
            [](In x) { return Reshape(Transpose(x[0]), {-1}); }, {"[1, 4, 2, 5, 3, 6]"});
  table.Refuse("reshape", "another count", {Counting({2, 3}), Setting("[4, 2]")}, reshape,
               kShapeMismatch, "do not fill");
  table.Refuse("reshape", "two open sizes", {Counting({2, 3}), Setting("[-1, -1]")}, reshape,
               kInvalidArgument, "only one size");

  table.Add("flatten", "each kind of axis", {Counting({2, 3, 2})},
            [](In x) {
              return std::vector{Flatten(x[0]), Flatten(x[0], -1), Flatten(x[0], 0),
                                 Flatten(x[0], 3)};
            },
            {Counting({2, 6}), Counting({6, 2}), Counting({1, 12}), Counting({12, 1})});

  table.Add(
      "expand_dims", "two axes", {Counting({2, 3})}, [](In x) { return ExpandDims(x[0], {0, -2}); },
      {Counting({1, 2, 1, 3})}, kAnyType);
  table.Add("expand_dims", "fed axes", {Counting({2, 3}), Setting("[-1, 1]")},
            [](In x) { return ExpandDims(x[0], AsDims(x[1])); }, {Counting({2, 1, 3, 1})});
  const auto squeeze = [](In x) { return Squeeze(x[0], AsDims(x[1])); };
  table.Add(
      "squeeze", "two axes", {Counting({1, 2, 1})}, [](In x) { return Squeeze(x[0], {0, -1}); },
      {"[1, 2]"}, kAnyType);
  table.Add("squeeze", "fed axes", {Counting({2, 1, 3}), Setting("[-2]")}, squeeze,
            {Counting({2, 3})});
  table.Refuse("squeeze", "a longer axis", {Counting({2, 1}), Setting("[0]")}, squeeze,
               kShapeMismatch, "must have size 1");

  const auto reversed = [](In x) { return Transpose(x[0]); };
  const auto permuted = [](In x) { return Transpose(x[0], AsDims(x[1])); };
  const char* const rotated = "[[[1, 7], [2, 8]], [[3, 9], [4, 10]], [[5, 11], [6, 12]]]";
  table.Add("transpose", "a matrix", {"[[1, 0, 3], [4, 5, 6]]"}, reversed,
            {"[[1, 4], [0, 5], [3, 6]]"}, kAnyType);
  table.Add("transpose", "a scalar", {"3"}, reversed, {"3"});
  table.Add("transpose", "no elements", {Counting({0, 2})}, reversed, {Counting({2, 0})});
  table.Add("transpose", "a cycle", {Counting({2, 3, 2})},
            [](In x) { return Transpose(x[0], {1, -1, 0}); }, {rotated});
  table.Add("transpose", "fed axes", {Counting({2, 3, 2}), Setting("[-2, 2, 0]")}, permuted,
            {rotated});
  table.AddLarge("transpose", "several tiles", {Random({263, 131})}, reversed);
  table.AddLarge("transpose", "heads and tokens", {Random({2, 70, 3, 17})}, [](In x) {
    return std::vector{SwapAxes(x[0], 1, 2), Transpose(x[0], {0, 2, 3, 1})};
  });
  table.Refuse("transpose", "an axis twice", {Counting({2, 2}), Setting("[0, -2]")}, permuted,
               kInvalidArgument, "twice");
  table.Refuse("transpose", "too few axes", {Counting({2, 2}), Setting("[0]")}, permuted,
               kShapeMismatch, "every axis once");

  const auto broadcast = [](In x) { return BroadcastTo(x[0], AsDims(x[1])); };
  table.Add(
      "broadcast_to", "new and unit axes", {"[[0], [2]]"},
      [](In x) { return BroadcastTo(x[0], {2, 2, 2}); }, {"[[[0, 0], [2, 2]], [[0, 0], [2, 2]]]"},
      kAnyType);
  table.Add("broadcast_to", "a fed shape", {"[[1, 2]]", Setting("[2, 2]")}, broadcast,
            {"[[1, 2], [1, 2]]"});
  table.Add("broadcast_to", "no elements", {"[1, 2]", Setting("[0, 2]")}, broadcast,
            {Counting({0, 2})});
  table.AddLarge("broadcast_to", "around a middle axis", {Random({17, 1})},
                 [](In x) { return BroadcastTo(x[0], {5, 17, 131}); });
  table.Refuse("broadcast_to", "a size that is not 1", {"[1, 2]", Setting("[3]")}, broadcast,
               kShapeMismatch, "does not broadcast");

  const auto sum_to = [](In x) { return SumTo(x[0], AsDims(x[1])); };
  table.Add(
      "sum_to", "leading and unit axes", {Counting({2, 2, 3})},
      [](In x) { return SumTo(x[0], {2, 1}); }, {"[[30], [48]]"}, kNumbers);
  table.Add("sum_to", "a fed shape", {Counting({2, 3}), Setting("[1, 3]")}, sum_to,
            {"[[5, 7, 9]]"});
  table.Refuse("sum_to", "a shape that does not broadcast", {Counting({2, 3}), Setting("[2]")},
               sum_to, kShapeMismatch, "no broadcast of");
}

void AddEnsureShapeCases(CaseTable& table) {
  const auto like_second = [](In x) { return EnsureShape(x[0], {AsDims(x[1])[0]}); };
  table.Add("ensure_shape", "a size that fits", {"[0, 1]", Setting("2")}, like_second, {"[0, 1]"},
            kAnyType);
  table.Refuse("ensure_shape", "a size of 1", {"[1]", Setting("2")}, like_second,
               ErrorCode::kShapeMismatch, "must have the shape [2]");
}

void AddRankCases(CaseTable& table) {
  const auto with_rank = [](In x) { return WithRank(x[0], x[1]); };
  table.Add("with_rank", "no padding", {"[[1, 2]]", Setting("2")}, with_rank, {"[[1, 2]]"},
            kAnyType);
  table.Refuse("with_rank", "a list of ranks", {"[[1, 2]]", Setting("[2]")}, with_rank,
               ErrorCode::kTypeMismatch, "int64 scalar");
}

const CaseFamily kRankCases(AddRankCases);
const CaseFamily kEnsureShapeCases(AddEnsureShapeCases);
const CaseFamily kCases(AddReshapingCases);

}  // namespace
}  // namespace cotangent
