#include "cotangent/ops/reductions/reductions.h"

#include <limits>
#include <string>

#include "cotangent/core/storage/layout.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

Dim Count(const NodeView& op) { return ReducedCount(op.input(), ReducedAxes(op)); }

Types ReducedType(const NodeView& op) {
  const SDVariable x = op.input();
  RequireType(x, TypeClass::kNumeric);
  return {{x.dtype(), ReducedShape(x.shape(), ReducedAxes(op), ReduceOptionsOf(op).keep_dims)}};
}

Types ExtremeType(const NodeView& op) {
  if (Count(op) == 0) {
    Fail(ErrorCode::kShapeMismatch, "there is no extreme along the empty axes ",
         Bracketed(ReducedAxes(op)), ": ", op.input(), ".");
  }
  return ReducedType(op);
}

// A result or its cotangent, with the reduced axes back at size 1.
SDVariable Unreduced(const NodeView& op, const SDVariable& y) {
  return Reshape(y, ReducedShape(op.input().shape(), ReducedAxes(op), true));
}

const OpDescriptor& kSum = RegisterOp({
    .name = "sum",
    .summary = "The sum along axes.",
    .attributes = ReduceAttributes(),
    .infer = ReducedType,
    .gradient = [](const Backward& op) -> Variables {
      return {BroadcastTo(Unreduced(op, op.cotangent()), op.input().shape())};
    },
    .tangent = LinearTangent,
    .batch = BatchByShiftingAxes,
});

Variables ShareAmongTies(const Backward& op) {
  const SDVariable wins = Equal(op.input(), Unreduced(op, op.output()));
  const SDVariable share = InWideFloat(Unreduced(op, op.cotangent()), [&](const SDVariable& g) {
    return g / Sum(CastLike(wins, g), ReducedAxes(op), kKeepDims);
  });
  return {Select(wins, share, 0)};
}

const OpDescriptor& kMax = RegisterOp({
    .name = "max",
    .summary = "The greatest element along axes.",
    .attributes = ReduceAttributes(),
    .infer = ExtremeType,
    .gradient = ShareAmongTies,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& kMin = RegisterOp({
    .name = "min",
    .summary = "The least element along axes.",
    .attributes = ReduceAttributes(),
    .infer = ExtremeType,
    .gradient = ShareAmongTies,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& PositionOp(std::string name, std::string summary) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = ReduceAttributes(),
      .infer = [](const NodeView& op) -> Types {
        if (ReducedAxes(op).size() != 1)
          Fail(ErrorCode::kInvalidArgument, "it takes exactly one axis.");
        return {{DataType::kInt64, ExtremeType(op).front().shape}};
      },
      .batch = BatchByShiftingAxes,
      .differentiable = false,
  });
}

const OpDescriptor& kArgMax = PositionOp("argmax", "The position of the first greatest element.");
const OpDescriptor& kArgMin = PositionOp("argmin", "The position of the first least element.");

const OpDescriptor& kMean = RegisterOp({
    .name = "mean",
    .summary = "The mean along axes.",
    .attributes = ReduceAttributes(),
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      RequireFloats(inputs);
      return {InWideFloat(inputs[0], [&](const SDVariable& x) {
        return Sum(x, ReducedAxes(op), ReduceOptionsOf(op)) / Count(op);
      })};
    },
});

const OpDescriptor& kVariance = RegisterOp({
    .name = "variance",
    .summary = "The variance along axes.",
    .attributes = ReduceAttributes({{"correction", AttributeType::kInt}}),
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      RequireFloats(inputs);
      return {InWideFloat(inputs[0], [&](const SDVariable& x) {
        const SDVariable squares = Square(Centred(x, ReducedAxes(op)));
        return Sum(squares, ReducedAxes(op), ReduceOptionsOf(op)) /
               MaxDim(Count(op) - op.Get<int64_t>("correction"), 0);
      })};
    },
});

const OpDescriptor& kLogSumExp = FusedOp({
    .name = "logsumexp",
    .summary = "log(sum(exp(x))) along axes.",
    .attributes = ReduceAttributes(),
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const Dims& axes = ReducedAxes(op);
      const SDVariable x = WithoutEmptyAxes(in[0], axes, -std::numeric_limits<double>::infinity());
      // The result is the same for any finite shift, so the shift needs no gradient.
      const SDVariable peak = Max(x, axes, kKeepDims);
      const SDVariable finite = IsFinite(peak);
      const SDVariable shift = Select(finite, StopGradient(peak), 0);
      const SDVariable y = Log(Sum(Exp(x - shift), axes, kKeepDims)) + shift;
      return AsResult(op, Select(finite, y, Select(peak < 0, StopGradient(peak), peak)));
    }),
});

}  // namespace

Dims Axes::For(int rank) const { return list_ ? *list_ : ToDims(AxesInOrder(rank)); }

SDVariable Sum(const Input& x, const Axes& axes, ReduceOptions options) {
  return WithoutOverflow(ApplyReduction(kSum, {x}, axes, options).front());
}

SDVariable Mean(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kMean, {x}, axes, options).front();
}

SDVariable Max(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kMax, {x}, axes, options).front();
}

SDVariable Min(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kMin, {x}, axes, options).front();
}

SDVariable LogSumExp(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kLogSumExp, {x}, axes, options).front();
}

SDVariable ArgMax(const Input& x, int64_t axis, ReduceOptions options) {
  return ApplyReduction(kArgMax, {x}, axis, options).front();
}

SDVariable ArgMin(const Input& x, int64_t axis, ReduceOptions options) {
  return ApplyReduction(kArgMin, {x}, axis, options).front();
}

SDVariable Variance(const Input& x, const Axes& axes, VarianceOptions options) {
  return ApplyReduction(kVariance, {x}, axes, {options.keep_dims},
                        {{"correction", options.correction}})
      .front();
}

}  // namespace cotangent
