// Smooth activations. Several are x times a gate that closes faster than x grows. Their products
// are `ChainMul`s with the vanishing factor first, so that an infinite x gives the limit.

#include <numbers>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/activations/activation_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Op = const NodeView&;

SDVariable NormalCdf(V x) { return 0.5 * Erf(x * (std::numbers::sqrt2 / 2)) + 0.5; }

SDVariable NormalDensity(V x) {
  return Exp(-0.5 * Square(x)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

const OpDescriptor& kGelu = ActivationOp(
    "gelu", "x Phi(x), where Phi is the normal distribution function.", {},
    [](V x, Op) { return ChainMul(NormalCdf(x), x); },
    WithSlope([](V x, Op) { return NormalCdf(x) + ChainMul(NormalDensity(x), x); }));

// The slope of x sigmoid(u), from u and x du/dx.
SDVariable SlopeOfGated(V u, V x_times_du) {
  const SDVariable gate = Sigmoid(u);
  return gate + ChainMul(gate * (1 - gate), x_times_du);
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel far to the left.
constexpr double kLinearTerm = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubicTerm = 0.044715 * kLinearTerm;

SDVariable Cubic(V x, double coefficient) { return x * (kLinearTerm + coefficient * Square(x)); }

const OpDescriptor& kGeluTanh = ActivationOp(
    "gelu_tanh", "x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.", {},
    [](V x, Op) { return ChainMul(Sigmoid(Cubic(x, kCubicTerm)), x); }, WithSlope([](V x, Op) {
      return SlopeOfGated(Cubic(x, kCubicTerm), Cubic(x, 3 * kCubicTerm));
    }));

const OpDescriptor& kSwish = ActivationOp(
    "swish", "x sigmoid(beta x).", {"beta"},
    [](V x, Op op) { return ChainMul(Sigmoid(FiniteAttribute(op, "beta") * x), x); },
    WithSlope([](V x, Op op) {
      const SDVariable u = op.Get<double>("beta") * x;
      return SlopeOfGated(u, u);
    }));

const OpDescriptor& kMish = ActivationOp(
    "mish", "x tanh(softplus(x)).", {}, [](V x, Op) { return ChainMul(Tanh(Softplus(x)), x); },
    WithSlope([](V x, Op) {
      const SDVariable gate = Tanh(Softplus(x));
      return gate + ChainMul((1 - Square(gate)) * Sigmoid(x), x);
    }));

// The kinks of the formula cancel at 0, but their derivatives would not.
const OpDescriptor& kSoftplus = ActivationOp(
    "softplus", "log(1 + exp(x)).", {}, [](V x, Op) { return Maximum(x, 0) + Log1p(Exp(-Abs(x))); },
    WithSlope([](V x, Op) { return Sigmoid(x); }));

const OpDescriptor& kLogSigmoid =
    ActivationOp("log_sigmoid", "log(sigmoid(x)).", {}, [](V x, Op) { return -Softplus(-x); });

const OpDescriptor& kSoftsign = ActivationOp(
    "softsign", "x / (1 + |x|).", {},
    [](V x, Op) { return Select(IsFinite(x), x / (1 + Abs(x)), Sign(x)); },
    WithSlope([](V x, Op) { return Square(1 / (1 + Abs(x))); }));

}  // namespace

SDVariable Gelu(const Input& x) { return Apply(kGelu, {x}); }

SDVariable Gelu(const Input& x, GeluForm form) {
  if (form == GeluForm::kSigmoid) return Swish(x, 1.702);
  return Apply(form == GeluForm::kTanh ? kGeluTanh : kGelu, {x});
}

SDVariable Swish(const Input& x, double beta) { return Apply(kSwish, {x}, {{"beta", beta}}); }
SDVariable Mish(const Input& x) { return Apply(kMish, {x}); }
SDVariable Softplus(const Input& x) { return Apply(kSoftplus, {x}); }
SDVariable LogSigmoid(const Input& x) { return Apply(kLogSigmoid, {x}); }
SDVariable Softsign(const Input& x) { return Apply(kSoftsign, {x}); }

}  // namespace cotangent
