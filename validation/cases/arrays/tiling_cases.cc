#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

template <PadMode Mode>
SDVariable FarPad(In x) {
  return Pad(x[0], {1, 2}, {0, 7}, Mode);
}

void AddTilingCases(CaseTable& table) {
  using enum ErrorCode;
  using enum PadMode;

  const auto fed_tile = [](In x) { return Tile(x[0], AsDims(x[1])); };
  table.AddGolden(
      "tile", "more repeats than axes", [](In x) { return Tile(x[0], {2, 1, 2}); }, kAnyType);
  table.Add("tile", "fewer repeats than axes, fed", {"[[1], [2]]", Setting("[2]")}, fed_tile,
            {"[[1, 1], [2, 2]]"});
  table.Add("tile", "a scalar", {"3", Setting("[2]")}, fed_tile, {"[3, 3]"});
  table.Add("tile", "no copies", {"[[1, 2]]", Setting("[0, 2]")}, fed_tile, {Counting({0, 4})});
  table.Refuse("tile", "a negative count", {"[1]", Setting("[-1]")}, fed_tile, kInvalidArgument,
               "the repeats must be 0 or more");

  const auto each = [](In x) { return Repeat(x[0], x[1], -1); };
  table.AddGolden("repeat", "a first axis", [](In x) { return Repeat(x[0], 2, -2); }, kAnyType);
  table.Add("repeat", "no copies", {"[1, 2]"}, [](In x) { return Repeat(x[0], 0, 0); },
            {Counting({0})});
  table.Add("repeat_each", "counts with zeros", {Counting({1, 5}), Int64s("[0, 2, 0, 1, 0]")}, each,
            {"[[2, 2, 4]]"}, kAnyType);
  table.Add("repeat_each", "one count for all", {"[1, 2]", Int64s("2")}, each, {"[1, 1, 2, 2]"});
  table.Add("repeat_each", "no elements", {Counting({0}), Int64s(Counting({0}))}, each,
            {Counting({0})});
  table.Refuse("repeat_each", "a negative count", {"[1, 2]", Int64s("[2, -1]")}, each, kOutOfRange,
               "is negative");

  const auto fed_pad = [](In x) { return Pad(x[0], AsDims(x[1]), AsDims(x[2]), kReflect); };
  table.AddGolden("pad_with_copies", "reflect, beyond one period", FarPad<kReflect>, kAnyType);
  table.AddGolden("pad_with_copies", "symmetric, beyond one period", FarPad<kSymmetric>);
  table.AddGolden("pad_with_copies", "edge, beyond one period", FarPad<kEdge>);
  table.AddGolden("pad_with_copies", "wrap, beyond one period", FarPad<kWrap>);
  table.Add("pad_with_copies", "fed pads", {"[1, 2, 3]", Setting("[2]"), Setting("[1]")}, fed_pad,
            {"[3, 2, 1, 2, 3, 2]"});
  table.Refuse("pad_with_copies", "an empty axis", {Counting({0}), Setting("[1]"), Setting("[0]")},
               fed_pad, kShapeMismatch, "no elements to copy");
  table.Refuse("pad_with_copies", "a negative pad", {"[1, 2]", Setting("[-1]"), Setting("[1]")},
               fed_pad, kInvalidArgument, "must be 0 or more");
  table.Refuse("pad_with_copies", "too many pads", {"[1]"}, FarPad<kEdge>, kShapeMismatch,
               "one entry for each axis");

  const auto filled = [](In x) { return Pad(x[0], {1}, {2}, x[1]); };
  table.Add("pad", "a variable as the fill", {"[1, 0]", "7"}, filled, {"[7, 1, 0, 7, 7]"},
            kAnyType);
  table.Refuse("pad", "a vector as the fill", {"[1]", "[7]"}, filled, kShapeMismatch, "the fill");

  const auto grid = [](In x) { return Meshgrid(x); };
  table.AddGolden("meshgrid", "cartesian", grid, kAnyType);
  table.AddGolden("meshgrid", "in order", [](In x) { return Meshgrid(x, {.cartesian = false}); });
  table.Add("meshgrid", "one vector", {"[1, 2]"}, grid, {"[1, 2]"});
  table.Refuse("meshgrid", "a matrix", {"[[1]]"}, grid, kShapeMismatch, "[points]");
}

const CaseFamily kCases(AddTilingCases);

}  // namespace
}  // namespace cotangent
