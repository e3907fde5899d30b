// Activations that are made of pieces. Each picks its piece with `Select`, so that a joint belongs
// to one side and has all of that side's derivatives, and so that NaN falls through.

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/activations/activation_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Op = const NodeView&;

const OpDescriptor& kRelu = ActivationOp(
    "relu", "max(x, 0).", {}, [](V x, Op) { return Maximum(x, 0); },
    [](V g, Op op, int) { return Select(op.output() <= 0, 0, g); });

const OpDescriptor& kLeakyRelu =
    ActivationOp("leaky_relu", "x above 0, and slope * x elsewhere.", {"slope"}, [](V x, Op op) {
      const double slope = FiniteAttribute(op, "slope");
      return slope == 0 ? Relu(x) : Select(x > 0, x, slope * x);
    });

const OpDescriptor& kPRelu = RegisterOp({
    .name = "prelu",
    .summary = "x above 0, and elsewhere x times a slope that is an input.",
    .operands = {2},
    .attributes = {{"axes", AttributeType::kDims}},
    .decompose = OverFloats([](Op op, const Variables& in) {
      const Shape axes = op.Ints("axes");
      const SDVariable slope = axes.empty() ? BroadcastAs(in[1], in[0].shape(), "the slope")
                                            : AlongAxesOf(in[0], axes, in[1], "the slope");
      return Select(in[0] > 0, in[0], slope * in[0]);
    }),
});

const OpDescriptor& kThresholdedRelu =
    ActivationOp("thresholded_relu", "x above a threshold, and 0 elsewhere.", {"threshold"},
                 [](V x, Op op) { return Select(x <= FiniteAttribute(op, "threshold"), 0, x); });

const OpDescriptor& kCRelu = RegisterOp({
    .name = "crelu",
    .summary = "relu(x) and relu(-x), joined along an axis.",
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = [](Op op, const Variables& x) -> Variables {
      RequireFloats(x);
      return {Concat({Relu(x[0]), Relu(-x[0])}, op.Get<int64_t>("axis"))};
    },
});

const OpDescriptor& kElu = ActivationOp(
    "elu", "x above 0, and alpha (exp(x) - 1) elsewhere.", {"alpha"},
    [](V x, Op op) { return Select(x > 0, x, FiniteAttribute(op, "alpha") * Expm1(x)); });

const OpDescriptor& kCelu = ActivationOp(
    "celu", "x above 0, and alpha (exp(x / alpha) - 1) elsewhere.", {"alpha"}, [](V x, Op op) {
      const double alpha = FiniteAttribute(op, "alpha");
      if (alpha == 0) Fail(ErrorCode::kInvalidArgument, "alpha cannot be 0. For that, use Relu.");
      return Select(x > 0, x, alpha * Expm1(x / alpha));
    });

const OpDescriptor& kSelu = ActivationOp(
    "selu", "scale * elu(x).", {"alpha", "scale"},
    [](V x, Op op) { return FiniteAttribute(op, "scale") * Elu(x, FiniteAttribute(op, "alpha")); });

const OpDescriptor& kHardTanh =
    ActivationOp("hard_tanh", "x, held within [low, high].", {"low", "high"}, [](V x, Op op) {
      const double low = op.Get<double>("low");
      const double high = op.Get<double>("high");
      if (!(low <= high)) {
        Fail(ErrorCode::kInvalidArgument, "low must not exceed high, but they are ", low, " and ",
             high, ".");
      }
      return Select(x <= low, low, Select(x >= high, high, x));
    });

const OpDescriptor& kHardSigmoid = ActivationOp(
    "hard_sigmoid", "slope * x + offset, held within [0, 1].", {"slope", "offset"}, [](V x, Op op) {
      return HardTanh(FiniteAttribute(op, "slope") * x + FiniteAttribute(op, "offset"), 0, 1);
    });

const OpDescriptor& kHardSwish = ActivationOp("hard_swish", "x relu6(x + 3) / 6.", {}, [](V x, Op) {
  return Select(x <= -3, 0, Select(x >= 3, x, x * (x + 3) / 6));
});

}  // namespace

SDVariable Relu(const Input& x) { return Apply(kRelu, {x}); }

SDVariable LeakyRelu(const Input& x, double slope) {
  return Apply(kLeakyRelu, {x}, {{"slope", slope}});
}

SDVariable PRelu(const Input& x, const Input& slope, const Shape& axes) {
  return Apply(kPRelu, {x, slope}, {{"axes", ToDims(axes)}});
}

SDVariable ThresholdedRelu(const Input& x, double threshold) {
  return Apply(kThresholdedRelu, {x}, {{"threshold", threshold}});
}

SDVariable CRelu(const Input& x, int64_t axis) { return Apply(kCRelu, {x}, {{"axis", axis}}); }
SDVariable Elu(const Input& x, double alpha) { return Apply(kElu, {x}, {{"alpha", alpha}}); }
SDVariable Celu(const Input& x, double alpha) { return Apply(kCelu, {x}, {{"alpha", alpha}}); }

SDVariable Selu(const Input& x, SeluOptions options) {
  return Apply(kSelu, {x}, {{"alpha", options.alpha}, {"scale", options.scale}});
}

SDVariable HardTanh(const Input& x, double low, double high) {
  return Apply(kHardTanh, {x}, {{"low", low}, {"high", high}});
}

SDVariable Relu6(const Input& x) { return HardTanh(x, 0, 6); }

SDVariable HardSigmoid(const Input& x, HardSigmoidOptions options) {
  return Apply(kHardSigmoid, {x}, {{"slope", options.slope}, {"offset", options.offset}});
}

SDVariable HardSwish(const Input& x) { return Apply(kHardSwish, {x}); }

}  // namespace cotangent
