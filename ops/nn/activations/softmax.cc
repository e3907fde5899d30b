#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

// Both softmaxes are the same for any shift, so the one that prevents overflow needs no gradient.
Decomposition OfShifted(SDVariable (*finish)(const SDVariable& shifted, int64_t axis)) {
  return OverFloats([finish](const NodeView& op, const Variables& x) {
    const int64_t axis = op.Get<int64_t>("axis");
    const SDVariable peak = Max(WithoutEmptyAxes(x[0], {axis}, 0), axis, {.keep_dims = true});
    return finish(x[0] - StopGradient(peak), axis);
  });
}

const OpDescriptor& kSoftmax = FusedOp({
    .name = "softmax",
    .summary = "exp(x) / sum(exp(x)) along an axis.",
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = OfShifted([](const SDVariable& x, int64_t axis) {
      const SDVariable weights = Exp(x);
      return weights / Sum(weights, axis, {.keep_dims = true});
    }),
});

const OpDescriptor& kLogSoftmax = FusedOp({
    .name = "log_softmax",
    .summary = "x - log(sum(exp(x))) along an axis.",
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = OfShifted([](const SDVariable& x, int64_t axis) {
      return x - Log(Sum(Exp(x), axis, {.keep_dims = true}));
    }),
});

}  // namespace

SDVariable Softmax(const Input& x, int64_t axis) { return Apply(kSoftmax, {x}, {{"axis", axis}}); }

SDVariable LogSoftmax(const Input& x, int64_t axis) {
  return Apply(kLogSoftmax, {x}, {{"axis", axis}});
}

}  // namespace cotangent
