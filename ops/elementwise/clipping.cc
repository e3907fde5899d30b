#include "cotangent/ops/elementwise/clipping.h"

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kClip = RegisterOp({
    .name = "clip",
    .summary = "min(max(x, low), high).",
    .operands = {3},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      const SDVariable raised = Select(Or(in[0] < in[1], NotEqual(in[1], in[1])), in[1], in[0]);
      return {Select(Or(raised > in[2], NotEqual(in[2], in[2])), in[2], raised)};
    },
});

const OpDescriptor& kClipByNorm = RegisterOp({
    .name = "clip_by_norm",
    .summary = "x, scaled down where its 2-norm along axes is above a limit.",
    .attributes = {{"axes", AttributeType::kDims},
                   {"limit", AttributeType::kFloat},
                   {"average", AttributeType::kBool}},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const SDVariable& x = in[0];
      const double limit = op.Get<double>("limit");
      if (!(limit >= 0)) {
        Fail(ErrorCode::kInvalidArgument, "the limit must be 0 or more, not ", limit, ".");
      }
      SDVariable norm = Norm(x, ReducedAxes(op), {.keep_dims = true});
      if (op.Get<bool>("average")) norm /= ReducedCount(x, ReducedAxes(op));
      return Select(norm > limit, x / norm * limit, x);
    }),
});

}  // namespace

SDVariable Clip(const Input& x, const Operand& low, const Operand& high) {
  return ApplyToOperands(kClip, {}, {x, low, high});
}

SDVariable ClipByNorm(const Input& x, double limit, const Axes& axes, ClipByNormOptions options) {
  return Apply(kClipByNorm, {x},
               {{"axes", axes.For(x.rank())}, {"limit", limit}, {"average", options.average}});
}

}  // namespace cotangent
