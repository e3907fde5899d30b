// A check of nothing does not pass. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_EVIDENCE_H_
#define COTANGENT_VALIDATION_CHECKS_EVIDENCE_H_

#include "cotangent/validation/checks/derivative_checker.h"

namespace cotangent {

// Adds a fault to the report of a first-order check without one, if that check could not have
// failed: because no element could move, because only zeros reached the gradient rules, or because
// rounding hid every slope. `graph` is the float64 copy that was checked.
void RequireEvidence(Graph& graph, const TestRequest& request, const Derivative& derivative,
                     Evidence evidence, ValidationReport& report);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_EVIDENCE_H_
