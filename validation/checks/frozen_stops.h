// Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_FROZEN_STOPS_H_
#define COTANGENT_VALIDATION_CHECKS_FROZEN_STOPS_H_

#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {

// Finite differences would see through `StopGradient`. In the graph that this returns, what it
// stops keeps the values that it has now, however the inputs move; in loops, branches and calls
// too. They would also find no slope in an op whose gradient passes straight through, so such an op
// gives the value that it has now, plus the change in its surrogate.
Graph WithStopsFrozen(Graph graph, const TestRequest& request);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_FROZEN_STOPS_H_
