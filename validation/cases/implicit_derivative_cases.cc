#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/solvers/implicit.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// The root of x^2 - p. A closed form stands in for the solver's loop.
SDVariable SquareRoot(const SDVariable& p) {
  return ImplicitRoot([&](const SDVariable& x) { return x * x - p; }, Sqrt(p), p > 0,
                      LinearMethod::kDense, OnFailure::kThrow);
}

// The local minimum of x^3 - 3 p x, which lies at that root.
SDVariable MinimumOfCubic(const SDVariable& p) {
  const auto cubic = [&](const SDVariable& x) { return x * (x * x - 3 * p); };
  const SDVariable root = SquareRoot(p);
  return StationaryValue(cubic, cubic(root), root, p > 0);
}

void AddImplicitDerivativeCases(CaseTable& table) {
  table.AddForward(
      "solver_result", "a vector", {"[1, 2]"},
      [](In x) { return Apply(FindOp("solver_result"), {x[0]}); }, {"[1, 2]"}, kWideFloats);
  table.Add(
      "implicit_root", "square roots", {"[[4], [9]]"}, [](In x) { return SquareRoot(x[0]); },
      {"[[2], [3]]"}, kWideFloats);
  table.Add(
      "stationary_value", "minima of cubics", {"[[4], [9]]"},
      [](In x) { return MinimumOfCubic(x[0]); }, {"[[-16], [-54]]"}, kWideFloats);
}

const CaseFamily kCases(AddImplicitDerivativeCases);

}  // namespace
}  // namespace cotangent
