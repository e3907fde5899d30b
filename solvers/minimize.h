// Local minima of smooth functions. The callback runs once, while the graph is built, and may use
// any variable from around it. The minimiser and the minimum have implicit derivatives by those
// variables, in both modes and of any order.

#ifndef COTANGENT_SOLVERS_MINIMIZE_H_
#define COTANGENT_SOLVERS_MINIMIZE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"
#include "cotangent/solvers/options.h"

namespace cotangent {

struct MinimizeOptions {
  // The search ends once no element of the gradient is larger than this, or rounding allows no more
  // progress. By default it is 1e-8 for float64, and 1e-5 for float32.
  std::optional<double> gradient_tolerance;
  int64_t max_iterations = 15000;
  // How many of the latest steps shape the estimate of the inverse Hessian.
  int64_t history = 10;
  LinearSolver linear_solver = LinearSolver::kAuto;
  OnFailure on_failure = OnFailure::kThrow;
};

template <typename Unknowns>
struct MinimizeResult {
  Unknowns x;              // Like the guess.
  SDVariable value;        // The objective at x.
  SDVariable converged;    // A bool scalar.
  SDVariable iterations;   // An int64 scalar.
  SDVariable evaluations;  // Likewise: of the objective together with its gradient.
};

// Minimises a scalar `objective` by L-BFGS, with a line search for the strong Wolfe conditions.
MinimizeResult<SDVariable> Minimize(const std::function<SDVariable(const SDVariable& x)>& objective,
                                    const Input& guess, const MinimizeOptions& options = {});

// The same over several variables of one float type.
MinimizeResult<std::vector<SDVariable>> Minimize(
    const std::function<SDVariable(const std::vector<SDVariable>& x)>& objective,
    const std::vector<SDVariable>& guess, const MinimizeOptions& options = {},
    std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_MINIMIZE_H_
