#include "cotangent/ops/nn/activations/derivatives.h"

#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/activations/activation_rules.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Op = const NodeView&;

const OpDescriptor& kHardTanhDerivative = RegisterOp({
    .name = "hard_tanh_derivative",
    .summary = "1 between -1 and 1, and 0 from there outwards.",
    .decompose = OverFloats(
        [](Op, const Variables& x) { return Select(Abs(x[0]) >= 1, 0, OnesLike(x[0])); }),
    .differentiable = false,
    .elementwise = true,
});

const OpDescriptor& kLeakyReluDerivative = RegisterOp({
    .name = "leaky_relu_derivative",
    .summary = "1 above 0, and the slope elsewhere.",
    .attributes = {{"slope", AttributeType::kFloat}},
    .decompose = OverFloats([](Op op, const Variables& x) {
      return Select(x[0] > 0, OnesLike(x[0]), FiniteAttribute(op, "slope"));
    }),
    .differentiable = false,
    .elementwise = true,
});

const OpDescriptor& kSoftsignDerivative =
    ActivationOp("softsign_derivative", "1 / (1 + |x|)^2.", {},
                 [](V x, Op) { return Square(1 / (1 + Abs(x))); });

SDVariable CotangentOf(const Variables& in) {
  RequireShape(in[1], in[0].shape(), "to match x, the cotangent");
  return in[1];
}

const OpDescriptor& kSigmoidDerivative = RegisterOp({
    .name = "sigmoid_derivative",
    .summary = "g sigmoid(x) sigmoid(-x), for a cotangent g.",
    .operands = {2},
    .decompose = OverFloats([](Op, const Variables& in) {
      return ChainMul(CotangentOf(in), Sigmoid(in[0]) * Sigmoid(-in[0]));
    }),
});

const OpDescriptor& kSoftmaxDerivative = RegisterOp({
    .name = "softmax_derivative",
    .summary = "s (g - sum(g s)) along an axis, for s = softmax(x) and a cotangent g.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = OverFloats([](Op op, const Variables& in) {
      const int64_t axis = op.Get<int64_t>("axis");
      const SDVariable g = CotangentOf(in);
      const SDVariable s = Softmax(in[0], axis);
      return s * (g - Sum(g * s, axis, {.keep_dims = true}));
    }),
});

const OpDescriptor& kSoftmaxJacobianDiagonal = RegisterOp({
    .name = "softmax_jacobian_diagonal",
    .summary = "s (1 - s), for s = softmax(x) along an axis.",
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = OverFloats([](Op op, const Variables& x) {
      const SDVariable s = Softmax(x[0], op.Get<int64_t>("axis"));
      return s * (1 - s);
    }),
});

}  // namespace

SDVariable HardTanhDerivative(const Input& x) { return Apply(kHardTanhDerivative, {x}); }

SDVariable LeakyReluDerivative(const Input& x, double slope) {
  return Apply(kLeakyReluDerivative, {x}, {{"slope", slope}});
}

SDVariable SoftsignDerivative(const Input& x) { return Apply(kSoftsignDerivative, {x}); }

SDVariable SigmoidDerivative(const Input& x, const Input& cotangent) {
  return Apply(kSigmoidDerivative, {x, cotangent});
}

SDVariable SoftmaxDerivative(const Input& x, const Input& cotangent, int64_t axis) {
  return Apply(kSoftmaxDerivative, {x, cotangent}, {{"axis", axis}});
}

SDVariable SoftmaxJacobianDiagonal(const Input& x, int64_t axis) {
  return Apply(kSoftmaxJacobianDiagonal, {x}, {{"axis", axis}});
}

}  // namespace cotangent
