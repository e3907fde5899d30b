// How large the terms of a gradient are, which sets its rounding error. Internal.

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

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_CANCELLATION_H_
