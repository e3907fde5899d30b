#include "cotangent/ops/nn/recurrent/gate_activation.h"

#include <array>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/rules/choices.h"

namespace cotangent {
namespace {

using enum GateFunction;

constexpr auto kFunctions = std::to_array<std::string_view>(
    {"sigmoid", "tanh", "relu", "affine", "leaky_relu", "thresholded_relu", "scaled_tanh",
     "hard_sigmoid", "elu", "softsign", "softplus"});

double DefaultAlpha(GateFunction function) {
  if (function == kHardSigmoid) return HardSigmoidOptions().slope;
  return function == kLeakyRelu ? 0.01 : 1;
}

double DefaultBeta(GateFunction function) {
  if (function == kHardSigmoid) return HardSigmoidOptions().offset;
  return function == kScaledTanh ? 1 : 0;
}

}  // namespace

std::vector<AttributeSpec> WithActivationSpecs(std::vector<AttributeSpec> others,
                                               std::initializer_list<std::string> roles) {
  for (const std::string& role : roles) {
    others.push_back({role + "_function", AttributeType::kString});
    for (const char* number : {"_alpha", "_beta", "_clip"}) {
      others.push_back({role + number, AttributeType::kFloat});
    }
  }
  return others;
}

void StoreActivation(const std::string& role, const GateActivation& activation,
                     Attributes& attributes) {
  const GateFunction function = activation.function;
  attributes[role + "_function"] = ChoiceName(kFunctions, function);
  attributes[role + "_alpha"] = activation.alpha.value_or(DefaultAlpha(function));
  attributes[role + "_beta"] = activation.beta.value_or(DefaultBeta(function));
  attributes[role + "_clip"] = activation.clip.value_or(kInfinity);
}

SDVariable Activate(const NodeView& op, const std::string& role, const SDVariable& x) {
  const double alpha = FiniteAttribute(op, role + "_alpha");
  const double beta = FiniteAttribute(op, role + "_beta");
  const SDVariable z = Bounded(op, role + "_clip", x);
  switch (ChoiceOf<GateFunction>(op, role + "_function", kFunctions)) {
    case kSigmoid:
      return Sigmoid(z);
    case kTanh:
      return Tanh(z);
    case kRelu:
      return Relu(z);
    case kAffine:
      return alpha * z + beta;
    case kLeakyRelu:
      return LeakyRelu(z, alpha);
    case kThresholdedRelu:
      return ThresholdedRelu(z, alpha);
    case kScaledTanh:
      return alpha * Tanh(beta * z);
    case kHardSigmoid:
      return HardSigmoid(z, {alpha, beta});
    case kElu:
      return Elu(z, alpha);
    case kSoftsign:
      return Softsign(z);
    case kSoftplus:
      break;
  }
  return Softplus(z);
}

SDVariable Bounded(const NodeView& op, const std::string& bound, const SDVariable& x) {
  const double limit = BoundAttribute(op, bound);
  return limit < kInfinity ? HardTanh(x, -limit, limit) : x;
}

}  // namespace cotangent
