// The iteration behind `Minimize`, on one vector of unknowns. Internal.

#ifndef COTANGENT_SOLVERS_LBFGS_H_
#define COTANGENT_SOLVERS_LBFGS_H_

#include <cstdint>

#include "cotangent/solvers/line_search.h"

namespace cotangent {

struct LbfgsLimits {
  double gradient_tolerance;
  int64_t max_iterations;
  int64_t history;
};

// All are scalars but x.
struct LbfgsResult {
  SDVariable x, value, status, iterations, evaluations;
};

LbfgsResult SearchByLbfgs(const Evaluator& evaluate, const SDVariable& guess,
                          const LbfgsLimits& limits);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_LBFGS_H_
