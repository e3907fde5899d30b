// The machinery behind the case table must itself be able to fail.

#include "cotangent/validation/op_case.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/validation/checks/case_runner.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;

void ExpectEachRowFails(const CaseTable& table) {
  for (const OpCase& row : table.rows()) {
    OpCoverage coverage;
    const std::vector<std::string> failures = RunCase(row, Device::kCpu, coverage);
    EXPECT_FALSE(failures.empty()) << row.name;
    EXPECT_THAT(failures, Each(HasSubstr(row.name)));
  }
}

TEST(OpCaseTest, AWrongRowFails) {
  const auto negate = [](In x) { return -x[0]; };
  CaseTable table;
  table.Add("neg", "wrong value", {"[1, 2]"}, negate, {"[-1, 2]"});
  table.Add("neg", "there are 1 outputs", {"1"}, negate, {"-1", "-1"});
  table.Add("neg", "needs numbers", {"1"}, negate, {"1"}, kBools);
  table.Add("tanh", "has no tanh node", {"1"}, negate, {"-1"});
  table.Refuse("neg", "it ran", {"1"}, negate, ErrorCode::kTypeMismatch, "");
  table.Refuse("neg", "another code", {Bools("1")}, negate, ErrorCode::kOutOfRange, "");
  table.Refuse("neg", "or message", {Bools("1")}, negate, ErrorCode::kTypeMismatch, "floats");
  ExpectEachRowFails(table);
}

const OpDescriptor& kMixesExamples = RegisterOp({
    .name = "mixes_examples",
    .decompose = [](const NodeView&, const Variables& x) { return Variables{-x[0]}; },
    .batch = [](const BatchedNode& op) { return Variables{-Reverse(op.Current(0), 0)}; },
});

TEST(OpCaseTest, AWrongVectorisationRuleFails) {
  CaseTable table;
  table.Add("mixes_examples", "vectorised", {"1"},
            [](In x) { return Apply(kMixesExamples, {x[0]}); }, {"-1"});
  ExpectEachRowFails(table);
}

TEST(OpCaseTest, CoverageComesFromTheGraphAndItsGradients) {
  CaseTable table;
  table.Add("tanh", "mislabelled", {"[0]"}, [](In x) { return Softmax(x[0]); }, {"[1]"});
  const std::set<std::string> ops = OpsUsedBy(table.rows()[0]);
  EXPECT_TRUE(ops.contains("softmax") && ops.contains("softmax_grad"));
  EXPECT_FALSE(ops.contains("tanh"));
}

const OpDescriptor& kWithoutARow = RegisterOp({
    .name = "without_a_row",
    .decompose = [](const NodeView&, const Variables& x) { return x; },
});

TEST(OpCaseTest, AnOpWithoutARowFailsTheSuite) {
  const OpSuiteResult result = RunOpSuite({kWithoutARow.name});
  EXPECT_FALSE(result.ok());
  EXPECT_THAT(result.uncovered, Contains("without_a_row"));
}

TEST(ParseArrayTest, ReadsShapesFromTheNesting) {
  EXPECT_TRUE(Identical(ParseArray("-2.5"), NDArray::Scalar(-2.5)));
  EXPECT_TRUE(Identical(ParseArray("[[1], [2e3]]"), NDArray::From<double>({2, 1}, {1, 2000})));
  EXPECT_EQ(ParseArray("[[], []]").shape(), (Shape{2, 0}));
  for (const char* text : {"[[1], [2, 3]]", "[1, x]", "1]", "[1, [2]]", "[1", ""}) {
    EXPECT_THROW(ParseArray(text), Error) << text;
  }
}

}  // namespace
}  // namespace cotangent
