// Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_FORWARD_CHECKER_H_
#define COTANGENT_VALIDATION_CHECKS_FORWARD_CHECKER_H_

#include <vector>

#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {

// With random weights w and tangents v, w . (J v) from forward mode must equal (J^T w) . v from
// reverse mode. `graph` is in float64, and `inputs` are the arrays of the request's.
void CheckForwardMode(Graph& graph, const TestRequest& request, const std::vector<NDArray>& inputs,
                      const Derivative& derivative, int order, ValidationReport& report);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_FORWARD_CHECKER_H_
