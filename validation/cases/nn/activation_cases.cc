#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/activations/derivatives.h"
#include "cotangent/ops/nn/bias.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

void AddPiecewise(CaseTable& table) {
  const char* const name = "every piece";
  table.AddGolden("leaky_relu", name,
                  [](In x) { return std::vector{LeakyRelu(x[0]), LeakyRelu(x[0], 1.5)}; });
  table.AddGolden("thresholded_relu", name, [](In x) {
    return std::vector{ThresholdedRelu(x[0]), ThresholdedRelu(x[0], -2)};
  });
  table.AddGolden("elu", name, [](In x) { return std::vector{Elu(x[0]), Elu(x[0], 0.5)}; });
  table.AddGolden("celu", name, [](In x) { return std::vector{Celu(x[0]), Celu(x[0], 2)}; });
  table.AddGolden("selu", name, [](In x) {
    return std::vector{Selu(x[0]), Selu(x[0], {.alpha = 2, .scale = 3})};
  });
  table.AddGolden("hard_tanh", name, [](In x) { return std::vector{HardTanh(x[0]), Relu6(x[0])}; });
  table.AddGolden("hard_sigmoid", name, [](In x) {
    return std::vector{HardSigmoid(x[0]), HardSigmoid(x[0], {.slope = 1.0 / 6})};
  });
  table.AddGolden("hard_swish", name, [](In x) { return HardSwish(x[0]); });
  table.Add("hard_swish", "a scalar", {"1"}, [](In x) { return HardSwish(x[0]); }, {"0.6666667"});
  table.Add("elu", "nothing", {Counting({0, 2})}, [](In x) { return Elu(x[0]); },
            {Counting({0, 2})});
  table.Refuse(
      "elu", "integers", {Int64s("[1]")}, [](In x) { return Elu(x[0]); }, kTypeMismatch,
      "it needs floats");
  table.Refuse(
      "celu", "an alpha of 0", {"[1]"}, [](In x) { return Celu(x[0], 0); }, kInvalidArgument,
      "alpha cannot be 0");
  table.Refuse(
      "hard_tanh", "crossed bounds", {"[1]"}, [](In x) { return HardTanh(x[0], 1, -1); },
      kInvalidArgument, "low must not exceed high");

  const auto broadcast = [](In x) { return PRelu(x[0], x[1]); };
  table.AddGolden("prelu", "a slope for each channel",
                  [](In x) { return PRelu(x[0], x[1], {-2}); });
  table.AddGolden("prelu", "a slope that broadcasts", broadcast);
  table.Refuse("prelu", "a slope larger than x", {"[1]", "[1, 2]"}, broadcast, kShapeMismatch,
               "broadcast");
  table.Refuse(
      "prelu", "axes out of order", {Counting({2, 2}), Counting({2, 2})},
      [](In x) { return PRelu(x[0], x[1], {1, 0}); }, kInvalidArgument, "ascending order");
  table.AddGolden("crelu", "each axis",
                  [](In x) { return std::vector{CRelu(x[0]), CRelu(x[0], 0)}; });
}

void AddSmooth(CaseTable& table) {
  for (const char* name : {"values", "zero and the tails"}) {
    table.AddGolden("gelu_tanh", name, [](In x) { return Gelu(x[0], GeluForm::kTanh); });
    table.AddGolden("swish", name,
                    [](In x) { return std::vector{Swish(x[0]), Gelu(x[0], GeluForm::kSigmoid)}; });
    table.AddGolden("mish", name, [](In x) { return Mish(x[0]); });
    table.AddGolden("log_sigmoid", name, [](In x) { return LogSigmoid(x[0]); });
    table.AddGolden("softsign", name, [](In x) { return Softsign(x[0]); });
  }
  table.Add("softmax", "no classes", {Counting({0, 2})},
            [](In x) { return std::vector{Softmax(x[0], 0), LogSoftmax(x[0], 0)}; },
            {Counting({0, 2}), Counting({0, 2})});
}

void AddDerivatives(CaseTable& table) {
  const char* const name = "every piece";
  table.AddGolden("hard_tanh_derivative", name, [](In x) { return HardTanhDerivative(x[0]); });
  table.AddGolden("leaky_relu_derivative", name,
                  [](In x) { return LeakyReluDerivative(x[0], 0.25); });
  table.AddGolden("softsign_derivative", name, [](In x) { return SoftsignDerivative(x[0]); });
  const auto sigmoid = [](In x) { return SigmoidDerivative(x[0], x[1]); };
  table.AddGolden("sigmoid_derivative", "values", sigmoid);
  table.Refuse("sigmoid_derivative", "a short cotangent", {"[1, 2]", "[1]"}, sigmoid,
               kShapeMismatch, "the cotangent must have");
  table.AddGolden("softmax_derivative", "columns",
                  [](In x) { return SoftmaxDerivative(x[0], x[1], 0); });
  table.AddGolden("softmax_jacobian_diagonal", "rows",
                  [](In x) { return SoftmaxJacobianDiagonal(x[0]); });
}

void AddActivationCases(CaseTable& table) {
  AddPiecewise(table);
  AddSmooth(table);
  AddDerivatives(table);

  const auto bias = [](In x) { return std::vector{BiasAdd(x[0], x[1]), BiasAdd(x[0], x[1], 1)}; };
  table.Add("bias_add", "channels last and first", {Counting({1, 2, 2}), "[10, 20]"}, bias,
            {"[[[11, 22], [13, 24]]]", "[[[11, 12], [23, 24]]]"}, kNumbers);
  table.Refuse("bias_add", "a bias that would broadcast", {Counting({1, 2, 2}), "[10]"}, bias,
               kShapeMismatch, "the bias must have");
}

const CaseFamily kCases(AddActivationCases);

}  // namespace
}  // namespace cotangent
