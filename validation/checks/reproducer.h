// A failed validation as a C++ program. Internal; source.cc writes it.

#ifndef COTANGENT_VALIDATION_CHECKS_REPRODUCER_H_
#define COTANGENT_VALIDATION_CHECKS_REPRODUCER_H_

#include <string>

#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {

// It repeats the validation, and exits with 1 if that fails. Empty if the arrays are too large to
// print.
std::string SourceOfTest(const Graph& graph, const TestRequest& request);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_REPRODUCER_H_
