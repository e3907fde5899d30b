// Only the public header is included here, as in a user's program.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;
using testing::AllOf;
using testing::HasSubstr;

void Raise(const KernelCall& call) {
  const double* x = call.inputs[0].data<double>();
  double* y = call.outputs[0].data<double>();
  for (int64_t i = 0; i < call.outputs[0].size(); ++i)
    y[i] = std::pow(x[i], call.Get<double>("power"));
}

const Attributes kThird = {{"power", 3.0}};

const CustomOp kRaise({
    .name = "raise",
    .attributes = kThird,
    .kernel = Raise,
    .gradient =
        [](const OpNode& node, const Values& g) {
          const double power = node.Get<double>("power");
          return Values{g[0] * power * kRaise.Apply(node.inputs, {{"power", power - 1}})[0]};
        },
    .examples = {{{Array("[1, 2]")}, {Array("[1, 8]")}}},
});

// The sums and the differences of the rows' two elements.
const CustomOp kButterfly({
    .name = "butterfly",
    .types =
        [](const OpNode& node) {
          const SDVariable& x = node.inputs[0];
          if (x.rank() == 0 || (x.dim(-1).is_constant() && x.dim(-1) != 2))
            throw Error(ErrorCode::kShapeMismatch, "it needs pairs.");
          return std::vector(2,
                             TensorType{x.dtype(), Dims(x.shape().begin(), x.shape().end() - 1)});
        },
    .kernel =
        [](const KernelCall& call) {
          call.outputs[0].Assign(call.inputs[0].At(0, -1) + call.inputs[0].At(1, -1));
          call.outputs[1].Assign(call.inputs[0].At(0, -1) - call.inputs[0].At(1, -1));
        },
    .gradient = [](const OpNode&,
                   const Values& g) { return Values{Stack({g[0] + g[1], g[0] - g[1]}, -1)}; },
    .takes_batches = true,
});

const CustomOp kBlend({
    .name = "blend",
    .inputs = 2,
    .decompose = [](const OpNode& node) { return Values{node.inputs[0] * Square(node.inputs[1])}; },
});

const CustomOp kOpaque({.name = "opaque", .attributes = kThird, .kernel = Raise});

// The gradient of x^4 / 4, through an op that has none.
const CustomOp kOnce({
    .name = "once",
    .decompose = [](const OpNode& node) { return Values{Pow(node.inputs[0], 4) / 4}; },
    .gradient = [](const OpNode& node,
                   const Values& g) { return Values{g[0] * kOpaque(node.inputs[0])}; },
    .examples = {{{Array("[2]")}, {Array("[4]")}}},
});

using CustomOpTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(CustomOpTest);

TEST_P(CustomOpTest, AKernelRunsOnEveryFloatTypeWithItsAttributes) {
  for (const DataType dtype :
       {DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32, DataType::kFloat64}) {
    const SDVariable x = Fed("[[1, 2], [3, 4]]", dtype);
    EXPECT_TRUE(Gives(kRaise(Transpose(x)), "[[1, 27], [8, 64]]"));
    EXPECT_TRUE(Gives(kRaise.Apply({x}, {{"power", 2}})[0], "[[1, 4], [9, 16]]"));
    EXPECT_EQ(kRaise(x).dtype(), dtype);
  }
  EXPECT_TRUE(IsClose(Eager(kRaise, Array("[2]")), "[8]"));
}

TEST_P(CustomOpTest, OneRuleGivesBothModesEveryOrderAndAJacobian) {
  const SDVariable x = Fed("[1, 2]");
  const SDVariable y = kRaise(x);
  EXPECT_TRUE(Gives(Jvp({y}, {x}, {Fed("[1, 10]")})[0], "[3, 120]"));
  EXPECT_TRUE(Gives(Hessian(y, x), "[[6, 0], [0, 12]]"));
  EXPECT_TRUE(Gives(Jacobian(kButterfly.Apply({x})[1], x), "[1, -1]"));
  EXPECT_TRUE(Gives(Vectorize({Fed("[[1, 2], [3, 5]]")},
                              [](const Values& row) { return kButterfly.Apply(row); })[1],
                    "[-1, -2]"));
  EXPECT_THAT(TestCase(graph).Feed(feeds()).CheckGradientsOf(kBlend(y, x)).UpToOrder(2),
              Validates());
}

TEST_P(CustomOpTest, OneErrorListsEveryNodeWithoutAGradient) {
  const SDVariable x = Fed("[1, 2]");
  const SDVariable looped = Scan({x}, {},
                                 [](const Values& s, const Values&) {
                                   return ScanResult{{kOpaque(s[0]).Rename("inside")}};
                                 },
                                 {.length = 2})
                                .state[0];
  const SDVariable loss =
      kOpaque(x).Rename("first") + looped + StopGradient(kOpaque(x).Rename("stopped"));
  const size_t count = graph.Variables().size();
  const auto lists_them = testing::ThrowsMessage<Error>(
      AllOf(HasSubstr("custom_test.cc"), HasSubstr("\"first\""), HasSubstr("\"inside\""),
            testing::Not(HasSubstr("stopped"))));
  EXPECT_THAT([&] { Gradient(loss, x); }, lists_them);
  EXPECT_THAT([&] { Jvp({loss}, {x}, {x}); }, lists_them);
  EXPECT_EQ(graph.Variables().size(), count);
  EXPECT_TRUE(Gives(Gradient(x * StopGradient(kOpaque(x)), x), "[1, 8]"));
}

TEST_P(CustomOpTest, RefusesInputsAndAttributesThatDoNotFit) {
  EXPECT_REFUSED(kButterfly(Fed("1")), kShapeMismatch, "butterfly \"butterfly\": it needs pairs");
  EXPECT_REFUSED(kBlend(Fed("1")), kInvalidArgument, "takes 2 inputs");
  EXPECT_REFUSED(kRaise.Apply({Fed("1")}, {{"powr", 2.0}}), kInvalidArgument,
                 "no attribute \"powr\"");
}

TEST(CustomOpSuiteTest, ExamplesAreItsRowsAndWithoutThemItIsUncovered) {
  const OpSuiteResult with = RunOpSuite({"raise", "once"});
  EXPECT_TRUE(with.ok()) << with;
  EXPECT_EQ(with.cases.size(), 2);
  EXPECT_THAT(RunOpSuite({"blend"}).uncovered, testing::ElementsAre("blend"));
}

TEST(CustomOpSuiteTest, RefusesASpecThatIsIncompleteOrANameThatIsTaken) {
  EXPECT_REFUSED(CustomOp({.name = "neither"}), kInvalidArgument,
                 "either a kernel or a decomposition");
  EXPECT_REFUSED(CustomOp({.name = "tanh", .kernel = Raise}), kAlreadyExists, "tanh");
}

TEST_P(CustomOpTest, TheListLooksIntoDecompositionsAndSparesUnrelatedState) {
  static const CustomOp kWrapper({.name = "wrapper", .decompose = [](const OpNode& node) {
                                    return Values{kOpaque(node.inputs[0])};
                                  }});
  const SDVariable x = Fed("2");
  EXPECT_THAT(
      [&] { Gradient(kWrapper(x).Rename("outer") + kOpaque(x).Rename("beside"), x); },
      testing::ThrowsMessage<Error>(AllOf(HasSubstr("\"outer\""), HasSubstr("\"beside\""))));
  const auto step = [](const Values& s, const Values&) {
    return ScanResult{{s[0] * s[1], kOpaque(s[1])}};
  };
  EXPECT_TRUE(Gives(Gradient(Scan({x, Fed("2")}, {}, step, {.length = 2}).state[0], x), "16"));
}

TEST(CustomOpSuiteTest, AnUntrueClaimToTakeBatchesFails) {
  const CustomOp centre(
      {.name = "centre",
       .decompose =
           [](const OpNode& node) { return Values{node.inputs[0] - Mean(node.inputs[0])}; },
       .takes_batches = true});
  EXPECT_THAT(OpValidation::Validate("centre", {{Array("[1, 3]")}, {Array("[-1, 1]")}}),
              HasFinding(Finding::Kind::kWrongValue));
}

}  // namespace

}  // namespace cotangent
