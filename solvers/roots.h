// Solutions of nonlinear equations. The callback runs once, while the graph is built, and may use
// any variable from around it. The solution has implicit derivatives by those variables, in both
// modes and of any order, which depend neither on the guess nor on the iterations.

#ifndef COTANGENT_SOLVERS_ROOTS_H_
#define COTANGENT_SOLVERS_ROOTS_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "cotangent/graph/variable.h"
#include "cotangent/solvers/options.h"

namespace cotangent {

struct RootResult {
  SDVariable x;           // Like the guess.
  SDVariable converged;   // A bool scalar; with `elementwise`, one for each element.
  SDVariable iterations;  // An int64 scalar.
};

// Below, epsilon is the distance from 1 to the next float of the guess's type.
struct FindRootOptions {
  // The search ends with a Newton step that changes no x[i] by more than absolute + relative
  // |x[i]|. By default these are sqrt(epsilon) and epsilon.
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  int64_t max_iterations = 200;
  // Says that element i of the function depends on x[i] alone. Each is then a scalar equation of
  // its own, and no matrix is formed.
  bool elementwise = false;
  OnFailure on_failure = OnFailure::kThrow;
};

// An x at which `function`, whose result is like x, is 0. It uses Newton's method within a trust
// region (Powell's dogleg), with a dense Jacobian.
RootResult FindRoot(const std::function<SDVariable(const SDVariable& x)>& function,
                    const Input& guess, const FindRootOptions& options = {});

struct FixedPointOptions {
  // The search ends once the estimated error is at most absolute + relative max |x|. By default
  // these are epsilon^(2/3) and epsilon.
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  int64_t max_iterations = 10000;
  // As for `FindRoot`.
  bool elementwise = false;
  LinearSolver linear_solver = LinearSolver::kAuto;
  OnFailure on_failure = OnFailure::kThrow;
};

// The limit of x = function(x), for a contraction.
RootResult FixedPoint(const std::function<SDVariable(const SDVariable& x)>& function,
                      const Input& guess, const FixedPointOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_ROOTS_H_
