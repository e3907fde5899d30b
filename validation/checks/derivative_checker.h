// Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_DERIVATIVE_CHECKER_H_
#define COTANGENT_VALIDATION_CHECKS_DERIVATIVE_CHECKER_H_

#include <cstdint>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/checks/test_plan.h"
#include "cotangent/validation/report.h"

namespace cotangent {

// What the checks that found no fault amount to.
enum class Evidence : uint8_t {
  kSome,         // A slope other than zero has been confirmed, or a kink examined.
  kOnlyZeros,    // Every element of the gradients is zero, or none could move.
  kUnconfirmed,  // Some are not, but finite differences resolve none of those.
};

// Holds one order of derivative to finite differences. `inputs` are the arrays that `session`
// reads: it moves them in place, and puts them back.
Evidence CheckByDifferences(const Session& session, const TestRequest& request,
                            const std::vector<NDArray>& inputs, const Derivative& derivative,
                            int order, ValidationReport& report);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_DERIVATIVE_CHECKER_H_
