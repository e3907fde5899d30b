#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>

#include "cotangent/core/error.h"
#include "cotangent/validation/op_case.h"
#include "cotangent/validation/op_suite.h"

namespace cotangent {
namespace {

using ::testing::IsEmpty;

// The rows run once, side by side. To run those of one op alone, use `cotangent validate --op`.
const OpSuiteResult& WholeSuite() {
  static const OpSuiteResult kResult = RunOpSuite();
  return kResult;
}

class CaseTableTest : public testing::TestWithParam<size_t> {};

TEST_P(CaseTableTest, Passes) {
  const OpSuiteResult::Case& outcome = WholeSuite().cases.at(GetParam());
  EXPECT_EQ(outcome.name, AllOpCases()[GetParam()].name);
  EXPECT_TRUE(outcome.message.empty()) << outcome.message;
}

std::string NameOfRow(const testing::TestParamInfo<size_t>& info) {
  const OpCase& row = AllOpCases()[info.param];
  std::string name = row.op + '_' + row.name;
  std::ranges::replace_if(name, [](char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Rows, CaseTableTest, testing::Range<size_t>(0, AllOpCases().size()),
                         NameOfRow);

TEST(CoverageTest, EveryOpHasItsValuesAndItsGradientChecked) {
  EXPECT_THAT(WholeSuite().uncovered, IsEmpty());
}

TEST(OpSuiteTest, RunsTheRowsOfNamedOps) {
  const OpSuiteResult result = RunOpSuite({"neg", "fold"});
  EXPECT_TRUE(result.ok()) << result;
  EXPECT_EQ(std::ssize(result.cases), std::ranges::count(AllOpCases(), "neg", &OpCase::op) +
                                          std::ranges::count(AllOpCases(), "fold", &OpCase::op));
}

TEST(OpSuiteTest, AnOpWithoutRowsGetsThoseThatContainIt) {
  const OpSuiteResult result = RunOpSuite({"log_softmax_grad"});
  EXPECT_TRUE(result.ok()) << result;
  EXPECT_GT(std::ssize(result.cases), 0);
}

TEST(OpSuiteTest, RefusesAnUnknownOp) { EXPECT_THROW(RunOpSuite({"sofmax"}), Error); }

}  // namespace
}  // namespace cotangent
