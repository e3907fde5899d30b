#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// The setting is the axis, the start, the stop and the step.
SDVariable FedSlice(In x) {
  const Dims setting = AsDims(x[1]);
  return Slice(x[0], setting[0], {setting[1], setting[2], setting[3]});
}

void AddSlicingCases(CaseTable& table) {
  using enum ErrorCode;

  table.Add(
      "slice", "a range of columns", {Counting({2, 4})},
      [](In x) { return Slice(x[0], -1, {1, 3}); }, {"[[2, 3], [6, 7]]"}, kAnyType);
  table.Add("slice", "steps in both directions", {Counting({5})},
            [](In x) {
              return std::vector{Slice(x[0], 0, {.step = 2}), Slice(x[0], 0, {-2, {}, -2}),
                                 Reverse(x[0], 0)};
            },
            {"[1, 3, 5]", "[4, 2]", "[5, 4, 3, 2, 1]"});
  table.Add("slice", "bounds beyond the ends", {Counting({3})},
            [](In x) {
              return std::vector{Slice(x[0], 0, {-9, INT64_MAX}),
                                 Slice(x[0], 0, {9, INT64_MIN, -1}), Slice(x[0], 0, {2, 1})};
            },
            {"[1, 2, 3]", "[3, 2, 1]", Counting({0})});
  table.Add("slice", "an empty axis backwards", {Counting({0, 2})},
            [](In x) { return Reverse(x[0], 0); }, {Counting({0, 2})});
  table.Add("slice", "one position", {Counting({3, 2})},
            [](In x) { return std::vector{At(x[0], -1), At(x[0], 0, 1)}; },
            {"[5, 6]", "[1, 3, 5]"});
  table.Add("slice", "fed bounds", {Counting({2, 4}), Setting("[-1, -1, 0, -2]")}, FedSlice,
            {"[[4, 2], [8, 6]]"});
  table.Add("slice", "fed bounds beyond the ends", {Counting({3}), Setting("[0, -1e18, 1e18, 2]")},
            FedSlice, {"[1, 3]"});
  table.AddLarge("slice", "strided on both axes", {Random({75, 263})},
                 [](In x) { return Slice(Slice(x[0], 0, {1, {}, 2}), 1, {-2, 3, -3}); });
  table.Refuse("slice", "a step of 0", {Counting({3}), Setting("[0, 0, 3, 0]")}, FedSlice,
               kInvalidArgument, "a step cannot be 0");
  table.Refuse(
      "slice", "a position outside", {Counting({3})}, [](In x) { return At(x[0], 3); }, kOutOfRange,
      "outside axis 0");
  table.Refuse(
      "slice", "an axis outside", {Counting({3})}, [](In x) { return Reverse(x[0], 1); },
      kOutOfRange, "out of range");
  table.Refuse("slice", "a fed axis outside", {Counting({3}), Setting("[1, 0, 2, 1]")}, FedSlice,
               kOutOfRange, "out of range");

  const auto fed_pad = [](In x) { return Pad(x[0], AsDims(x[1]), AsDims(x[2])); };
  table.Add(
      "pad", "pads that differ by side", {"[[1, 2]]"},
      [](In x) { return Pad(x[0], {1, 0}, {0, 2}, 7); }, {"[[7, 7, 7, 7], [1, 2, 7, 7]]"},
      kCastableTypes);
  table.Add("pad", "fed pads", {"[1, 2]", Setting("[2]"), Setting("[1]")}, fed_pad,
            {"[0, 0, 1, 2, 0]"});
  table.Add("pad", "nothing but pads", {Counting({0}), Setting("[1]"), Setting("[1]")}, fed_pad,
            {"[0, 0]"});
  table.AddLarge("pad", "an image", {Random({2, 17, 9, 37})},
                 [](In x) { return Pad(x[0], {0, 0, 1, 2}, {0, 1, 3, 0}, -1); });
  table.Refuse(
      "pad", "a negative pad", {"[1, 2]"}, [](In x) { return Pad(x[0], {-1}, {0}); },
      kInvalidArgument, "must be 0 or more");
  table.Refuse("pad", "a fed pad that cuts", {"[1, 2]", Setting("[-1]"), Setting("[0]")}, fed_pad,
               kOutOfRange, "outside axis 0");

  const auto rows = [](In x) { return Concat(x, 0); };
  const auto columns = [](In x) { return Concat(x, -1); };
  table.Add("concat", "columns", {"[[1], [2]]", "[[3, 0], [5, 6]]"}, columns,
            {"[[1, 3, 0], [2, 5, 6]]"}, kAnyType);
  table.Add("concat", "an empty part", {"[[1, 2]]", Counting({0, 2}), "[[3, 4]]"}, rows,
            {Counting({2, 2})});
  table.Add("concat", "one input twice", {"[1, 2]"},
            [](In x) { return Concat({x[0], 2 * x[0], x[0]}, 0); }, {"[1, 2, 2, 4, 1, 2]"});
  table.AddLarge("concat", "computed and transposed parts", {Random({37, 17}), Random({131, 37})},
                 [](In x) { return Concat({x[0] * x[0], Transpose(x[1]), x[0]}, 1); });
  table.Refuse("concat", "other sizes that differ", {Counting({1, 2}), Counting({2, 2})}, columns,
               kShapeMismatch, "may differ only along");
  table.Refuse("concat", "ranks that differ", {"[1]", "[[1]]"}, rows, kShapeMismatch,
               "may differ only along");

  const auto stack = [](In x) { return Stack(x, -1); };
  table.Add("stack", "a last axis", {"[1, 2]", "[3, 4]"}, stack, {"[[1, 3], [2, 4]]"}, kAnyType);
  table.Add("stack", "scalars", {"1", "2", "3"}, stack, {"[1, 2, 3]"});
  table.Refuse("stack", "shapes that differ", {"[1]", "[1, 2]"}, stack, kShapeMismatch,
               "every part");

  const auto halves = [](In x) { return Split(x[0], 2, 0); };
  table.Add("split", "equal parts", {Counting({4})}, halves, {"[1, 2]", "[3, 4]"}, kAnyType);
  table.Add("split", "fed sizes", {Counting({2, 3}), Setting("[1, 0, 2]")},
            [](In x) { return SplitSizes(x[0], AsDims(x[1]), -1); },
            {"[[1], [4]]", Counting({2, 0}), "[[2, 3], [5, 6]]"});
  table.AddLarge("split", "a part that is not used", {Random({37, 51})}, [](In x) {
    const std::vector<SDVariable> parts = Split(x[0], 3, 1);
    return parts[0] * parts[2];
  });
  table.Refuse("split", "an odd size", {Counting({3})}, halves, kShapeMismatch, "do not make up");
}

const CaseFamily kCases(AddSlicingCases);

}  // namespace
}  // namespace cotangent
