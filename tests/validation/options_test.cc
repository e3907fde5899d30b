// The options of a test, the test of one op, coverage, and the reports.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using enum Finding::Kind;

class OptionsTest : public testing::Test {
 protected:
  static int64_t Checked(const TestCase& test) {
    return OpValidation::Validate(test).gradients_checked;
  }

  Graph graph;
  SDVariable a = graph.Variable("a", NDArray::Linspace(1, 2, 40).Reshape({4, 10}));
  SDVariable b = graph.Variable("b", Array("2"));
  SDVariable y = Sin(a * b).Rename("y");
};

TEST_F(OptionsTest, VariablesAndElementsCanBeLeftOut) {
  const TestCase all = TestCase(graph).CheckGradientsOf(y);
  EXPECT_EQ(Checked(all), 25);
  EXPECT_EQ(Checked(TestCase(all).Except({a})), 1);
  EXPECT_EQ(Checked(TestCase(all).Mask(a, Array("[[0], [1], [0], [0]]", DataType::kBool))), 11);
  EXPECT_EQ(Checked(TestCase(all).MaxElementsPerVariable(7, TestCase::Sampling::kEvenlySpaced)), 8);
  EXPECT_REFUSED(Checked(TestCase(all).Mask(a, Array("[0, 1]", DataType::kBool))), kShapeMismatch,
                 "the mask for a");
}

TEST_F(OptionsTest, TheStepAndTheToleranceCanBeSet) {
  // Its gradient leaves out a thousandth of the slope.
  TestCase test = TestCase(graph)
                      .CheckGradientsOf(b + Floor(b * 0x1p40) * 0x1p-50)
                      .Skip(TestCase::Stage::kTunedExecutor);
  EXPECT_THAT(test.FiniteDifferences({.step = 1e-2}), HasFinding(kWrongGradient));
  EXPECT_THAT(test.FiniteDifferences({.step = 1e-2, .tolerance = {.relative = 1e-2}}), Validates());
  EXPECT_REFUSED(test.FiniteDifferences({.step = 0}), kInvalidArgument, "a step");
}

TEST_F(OptionsTest, AFunctionCanJudgeAResult) {
  const auto at_most = [](double bound) {
    return [bound](const NDArray& value) {
      return Max(value).Item() <= bound ? std::nullopt : std::optional<std::string>("too large");
    };
  };
  EXPECT_THAT(TestCase(graph).Expect(y, at_most(1)), Validates());
  const ValidationReport report = OpValidation::Validate(TestCase(graph).Expect(y, at_most(0)));
  EXPECT_THAT(report, HasFinding(kWrongValue, "y"));
  EXPECT_THAT(Text(report), HasSubstr("too large"));
}

TEST_F(OptionsTest, AGraphCanBeCheckedInTraining) {
  const SDVariable dropped = Dropout(a, 0.5);
  EXPECT_THAT(TestCase(graph).Expect(dropped, a.value()), Validates());
  EXPECT_THAT(TestCase(graph).Expect(dropped, a.value()).InTraining(), HasFinding(kWrongValue));
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(dropped).InTraining(), Validates());
}

TEST_F(OptionsTest, AReshapeIsCheckedThroughAStandardDeviation) {
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(StandardDeviation(Transpose(Reshape(a, {5, 8})))),
              Validates());
}

TEST(OrdinaryModelTest, ABiasBeforeANormRaisesNoFalseAlarm) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Graph graph;
    const auto random = [&](const char* name, Shape shape) {
      return graph.Variable(
          name, NDArray::RandomUniform(std::move(shape), 100 * seed + graph.Variables().size(),
                                       {-0.3, 0.9}));
    };
    const SDVariable maps =
        Conv2d(random("x", {3, 4, 8, 8}), random("filters", {4, 4, 3, 3}), random("bias", {4}));
    const SDVariable normed =
        BatchNormTraining(maps, random("scale", {4}), random("shift", {4})).output;
    EXPECT_THAT(TestCase(graph).CheckGradientsOf(Tanh(normed)).Seed(seed).ByProjection(),
                Validates());
  }
}

TEST(OneOpTest, ChecksTheNumberTypesShapesAndValuesOfItsOutputs) {
  const auto sum = [](std::vector<NDArray> outputs) {
    return OpValidation::Validate(
        "sum",
        {{Array("[[1, 2]]")}, std::move(outputs), {{"axes", Dims{1}}, {"keep_dims", false}}});
  };
  EXPECT_THAT(sum({Array("[3]")}), Validates());
  EXPECT_EQ(sum({Array("[3]")}).gradients_checked, 2);
  for (const char* wrong : {"[4]", "3"}) EXPECT_THAT(sum({Array(wrong)}), HasFinding(kWrongValue));
  EXPECT_THAT(sum({Array("[3]", DataType::kFloat64)}), HasFinding(kWrongValue));
  EXPECT_THAT(sum({}), HasFinding(kWrongValue));
}

TEST_F(OptionsTest, CoverageCountsOnlyWhatWasReallyChecked) {
  const NDArray value = Session(graph).Eval({}, y);
  OpCoverage coverage;
  coverage.Add(OpValidation::Validate(TestCase(graph).Expect(y, value)));
  coverage.Add(OpValidation::Validate(TestCase(graph).Expect(y, -value).CheckGradientsOf(y)));
  coverage.Add(OpValidation::Validate(
      TestCase(graph).CheckGradientsOf(y).Skip(TestCase::Stage::kFiniteDifferences)));
  coverage.Add(OpValidation::Validate(TestCase(graph).CheckGradientsOf(b * StopGradient(y))));
  EXPECT_EQ(coverage.Of("sin").values, 1);
  EXPECT_EQ(coverage.Of("sin").gradients, 0);
  EXPECT_THAT(coverage.Uncovered(), Contains("sin"));
  coverage.Add(OpValidation::Validate(TestCase(graph).CheckGradientsOf(y)));
  EXPECT_THAT(coverage.Uncovered(), Not(Contains("sin")));
}

TEST_F(OptionsTest, JUnitXmlKeepsNamesAsText) {
  const ValidationReport report =
      OpValidation::Validate(TestCase(graph).Expect(b.Rename("<b&\x01\xff é>"), Array("0")));
  const std::string xml = ToJUnitXml(report, "\"quoted\"");
  EXPECT_THAT(xml, HasSubstr(R"(tests="1" failures="1")"));
  EXPECT_THAT(xml, HasSubstr("name=\"&#34;quoted&#34;\""));
  EXPECT_THAT(xml,
              testing::AllOf(Not(HasSubstr("<b")), Not(HasSubstr("\x01")), Not(HasSubstr("\xff"))));
}

TEST(MatchersTest, ExplainWhyTheyDoNotMatch) {
  testing::StringMatchResultListener listener;
  EXPECT_FALSE(testing::ExplainMatchResult(IsCloseTo(Array("[1, 2]")), Array("[1, 3]"), &listener));
  EXPECT_THAT(listener.str(), HasSubstr("at [1] the value is 3, expected 2"));
}

TEST(LayoutsTest, EachRankHasManyDistinctLayoutsOfTheSameValues) {
  // As many as ND4J's generator has for ranks 2 to 6, or more.
  constexpr std::array<size_t, 7> kLeast = {1, 4, 19, 13, 14, 15, 11};
  for (int rank = 0; rank <= 6; ++rank) {
    const NDArray values = NDArray::RandomNormal(VaryingShapes(rank).back(), 1);
    const std::vector<LaidOutArray> layouts = AllLayouts(values);
    std::set<Strides> strides;
    for (const auto& [array, description] : layouts) {
      EXPECT_TRUE(Identical(array, values)) << description;
      strides.insert(array.strides());
    }
    EXPECT_GE(layouts.size(), kLeast[rank]);
    EXPECT_GT(strides.size(), 2 * rank);
  }
  EXPECT_EQ(VaryingShapes(3).size(), 9);
  EXPECT_EQ(ShapesThatBroadcastTo({2, 3}),
            (std::vector<Shape>{{}, {1}, {1, 1}, {1, 3}, {2, 1}, {2, 3}, {3}}));
}

}  // namespace

}  // namespace cotangent
