// Results as JUnit XML, which CI servers display.

#ifndef COTANGENT_VALIDATION_JUNIT_H_
#define COTANGENT_VALIDATION_JUNIT_H_

#include <string>
#include <string_view>

#include "cotangent/validation/op_suite.h"
#include "cotangent/validation/report.h"

namespace cotangent {

// A test case for each of the suite's, and a failed one for each op that is uncovered.
std::string ToJUnitXml(const OpSuiteResult& result);

// One test case of that name. A failure's text has the report and its reproducer.
std::string ToJUnitXml(const ValidationReport& report, std::string_view name);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_JUNIT_H_
