#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/linalg/determinant.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

constexpr const char* kSingular = "[[1, 3], [2, 6]]";

void AddSquareSystems(CaseTable& table) {
  const auto triangular = [](In x) { return TriangularSolve(x[0], x[1]); };
  table.AddGolden("triangular_solve", "every setting", [](In x) {
    return std::vector{TriangularSolve(x[0], x[1]),
                       TriangularSolve(x[0], x[1], {.lower = false, .transpose = true}),
                       TriangularSolve(x[0], x[1], {.lower = false, .unit_diagonal = true}),
                       TriangularSolve(x[0], x[1], {.transpose = true, .unit_diagonal = true})};
  });
  table.Add("triangular_solve", "NaN where it is not read", {"[[2, nan], [1, 4]]", "[2, 9]"},
            triangular, {"[1, 2]"});
  table.Refuse("triangular_solve", "a 0 on the diagonal", {"[[2, 0], [1, 0]]", "[1, 1]"},
               triangular, kNumerical, "singular");

  const auto solve = [](In x) { return Solve(x[0], x[1]); };
  table.AddGolden("solve", "both directions", [](In x) {
    return std::vector{Solve(x[0], x[1]), Solve(x[0], x[1], {.transpose = true})};
  });
  table.AddGolden("solve", "batches that broadcast", solve);
  table.AddGolden("solve", "a batch and a vector", solve);
  table.Add("solve", "no equations", {Counting({0, 0}), Counting({0, 2})}, solve,
            {Counting({0, 2})});
  table.AddForward("solve", "NaN", {"[[1, nan], [0, 1]]", "[1, 2]"}, solve, {"[nan, nan]"});
  table.Refuse("solve", "a singular matrix", {kSingular, "[1, 1]"}, solve, kNumerical, "singular");
  table.Refuse("solve", "too many rows", {"[[1]]", "[1, 1]"}, solve, kShapeMismatch, "rows differ");
  table.Refuse("solve", "two types", {"[[1]]", Sample("[1]").As(DataType::kFloat16)}, solve,
               kTypeMismatch, "the types differ");

  const auto inverse = [](In x) { return Inverse(x[0]); };
  table.AddGolden("inverse", "one matrix", inverse);
  table.AddGolden("inverse", "a batch", inverse);
  table.Refuse("inverse", "a singular matrix", {kSingular}, inverse, kNumerical, "singular");
}

void AddOtherSystems(CaseTable& table) {
  const auto pseudo = [](In x) { return PseudoInverse(x[0]); };
  table.AddGolden("pseudo_inverse", "tall", pseudo);
  table.AddGolden("pseudo_inverse", "wide", pseudo);
  table.Add("pseudo_inverse", "a repeated singular value", {"[[2, 0], [0, 2], [0, 0]]"}, pseudo,
            {"[[0.5, 0, 0], [0, 0.5, 0]]"});
  table.AddForward("pseudo_inverse", "ranks 1 and 0", {"[[[1, 3], [2, 6]], [[0, 0], [0, 0]]]"},
                   pseudo, {"[[[0.02, 0.04], [0.06, 0.12]], [[0, 0], [0, 0]]]"});

  const auto fit = [](In x) { return LeastSquares(x[0], x[1]); };
  for (const char* shape : {"tall", "wide"}) {
    table.AddGolden("least_squares", shape, [](In x) {
      return std::vector{LeastSquares(x[0], x[1]), LeastSquares(x[0], x[1], {.l2 = 0.5})};
    });
  }
  table.AddForward("least_squares", "equal columns", {"[[1, 1], [1, 1], [1, 1]]", "[1, 2, 6]"}, fit,
                   {"[1.5, 1.5]"});
  table.Add("least_squares", "no equations", {Counting({0, 2}), Counting({0})}, fit, {"[0, 0]"});
  table.Refuse(
      "least_squares", "a negative penalty", {"[[1]]", "[1]"},
      [](In x) { return LeastSquares(x[0], x[1], {.l2 = -1}); }, kInvalidArgument, "0 or more");
}

void AddDeterminants(CaseTable& table) {
  const auto determinant = [](In x) { return Determinant(x[0]); };
  table.Add("cofactor_change", "a diagonal matrix",
            {"[[1, 0, 0], [0, 2, 0], [0, 0, 3]]", Counting({3, 3})},
            [](In x) { return Apply(ops::kCofactorChange, {x[0], x[1]}); },
            {"[[33, -12, -14], [-6, 12, -8], [-6, -6, 7]]"});
  table.AddGolden("determinant", "a batch", determinant);
  table.Add("determinant", "the identity", {"[[1, 0, 0], [0, 1, 0], [0, 0, 1]]"}, determinant,
            {"1"});
  table.Add("determinant", "ranks 1 and 0", {"[[[1, 3], [2, 6]], [[0, 0], [0, 0]]]"}, determinant,
            {"[0, 0]"});
  table.Add("determinant", "a row of zeros", {"[[1, 2, 4], [0, 0, 0], [3, -1, 2]]"}, determinant,
            {"0"});
  table.Add("determinant", "one element", {"[[-3]]"}, determinant, {"-3"});
  table.Add("determinant", "an empty matrix", {Counting({0, 0})}, determinant, {"1"});
  table.Refuse("determinant", "a wide matrix", {"[[1, 2]]"}, determinant, kShapeMismatch, "square");

  const auto logarithm = [](In x) {
    const auto [sign, log_abs] = LogDeterminant(x[0]);
    return std::vector{sign, log_abs};
  };
  table.AddGolden("log_determinant", "both signs", logarithm);
  table.AddForward("log_determinant", "singular and NaN",
                   {"[[[1, 3], [2, 6]], [[1, 0], [0, nan]]]"}, logarithm,
                   {"[0, nan]", "[-inf, nan]"});
  table.AddForward("log_determinant", "beyond float32", {"[[1e30, 0], [0, 1e30]]"}, logarithm,
                   {"1", "138.1551"}, kWideFloats);
}

void AddSolverCases(CaseTable& table) {
  AddSquareSystems(table);
  AddOtherSystems(table);
  AddDeterminants(table);
}

const CaseFamily kCases(AddSolverCases);

}  // namespace
}  // namespace cotangent
