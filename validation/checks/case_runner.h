// The checks that one row of the case table drives. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_CASE_RUNNER_H_
#define COTANGENT_VALIDATION_CHECKS_CASE_RUNNER_H_

#include <set>
#include <string>
#include <vector>

#include "cotangent/core/device.h"
#include "cotangent/validation/coverage.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {

// Validates the row in each of its types, with fixed and symbolic sizes and in several layouts, and
// checks that it vectorises. Returns what went wrong.
std::vector<std::string> RunCase(const OpCase& row, Device device, OpCoverage& coverage);

// The ops in the row's graph and in that of its gradients, inside regions too. A row that is
// refused has none.
std::set<std::string> OpsUsedBy(const OpCase& row);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_CASE_RUNNER_H_
