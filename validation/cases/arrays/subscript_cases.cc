#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/tensor_array.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/subscripts.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddGetCases(CaseTable& table) {
  using enum ErrorCode;

  table.Add(
      "slice", "subscripts of each kind", {Counting({2, 2, 4})},
      [](In x) { return Get(x[0], {-1, kAll, kNewAxis, Interval{1, {}, 2}}); },
      {"[[[10, 12]], [[14, 16]]]"}, kAnyType);
  table.Add(
      "slice", "subscripts around an ellipsis", {Counting({2, 1, 3})},
      [](In x) { return std::vector{Get(x[0], {kEllipsis, 0}), Get(x[0], {1, kEllipsis, 0, 2})}; },
      {"[[1], [4]]", "6"});
  table.Add("slice", "subscripts with fed bounds", {Counting({2, 4}), Setting("[1, -1]")},
            [](In x) {
              const Dims bounds = AsDims(x[1]);
              return Get(x[0], {Range{.step = -1}, Range{bounds[0], bounds[1]}});
            },
            {"[[6, 7], [2, 3]]"});
  table.Add("gather", "a point and an array as subscripts",
            {Counting({2, 3, 2}), Int64s("-1"), Int64s("[[2], [0]]")},
            [](In x) { return Get(x[0], {x[1], x[2], 0}); }, {"[[11], [7]]"});
  table.Refuse(
      "slice", "too many subscripts", {"[1]"}, [](In x) { return Get(x[0], {0, 0}); }, kOutOfRange,
      "subscripts for 2 axes");
  table.Refuse(
      "slice", "two ellipses", {"[1]"}, [](In x) { return Get(x[0], {kEllipsis, kEllipsis}); },
      kInvalidArgument, "only one subscript");
  table.Refuse(
      "gather", "two arrays as subscripts", {"[[1]]", Int64s("[0]")},
      [](In x) { return Get(x[0], {x[1], x[1]}); }, kInvalidArgument, "GatherNd");
}

void AddPutCases(CaseTable& table) {
  using enum ErrorCode;

  const auto corners = [](In x) { return Put(x[0], {-1, kNewAxis, Range{.step = -2}}, x[1]); };
  table.Add("scatter", "putting into a row, backwards", {Counting({2, 3}), "[[0, 9]]"}, corners,
            {"[[1, 2, 3], [9, 5, 0]]"}, kAnyType);
  table.Add("scatter", "putting a number into a fed column", {Counting({2, 3}), Int64s("1")},
            [](In x) { return Put(x[0], {kAll, x[1]}, 0); }, {"[[1, 0, 3], [4, 0, 6]]"});
  table.Add("scatter", "putting at repeated positions",
            {Counting({2, 2}), Int64s("[1, 1]"), "[8, 9]"},
            [](In x) { return Put(x[0], {x[1], 0}, x[2]); }, {"[[1, 2], [9, 4]]"});
  table.Add("scatter", "putting into an empty range", {"[1, 2]", "9"},
            [](In x) { return Put(x[0], {Range{1, 1}}, x[1]); }, {"[1, 2]"});
  table.Refuse("scatter", "putting too much", {Counting({2, 3}), "[1, 2, 3]"}, corners,
               kShapeMismatch, "does not broadcast");
  table.Refuse(
      "scatter", "putting past the end", {"[1, 2]"}, [](In x) { return Put(x[0], {2}, 0); },
      kOutOfRange, "outside axis 0");
}

void AddTensorArrayCases(CaseTable& table) {
  using enum ErrorCode;

  const auto insert = [](In x) { return TensorArray(x[0]).Insert(x[1], x[2]).Stack(); };
  table.Add("insert", "before the last", {Counting({2, 2}), Int64s("-1"), "[0, 9]"}, insert,
            {"[[1, 2], [0, 9], [3, 4]]"}, kAnyType);
  table.Add("insert", "at the end", {"[1, 2]", Int64s("2"), "9"}, insert, {"[1, 2, 9]"});
  table.Add("insert", "into an empty list", {Counting({0}), Int64s("0"), "9"}, insert, {"[9]"});
  table.Refuse("insert", "past the end", {"[1]", Int64s("2"), "9"}, insert, kOutOfRange,
               "outside [-1, 1]");
  table.Refuse("insert", "another shape", {"[1]", Int64s("0"), "[9]"}, insert, kShapeMismatch,
               "like the other elements");

  const auto remove = [](In x) { return TensorArray(x[0]).Remove(x[1]).Stack(); };
  table.Add("remove", "a middle element", {Counting({3, 1}), Int64s("-2")}, remove, {"[[1], [3]]"},
            kAnyType);
  table.Add("remove", "the only element", {"[1]", Int64s("0")}, remove, {Counting({0})});
  table.Refuse("remove", "past the only element", {"[1]", Int64s("1")}, remove, kOutOfRange,
               "index 1");
  table.Refuse("remove", "from an empty list", {Counting({0}), Int64s("0")}, remove, kOutOfRange,
               "nothing to remove");

  table.Add("scatter", "the reads and writes of a list",
            {Counting({3, 2}), Int64s("[2, 0]"), "[[7, 8], [9, 0]]"},
            [](In x) {
              const TensorArray list = TensorArray(x[0]).Scatter(x[1], x[2]);
              return std::vector{list.Write(-1, list.Read(1)).Concat(), list.Gather(x[1])};
            },
            {"[9, 0, 3, 4, 3, 4]", "[[7, 8], [9, 0]]"});

  // Each element becomes its product with the one before, which gives running products.
  table.Add(
      "scatter", "a list as the state of a while loop", {"[2, 3, 0.5]"},
      [](In x) {
        const Dim size = x[0].dim(0);
        return While(
            {Full(x[0].ir(), {DataType::kInt64, {}}, 1), x[0]},
            [&](In state) { return state[0] < size; },
            [](In state) {
              const SDVariable& i = state[0];
              const TensorArray list(state[1]);
              return std::vector{i + 1, list.Write(i, list.Read(i) * list.Read(i - 1)).Stack()};
            })[1];
      },
      {"[2, 6, 3]"}, kWideFloats);
  table.Add(
      "scatter", "a list as the state of a scan", {"[2, 3]", Int64s("[1, 0, 1]"), "[4, 5, 0.5]"},
      [](In x) {
        const auto scale = [](In state, In step) {
          const TensorArray list(state[0]);
          return ScanResult{{list.Write(step[0], list.Read(step[0]) * step[1]).Stack()}};
        };
        return Scan({x[0]}, {x[1], x[2]}, scale).state[0];
      },
      {"[10, 6]"}, kWideFloats);
}

void AddSubscriptCases(CaseTable& table) {
  AddGetCases(table);
  AddPutCases(table);
  AddTensorArrayCases(table);
}

const CaseFamily kCases(AddSubscriptCases);

}  // namespace
}  // namespace cotangent
