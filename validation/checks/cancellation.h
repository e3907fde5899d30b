// How far rounding can move a result or a gradient. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_CANCELLATION_H_
#define COTANGENT_VALIDATION_CHECKS_CANCELLATION_H_

#include <vector>

#include "cotangent/graph/graph.h"
#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {

// For each requested gradient, order by order: how far it moves when every cotangent on the way to
// it changes by a random factor, for each unit of that factor. Rounding is such a change. Unlike
// the gradient's own size, this does not vanish where terms cancel, and it scales as they do.
std::vector<double> SizesOfTerms(const Graph& graph, const TestRequest& request);

// For each of `watched`, whose values are `exact`: how far it moves when the result of every
// function, sum and product in the graph is off by a rounding. Two executors differ in that way,
// and an ill-conditioned graph magnifies it.
std::vector<double> EffectsOfRounding(const Graph& graph, const std::vector<SDVariable>& watched,
                                      const std::vector<NDArray>& exact,
                                      const TestRequest& request);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_CANCELLATION_H_
