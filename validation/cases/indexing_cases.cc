#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddIndexingCases(CaseTable& table) {
  using enum ErrorCode;

  const auto rows = [](In x) { return Gather(x[0], x[1]); };
  const auto columns = [](In x) { return Gather(x[0], x[1], -1); };
  table.Add("gather", "repeated and negative indices",
            {"[[1, 0], [3, 4], [5, 6]]", Int64s("[2, 0, -1]")}, rows, {"[[5, 6], [1, 0], [5, 6]]"},
            kAnyType);
  table.Add("gather", "a matrix of indices", {Counting({2, 3}), Int64s("[[2], [0]]")}, columns,
            {"[[[3], [1]], [[6], [4]]]"});
  table.Add("gather", "a scalar index", {Counting({2, 3}), Int64s("1")}, columns, {"[2, 5]"});
  table.Add("gather", "no indices", {Counting({2, 3}), Int64s(Counting({0}))}, rows,
            {Counting({0, 3})});
  table.Add("gather", "every type of index", {Sample("[5, 6, 7]").As(DataType::kFloat32), "[2, 0]"},
            rows, {Sample("[7, 5]").As(DataType::kFloat32)}, kIntegers);
  table.AddLarge("gather", "an embedding", {Random({37, 131}), Int64s(Random({4, 70}, {-37, 37}))},
                 rows);
  table.AddLarge("gather", "a middle axis of a transpose",
                 {Random({17, 37, 5}), Int64s(Random({70}, {0, 37}))},
                 [](In x) { return Gather(Transpose(x[0]), x[1], 1); });
  table.Refuse("gather", "an index past the end", {"[5, 6]", Int64s("[2]")}, rows, kOutOfRange,
               "index 2");
  table.Refuse("gather", "an index before the start", {"[5, 6]", Int64s("[-3]")}, rows, kOutOfRange,
               "index -3");
  table.Refuse("gather", "float indices", {"[5, 6]", "[0]"}, rows, kTypeMismatch, "needs integers");

  const auto scatter = [](In x) { return ScatterAdd(x[0], x[1], 3); };
  table.Add("scatter_add", "repeated indices add up", {"[1, 10, 100]", Int64s("[2, 0, -1]")},
            scatter, {"[10, 0, 101]"}, kNumbers);
  table.Add(
      "scatter_add", "columns, to a fed size", {Counting({2, 2}), Int64s("[2, 0]"), Setting("3")},
      [](In x) { return ScatterAdd(x[0], x[1], AsDims(x[2])[0], -1); }, {"[[2, 0, 1], [4, 0, 3]]"});
  table.Add("scatter_add", "no updates", {Counting({0}), Int64s(Counting({0}))}, scatter,
            {"[0, 0, 0]"});
  table.AddLarge("scatter_add", "many rows into few",
                 {Random({4, 70, 131}), Int64s(Random({4, 70}, {-3, 3}))}, scatter);
  table.Refuse("scatter_add", "an index past the end", {"[1]", Int64s("[3]")}, scatter, kOutOfRange,
               "index 3");
  table.Refuse("scatter_add", "too few indices", {"[1, 2]", Int64s("[0]")}, scatter, kShapeMismatch,
               "to match the indices");

  table.Add(
      "one_hot", "indices inside and outside", {"[2, 0, 3, -1]"},
      [](In x) { return OneHot(x[0], 3); },
      {Sample("[[0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]]").As(DataType::kFloat32)}, kIntegers);
  table.Add(
      "one_hot", "a fed depth", {"1", Setting("2")},
      [](In x) { return OneHot(x[0], AsDims(x[1])[0], x[0].dtype()); }, {"[0, 1]"},
      kSignedIntegers);
}

const CaseFamily kCases(AddIndexingCases);

}  // namespace
}  // namespace cotangent
