// ONNX Runtime's matrix products and convolutions, with the activations that it fuses into them.

#include <map>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"

namespace cotangent::onnx {
namespace {

using Numbers = std::vector<double>;

struct Activation {
  // The names of its numbers. Those of FusedGemm's attributes have "activation_" before them.
  std::vector<std::string_view> parameters;
  SDVariable (*apply)(const SDVariable& x, const Numbers& p);
};

const Activation& ActivationOf(const Op& op) {
  using X = const SDVariable&;
  using P = const Numbers&;
  static const auto& kActivations = *new std::map<std::string_view, Activation>{
      {"", {{}, [](X x, P) { return x; }}},
      {"Celu", {{"alpha"}, [](X x, P p) { return Celu(x, p[0]); }}},
      {"Clip", {{"min", "max"}, [](X x, P p) { return HardTanh(x, p[0], p[1]); }}},
      {"Elu", {{"alpha"}, [](X x, P p) { return Elu(x, p[0]); }}},
      {"HardSigmoid", {{"alpha", "beta"}, [](X x, P p) { return HardSigmoid(x, {p[0], p[1]}); }}},
      {"HardSwish", {{}, [](X x, P) { return HardSwish(x); }}},
      {"LeakyRelu", {{"alpha"}, [](X x, P p) { return LeakyRelu(x, p[0]); }}},
      {"ParametricSoftplus",
       {{"alpha", "beta"}, [](X x, P p) { return Softplus(x * p[1]) * p[0]; }}},
      {"Relu", {{}, [](X x, P) { return Relu(x); }}},
      {"ScaledTanh", {{"alpha", "beta"}, [](X x, P p) { return Tanh(x * p[1]) * p[0]; }}},
      {"Selu", {{"alpha", "gamma"}, [](X x, P p) { return Selu(x, {p[0], p[1]}); }}},
      {"Sigmoid", {{}, [](X x, P) { return Sigmoid(x); }}},
      {"Softplus", {{}, [](X x, P) { return Softplus(x); }}},
      {"Softsign", {{}, [](X x, P) { return Softsign(x); }}},
      {"Tanh", {{}, [](X x, P) { return Tanh(x); }}},
      {"ThresholdedRelu", {{"alpha"}, [](X x, P p) { return ThresholdedRelu(x, p[0]); }}},
  };
  const auto name = op.Get<std::string>("activation", "");
  const auto entry = kActivations.find(name);
  if (entry != kActivations.end()) return entry->second;
  Fail(ErrorCode::kUnsupported, "its activation cannot be ", Quoted(name), ".");
}

SDVariable Convolved(const Op& op, const SDVariable& x, const SDVariable& weights) {
  return Convolve(Restated(op, op.items, {{"group", int64_t{1}}}), x, weights, op.Optional(2));
}

// Input 3 is a residual, which is added before the activation.
SDVariable FusedConv(const Op& op) {
  const Activation& activation = ActivationOf(op);
  const auto numbers = op.Get<Numbers>("activation_params", {});
  if (numbers.size() < activation.parameters.size()) {
    Fail(ErrorCode::kCorruptData, "its activation_params must have ", activation.parameters.size(),
         " entries, not ", numbers.size(), ".");
  }
  SDVariable y = Convolved(op, op[0], op[1]);
  if (op.HasInput(3)) {
    RequireShape(op[3], y.shape(), "the input Z");
    y += op[3];
  }
  return activation.apply(y, numbers);
}

// The weights have their channels last too.
SDVariable NhwcConv(const Op& op) {
  return MovedAxis(Convolved(op, MovedAxis(op[0], -1, 1), MovedAxis(op[1], -1, 1)), 1, -1);
}

SDVariable FusedGemm(const Op& op) {
  const Activation& activation = ActivationOf(op);
  Numbers numbers;
  for (const std::string_view name : activation.parameters) {
    numbers.push_back(op.Float(Text("activation_", name)));
  }
  const Op gemm = Restated(op, op.items, {{"alpha", 1.0}, {"beta", 1.0}});
  return activation.apply(AsStandard("Gemm", gemm).front(), numbers);
}

// An operand with transBatch has its rows first, before the batch axes. A vector stays as it is.
SDVariable FusedMatMul(const Op& op) {
  const auto operand = [&](size_t i, char letter) {
    SDVariable x = op[i];
    if (x.rank() < 2) return x;
    if (op.Flag(Text("transBatch", letter))) x = MovedAxis(x, 0, -2);
    return op.Flag(Text("trans", letter)) ? SwapAxes(x, -1, -2) : x;
  };
  const SDVariable product = MatMul(operand(0, 'A'), operand(1, 'B'));
  const double alpha = op.Get("alpha", 1.0);
  return alpha == 1 ? product : product * alpha;
}

}  // namespace

DomainOps FusedProductOps() {
  const std::vector<std::string_view> window = {"auto_pad",     "dilations", "group",
                                                "kernel_shape", "pads",      "strides"};
  const std::vector<std::string_view> product = {"alpha", "transA", "transB"};
  return {
      {{"FusedConv", FusedConv}, 4, Joined(window, {"activation", "activation_params"}), kWidens},
      {{"FusedGemm", FusedGemm},
       3,
       Joined(product,
              {"beta", "activation", "activation_alpha", "activation_beta", "activation_gamma"}),
       kWidens},
      {{"FusedMatMul", FusedMatMul}, 2, Joined(product, {"transBatchA", "transBatchB"}), kWidens},
      {{"NhwcConv", NhwcConv}, 3, window, kWidens},
      {{"TransposeMatMul", FusedMatMul}, 2, product, kWidens},
  };
}

}  // namespace cotangent::onnx
