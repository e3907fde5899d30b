// case_table_test.cc runs the table of op cases as a user would. Its arrays are small, so which of
// them reach the kernels depends on the cost model. Here all of them do, and then all that can are
// unrolled.

#include <gtest/gtest.h>

#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/validation/op_suite.h"

namespace cotangent {
namespace {

TEST(CaseTableFormsTest, PassesOnTheKernels) {
  const ScopedUnrolling unrolling(PlanOptions::Unrolling::kNever);
  const OpSuiteResult result = RunOpSuite();
  EXPECT_TRUE(result.ok()) << result;
}

TEST(CaseTableFormsTest, PassesAsScalarCode) {
  const ScopedUnrolling unrolling(PlanOptions::Unrolling::kAlways);
  const OpSuiteResult result = RunOpSuite();
  EXPECT_TRUE(result.ok()) << result;
}

}  // namespace
}  // namespace cotangent
