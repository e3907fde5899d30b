#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

template <auto Op>
std::vector<SDVariable> AtEachOffset(In x) {
  std::vector<SDVariable> results;
  for (const int offset : {-3, -1, 0, 1, 2, 9}) results.push_back(Op(x[0], offset));
  return results;
}

void AddDiagonalCases(CaseTable& table) {
  using enum ErrorCode;

  table.Add(
      "eye", "as large as an input", {"[7, 7]"},
      [](In x) { return Eye(x[0].ir(), x[0].dim(0), {.dtype = x[0].dtype()}); },
      {"[[1, 0], [0, 1]]"}, kCastableTypes);
  const auto fed = [](In x) {
    const Dims setting = AsDims(x[0]);
    const EyeOptions options = {setting[1], setting[2], DataType::kInt64};
    return std::vector{Eye(x[0].ir(), setting[0], options), Tri(x[0].ir(), setting[0], options)};
  };
  table.Add("tri", "a wide matrix", {Setting("[2, 3, 1]")}, fed,
            {Int64s("[[0, 1, 0], [0, 0, 1]]"), Int64s("[[1, 1, 0], [1, 1, 1]]")}, kBools);
  table.Add("tri", "an offset far below", {Setting("[2, 1, -1e18]")}, fed,
            {Int64s("[[0], [0]]"), Int64s("[[0], [0]]")}, kBools);
  table.Refuse("eye", "a negative size", {Setting("[-1, 1, 0]")}, fed, kInvalidArgument,
               "the number of rows must be 0 or more");

  table.AddGolden("triu", "offsets inside and outside", AtEachOffset<Triu>);
  table.AddGolden("tril", "offsets inside and outside", AtEachOffset<Tril>);
  table.Add(
      "tril", "a fed offset", {Counting({2, 2}), Setting("-1")},
      [](In x) { return Tril(x[0], AsDims(x[1])[0]); }, {"[[0, 0], [3, 0]]"}, kAnyType);
  table.AddForward("triu", "NaN below the diagonal", {"[[1, inf], [nan, 2]]"},
                   [](In x) { return Triu(x[0]); }, {"[[1, inf], [0, 2]]"});
  table.Refuse("triu", "a vector", {"[1]"}, AtEachOffset<Triu>, kShapeMismatch,
               "[..., rows, columns]");

  table.Add(
      "band_part", "one diagonal below", {Counting({3, 3})},
      [](In x) { return BandPart(x[0], 1, 0); }, {"[[1, 0, 0], [4, 5, 0], [0, 8, 9]]"}, kAnyType);
  table.Add("band_part", "all of one side", {Counting({3, 2})},
            [](In x) { return std::vector{BandPart(x[0], -1, 0), BandPart(x[0], 0, -1)}; },
            {"[[1, 0], [3, 4], [5, 6]]", "[[1, 2], [0, 4], [0, 0]]"});

  const auto main_diagonal = [](In x) { return DiagPart(x[0]); };
  table.AddGolden("diag_part", "offsets inside and outside", AtEachOffset<DiagPart>);
  table.Add("diag_part", "a tall matrix", {Counting({3, 2})}, main_diagonal, {"[1, 4]"}, kAnyType);
  table.Add("diag_part", "no rows", {Counting({0, 2})}, main_diagonal, {Counting({0})});

  const auto diag = [](In x) { return Diag(x[0]); };
  table.AddGolden("diag", "a batch, with offsets",
                  [](In x) { return std::vector{Diag(x[0], -1), Diag(x[0]), Diag(x[0], 2)}; });
  table.Add("diag", "a vector", {"[1, 2]"}, diag, {"[[1, 0], [0, 2]]"}, kAnyType);
  table.Refuse("diag", "a scalar", {"1"}, diag, kShapeMismatch, "[..., diagonal]");

  const auto set = [](In x) { return SetDiag(x[0], x[1]); };
  table.AddGolden("set_diag", "a batch, with offsets", [](In x) {
    return std::vector{SetDiag(x[0], x[1], -1), SetDiag(x[0], x[1], 1)};
  });
  table.Add("set_diag", "a scalar, in a wide matrix", {Counting({2, 3}), "0"}, set,
            {"[[0, 2, 3], [4, 0, 6]]"}, kAnyType);
  table.Refuse("set_diag", "a diagonal that is too long", {Counting({2, 3}), "[1, 2, 3]"}, set,
               kShapeMismatch, "does not broadcast");
}

const CaseFamily kCases(AddDiagonalCases);

}  // namespace
}  // namespace cotangent
