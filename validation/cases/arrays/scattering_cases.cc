#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

template <ScatterMode Mode>
SDVariable OnColumns(In x) {
  return Scatter(x[0], x[1], x[2], Mode, -1);
}

void AddScatteringCases(CaseTable& table) {
  using enum ErrorCode;
  using enum ScatterMode;

  const auto update = [](In x) { return Scatter(x[0], x[1], x[2]); };
  table.Add("scatter", "the last update wins", {"[1, 2, 3]", Int64s("[2, 0, -1]"), "[7, 0, 9]"},
            update, {"[0, 2, 9]"}, kAnyType);
  table.Add("scatter", "a scalar index", {Counting({2, 2}), Int64s("1"), "[8, 9]"},
            OnColumns<kUpdate>, {"[[1, 8], [3, 9]]"});
  table.Add("scatter", "no updates", {"[1, 2]", Int64s(Counting({0})), Counting({0})},
            [](In x) {
              return std::vector{OnColumns<kUpdate>(x), OnColumns<kMul>(x), OnColumns<kMax>(x)};
            },
            {"[1, 2]", "[1, 2]", "[1, 2]"});
  table.AddGolden("scatter", "add, on repeated columns", OnColumns<kAdd>);
  table.AddGolden("scatter", "sub, on repeated columns", OnColumns<kSub>);
  table.AddGolden("scatter", "mul, on repeated columns", OnColumns<kMul>);
  table.AddGolden("scatter", "div, on repeated columns", OnColumns<kDiv>);
  table.AddGolden("scatter", "max, on repeated columns", OnColumns<kMax>);
  table.AddGolden("scatter", "min, on repeated columns", OnColumns<kMin>);
  table.Add("scatter", "products with zeros",
            {"[2, 0, 3]", Int64s("[0, 0, 1, 2, 2, 2]"), "[0, 5, 4, 0, 7, 0]"}, OnColumns<kMul>,
            {"[0, 0, 0]"});
  table.Add(
      "scatter", "integers", {"[100, 9]", Int64s("[0, 0, 1]"), "[20, 13, 2]"},
      [](In x) { return std::vector{OnColumns<kSub>(x), OnColumns<kDiv>(x), OnColumns<kMin>(x)}; },
      {"[67, 7]", "[0, 4]", "[13, 2]"}, kIntegers);
  table.Refuse("scatter", "an index past the end", {"[1, 2]", Int64s("[2]"), "[1]"}, update,
               kOutOfRange, "index 2");
  table.Refuse("scatter", "too many updates", {"[1, 2]", Int64s("[0]"), "[1, 2]"}, update,
               kShapeMismatch, "the updates must have the shape");
  table.Refuse("scatter", "sums of bools", {Bools("[1]"), Int64s("[0]"), Bools("[1]")},
               OnColumns<kAdd>, kTypeMismatch, "needs numbers");
  table.Refuse("scatter", "an unknown mode", {"[1]", Int64s("[0]"), "[1]"},
               OnColumns<ScatterMode{9}>, kInvalidArgument, "the mode must be one of");

  const auto along = [](In x) { return ScatterAlongAxis(x[0], x[1], x[2]); };
  table.Add("scatter_along_axis", "a position in each row",
            {Counting({2, 3}), Int64s("[[-1], [0]]"), "[[0], [9]]"}, along,
            {"[[1, 2, 0], [9, 5, 6]]"}, kAnyType);
  table.Add("scatter_along_axis", "indices that broadcast",
            {Counting({2, 3}), Int64s("[[1]]"), "[[8], [9]]"}, along, {"[[1, 8, 3], [4, 9, 6]]"});
  table.AddGolden("scatter_along_axis", "products, in a corner",
                  [](In x) { return ScatterAlongAxis(x[0], x[1], x[2], kMul, 0); });
  table.Refuse("scatter_along_axis", "an index in the next row",
               {Counting({2, 2}), Int64s("[[2]]"), "[[1]]"}, along, kOutOfRange, "index 2");
  table.Refuse("scatter_along_axis", "too many rows",
               {Counting({1, 2}), Int64s("[[0], [0]]"), "[[1], [2]]"}, along, kShapeMismatch,
               "exceed the data only along axis 1");

  const auto tuples = [](In x) { return ScatterNd(x[0], x[1], x[2]); };
  table.Add("scatter_nd", "elements", {Counting({2, 2}), Int64s("[[1, 0], [0, -1]]"), "[0, 9]"},
            tuples, {"[[1, 9], [0, 4]]"}, kAnyType);
  table.Add(
      "scatter_nd", "sums on a row", {Counting({2, 2}), Int64s("[[1], [1]]"), "[[1, 2], [10, 20]]"},
      [](In x) { return ScatterNd(x[0], x[1], x[2], kAdd); }, {"[[1, 2], [14, 26]]"}, kNumbers);
  table.Refuse("scatter_nd", "an index in the next row",
               {Counting({2, 2}), Int64s("[[0, 2]]"), "[1]"}, tuples, kOutOfRange, "index 2");
}

const CaseFamily kCases(AddScatteringCases);

}  // namespace
}  // namespace cotangent
