// Activations at joints, at zero and at the infinities, where finite differences cannot judge.

#include "cotangent/ops/nn/activations.h"

#include <gtest/gtest.h>

#include <vector>

#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/nn/activations/derivatives.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

class ActivationTest : public EverywhereTest {
 protected:
  void ExpectToSecondOrder(const SDVariable& y, const SDVariable& x, const char* value,
                           const char* slope, const char* curvature) {
    SCOPED_TRACE(y.name());
    EXPECT_TRUE(Gives(y, value));
    EXPECT_TRUE(Gives(Gradient(y, x), slope));
    EXPECT_TRUE(Gives(Gradient(Gradient(y, x), x), curvature));
  }

  void ExpectLimits(const SDVariable& y, const SDVariable& x, const char* value,
                    const char* slope) {
    SCOPED_TRACE(y.name());
    EXPECT_TRUE(Gives(y, value));
    EXPECT_TRUE(Gives(Gradient(y, x), slope));
  }

  static std::vector<SDVariable> EveryActivation(const SDVariable& x) {
    return {LeakyRelu(x), PRelu(x, x), ThresholdedRelu(x), Elu(x),       Celu(x, 2),
            Selu(x),      HardTanh(x), Relu6(x),           HardSwish(x), HardSigmoid(x),
            Swish(x),     Mish(x),     LogSigmoid(x),      Softsign(x),  Gelu(x, GeluForm::kTanh)};
  }
};

COTANGENT_ON_EACH_DEVICE(ActivationTest);

TEST_P(ActivationTest, SmoothFunctionsHaveTheirCurvatureAtZero) {
  const SDVariable x = Fed("0");
  ExpectToSecondOrder(LogSigmoid(x), x, "-0.6931472", "0.5", "-0.25");
  ExpectToSecondOrder(Swish(x, 2), x, "0", "0.5", "1");
  ExpectToSecondOrder(Mish(x), x, "0", "0.6", "0.64");
  ExpectToSecondOrder(Gelu(x), x, "0", "0.5", "0.7978846");
  ExpectToSecondOrder(Gelu(x, GeluForm::kTanh), x, "0", "0.5", "0.7978846");
  ExpectToSecondOrder(HardSwish(x), x, "0", "0.5", "0.3333333");
  ExpectToSecondOrder(Softsign(x), x, "0", "1", "0");
}

TEST_P(ActivationTest, AKinkBelongsToItsLeftSide) {
  const SDVariable x = Fed("0");
  ExpectToSecondOrder(LeakyRelu(x, 0.25), x, "0", "0.25", "0");
  ExpectToSecondOrder(PRelu(x, Fed("3")), x, "0", "3", "0");
  ExpectToSecondOrder(ThresholdedRelu(x, 0), x, "0", "0", "0");
  ExpectToSecondOrder(Elu(x, 0.5), x, "0", "0.5", "0.5");
  ExpectToSecondOrder(Celu(x, 2), x, "0", "1", "0.5");
  ExpectToSecondOrder(Selu(x), x, "0", "1.7580993", "1.7580993");
  EXPECT_TRUE(Gives(LeakyReluDerivative(x, 0.25), "0.25"));
}

TEST_P(ActivationTest, ACornerBelongsToItsOuterSide) {
  const SDVariable x = Fed("[-3, -1, 0, 1, 3, 6]");
  EXPECT_TRUE(Gives(Gradient(HardTanh(x), x), "[0, 0, 1, 0, 0, 0]"));
  EXPECT_TRUE(Gives(HardTanhDerivative(x), "[0, 0, 1, 0, 0, 0]"));
  EXPECT_TRUE(Gives(Gradient(Relu6(x), x), "[0, 0, 0, 1, 1, 0]"));
  EXPECT_TRUE(Gives(Gradient(HardSigmoid(x, {.slope = 0.5}), x), "[0, 0, 0.5, 0, 0, 0]"));
  EXPECT_TRUE(Gives(Gradient(HardSwish(x), x), "[0, 0.1666667, 0.5, 0.8333333, 1, 1]"));
}

TEST_P(ActivationTest, AnInfinityGivesTheLimits) {
  const SDVariable x = Fed("[-inf, inf]");
  for (const SDVariable& y : {Gelu(x), Gelu(x, GeluForm::kTanh), Swish(x), Mish(x), HardSwish(x),
                              Softplus(x), ThresholdedRelu(x), LeakyRelu(x, 0)}) {
    ExpectLimits(y, x, "[0, inf]", "[0, 1]");
  }
  ExpectLimits(Elu(x), x, "[-1, inf]", "[0, 1]");
  ExpectLimits(Celu(x, 2), x, "[-2, inf]", "[0, 1]");
  ExpectLimits(LogSigmoid(x), x, "[-inf, 0]", "[1, 0]");
  ExpectLimits(Softsign(x), x, "[-1, 1]", "[0, 0]");
  ExpectLimits(HardSigmoid(x), x, "[0, 1]", "[0, 0]");
}

TEST_P(ActivationTest, AnExponentialThatOverflowsUnusedDoesNoHarm) {
  const SDVariable x = Fed("1000");
  for (const SDVariable& y : {Elu(x), Celu(x), Mish(x), Swish(x), Gelu(x, GeluForm::kTanh)}) {
    ExpectToSecondOrder(y, x, "1000", "1", "0");
  }
}

TEST_P(ActivationTest, NanStaysNan) {
  for (const SDVariable& y : EveryActivation(Fed("nan"))) EXPECT_TRUE(Gives(y, "nan")) << y.name();
}

TEST_P(ActivationTest, NoneLeaksNanFromTheBranchNotTaken) {
  const SDVariable x = Fed("[nan, inf, -inf, 0]");
  const SDVariable never = Fed("0", DataType::kBool);
  for (const SDVariable& y : EveryActivation(x)) {
    EXPECT_TRUE(Gives(Gradient(Select(never, y, 0), x), "[0, 0, 0, 0]")) << y.name();
  }
}

TEST_P(ActivationTest, AttentionOverNoKeysIsZeroToSecondOrder) {
  const SDVariable query = Fed("[[1, 2]]");
  const SDVariable keys = Fed(NDArray::Zeros({0, 2}));
  ExpectToSecondOrder(Attention(query, keys, keys), query, "[[0, 0]]", "[[0, 0]]", "[[0, 0]]");
}

}  // namespace
}  // namespace cotangent
