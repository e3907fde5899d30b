// Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_GRADIENT_CHECKER_H_
#define COTANGENT_VALIDATION_CHECKS_GRADIENT_CHECKER_H_

#include <cstdint>

#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/report.h"

namespace cotangent {

// Compares the requested gradients with finite differences and with forward mode, on a float64 copy
// of the graph. It stops at the first order that has a fault, since the next would only repeat it.
void CheckGradients(const Graph& graph, TestRequest request, ValidationReport& report);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_GRADIENT_CHECKER_H_
