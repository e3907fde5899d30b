// One step of the Runge-Kutta pair of Dormand and Prince (1980), of orders 5 and 4. Internal.

#ifndef COTANGENT_SOLVERS_DORMAND_PRINCE_H_
#define COTANGENT_SOLVERS_DORMAND_PRINCE_H_

#include <functional>

#include "cotangent/graph/ir.h"

namespace cotangent {

// The slopes of a system, for a state of one or more arrays.
using SlopeFunction = std::function<Variables(const SDVariable& t, const Variables& state)>;

struct RungeKuttaStep {
  Variables state;  // At t + h, of order 5.
  Variables slope;  // There, and so the first of the next step.
  Variables error;  // The difference from the solution of order 4.
};

// `first_slope` is that at t.
RungeKuttaStep DormandPrinceStep(const SlopeFunction& slope, const SDVariable& t,
                                 const SDVariable& h, const Variables& state,
                                 const Variables& first_slope);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_DORMAND_PRINCE_H_
