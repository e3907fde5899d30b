// Comparing the executors on gradients that are zero but for rounding.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "cotangent/cotangent.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;
using enum TestCase::Stage;

TEST(CancellationTest, AGradientThatIsAllRoundingErrorPasses) {
  for (const DataType dtype :
       {DataType::kFloat64, DataType::kFloat32, DataType::kFloat16, DataType::kBFloat16}) {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      Graph graph;
      const SDVariable x = graph.Variable("x", NDArray::RandomNormal({3, 5}, seed, {0, 1}, dtype));
      for (const SDVariable& loss : {Sum(Softmax(x)), SquaredNorm(Normalize(x))}) {
        EXPECT_THAT(TestCase(graph).CheckGradientsOf(loss).UpToOrder(2), Validates()) << dtype;
      }
    }
  }
}

// It stands for a tuned kernel that is wrong. A validation runs the tuned executor second.
int runs = 0;
const CustomOp kOffInSecondRun({.name = "off_in_second_run",
                                .attributes = {{"by", 0.0}},
                                .kernel = [](const KernelCall& call) {
                                  call.outputs[0].Assign(
                                      call.inputs[0] + (++runs == 2 ? call.Get<double>("by") : 0));
                                }});

const CustomOp kWrongWhenTuned(
    {.name = "wrong_when_tuned",
     .attributes = {{"by", 0.0}},
     .decompose = [](const OpNode& node) { return Values{Identity(node.inputs[0])}; },
     .gradient = [](const OpNode& node,
                    const Values& g) { return kOffInSecondRun.Apply(g, node.attributes); }});

// Of scale * Sum(Softmax(x)), whose terms are a fraction of `scale`.
ValidationReport WithTunedGradientOff(double by, double scale) {
  Graph graph;
  const SDVariable x =
      graph.Variable("x", NDArray::RandomNormal({3, 5}, 1, {0, 1}, DataType::kFloat64));
  TestCase test(graph);
  test.CheckGradientsOf(scale * Sum(Softmax(kWrongWhenTuned.Apply({x}, {{"by", by}})[0])));
  runs = 0;
  return OpValidation::Validate(test.Skip(kRoundTrip).Skip(kFiniteDifferences).Skip(kForwardMode));
}

TEST(CancellationTest, TheFloorFollowsTheTermsAndHidesNoLargerError) {
  constexpr Finding::Kind kDiffer = Finding::Kind::kExecutorsDiffer;
  EXPECT_THAT(WithTunedGradientOff(/*by=*/1e-17, /*scale=*/1), Validates());
  EXPECT_THAT(WithTunedGradientOff(/*by=*/1e-17, /*scale=*/1e-5), HasFinding(kDiffer));
  EXPECT_THAT(WithTunedGradientOff(/*by=*/1e-12, /*scale=*/1), HasFinding(kDiffer));
  EXPECT_THAT(WithTunedGradientOff(/*by=*/1e-12, /*scale=*/1e5), Validates());
}

}  // namespace
}  // namespace cotangent
