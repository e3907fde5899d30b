// Initial value problems. The callback runs once, while the graph is built, and may use any
// variable from around it.

#ifndef COTANGENT_SOLVERS_ODE_H_
#define COTANGENT_SOLVERS_ODE_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "cotangent/graph/variable.h"
#include "cotangent/solvers/options.h"

namespace cotangent {

struct OdeOptions {
  // A step is accepted if the root mean square of error[i] / (absolute + relative |y[i]|) is below
  // 1. By default these are 1e-8 and 1e-10 for float64, and 1e-5 and 1e-7 for float32.
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  // Lengths of time, which are positive in either direction. By default the first step is estimated
  // from the slopes at the start, and steps have no bound.
  std::optional<double> first_step;
  std::optional<double> max_step;
  // Accepted and rejected steps together. Each of the times ends a step.
  int64_t max_steps = 100000;
  // Holds a directional derivative of the solution to the tolerances too, which costs a
  // forward-mode pass. Without it, derivatives can be far off where the solution hardly moves, as
  // at an equilibrium.
  bool control_derivatives = true;
  OnFailure on_failure = OnFailure::kThrow;
};

struct OdeResult {
  SDVariable y;               // [times, ...]. It is NaN at the times that were not reached.
  SDVariable converged;       // A bool scalar: whether the last time was reached.
  SDVariable steps;           // An int64 scalar: the accepted steps.
  SDVariable rejected_steps;  // Likewise.
};

// The solution of dy/dt = slope(t, y) with y(times[0]) = initial, at each of `times`, which is a
// vector of the state's type that rises or falls. It uses the Dormand-Prince 5(4) pair, and
// differentiates by `initial`, `times` and what `slope` captures.
OdeResult SolveOde(const std::function<SDVariable(const SDVariable& t, const SDVariable& y)>& slope,
                   const Input& initial, const SDVariable& times, const OdeOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_ODE_H_
