#include "cotangent/ops/reductions.h"

#include <string>

#include "cotangent/core/storage/layout.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

const std::vector<AttributeSpec> kReduceAttributes = {{"axes", AttributeType::kDims},
                                                      {"keep_dims", AttributeType::kBool}};
constexpr ReduceOptions kKeep = {.keep_dims = true};

const Dims& AxesOf(const NodeView& op) { return op.Get<Dims>("axes"); }
ReduceOptions OptionsOf(const NodeView& op) { return {op.Get<bool>("keep_dims")}; }

// How many elements go into each result.
Dim Count(const NodeView& op) {
  const Dims marks = MarkAxes(AxesOf(op), op.input().rank());
  Dim count = 1;
  for (size_t axis = 0; axis < marks.size(); ++axis) {
    count = count * Choose(marks[axis], op.input().shape()[axis], 1);
  }
  return count;
}

Types ReducedType(const NodeView& op) {
  const SDVariable x = op.input();
  RequireType(x, TypeClass::kNumeric);
  return {{x.dtype(), ReducedShape(x.shape(), AxesOf(op), OptionsOf(op).keep_dims)}};
}

Types ExtremeType(const NodeView& op) {
  if (Count(op) == 0) {
    Fail(ErrorCode::kShapeMismatch, "there is no extreme along the empty axes ",
         Bracketed(AxesOf(op)), ": ", op.input(), ".");
  }
  return ReducedType(op);
}

// A result or its cotangent, with the reduced axes back at size 1.
SDVariable Unreduced(const NodeView& op, const SDVariable& y) {
  return Reshape(y, ReducedShape(op.input().shape(), AxesOf(op), true));
}

const OpDescriptor& kSum = RegisterOp({
    .name = "sum",
    .summary = "The sum along axes.",
    .attributes = kReduceAttributes,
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
    return g / Sum(CastLike(wins, g), AxesOf(op), kKeep);
  });
  return {Select(wins, share, 0)};
}

const OpDescriptor& kMax = RegisterOp({
    .name = "max",
    .summary = "The greatest element along axes.",
    .attributes = kReduceAttributes,
    .infer = ExtremeType,
    .gradient = ShareAmongTies,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& kMin = RegisterOp({
    .name = "min",
    .summary = "The least element along axes.",
    .attributes = kReduceAttributes,
    .infer = ExtremeType,
    .gradient = ShareAmongTies,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& PositionOp(std::string name, std::string summary) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = kReduceAttributes,
      .infer = [](const NodeView& op) -> Types {
        if (AxesOf(op).size() != 1) Fail(ErrorCode::kInvalidArgument, "it takes exactly one axis.");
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
    .attributes = kReduceAttributes,
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      RequireFloats(inputs);
      return {InWideFloat(inputs[0], [&](const SDVariable& x) {
        return Sum(x, AxesOf(op), OptionsOf(op)) / Count(op);
      })};
    },
});

const OpDescriptor& kVariance = RegisterOp({
    .name = "variance",
    .summary = "The variance along axes.",
    .attributes = {{"axes", AttributeType::kDims},
                   {"keep_dims", AttributeType::kBool},
                   {"correction", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      RequireFloats(inputs);
      return {InWideFloat(inputs[0], [&](const SDVariable& x) {
        const SDVariable squares = Square(x - Mean(x, AxesOf(op), kKeep));
        return Sum(squares, AxesOf(op), OptionsOf(op)) /
               MaxDim(Count(op) - op.Get<int64_t>("correction"), 0);
      })};
    },
});

const OpDescriptor& kLogSumExp = RegisterOp({
    .name = "logsumexp",
    .summary = "log(sum(exp(x))) along axes.",
    .attributes = kReduceAttributes,
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      RequireFloats(inputs);
      return {InWideFloat(inputs[0], [&](const SDVariable& x) {
        // The result is the same for any finite shift, so the shift needs no gradient.
        const SDVariable peak = StopGradient(Max(x, AxesOf(op), kKeep));
        const SDVariable shift = Select(IsFinite(peak), peak, 0);
        const SDVariable y = Log(Sum(Exp(x - shift), AxesOf(op), kKeep)) + shift;
        return Reshape(y, ReducedType(op).front().shape);
      })};
    },
});

SDVariable Reduce(const OpDescriptor& op, const Input& x, const Axes& axes, ReduceOptions options) {
  return Apply(op, {x}, {{"axes", axes.For(x.rank())}, {"keep_dims", options.keep_dims}});
}

}  // namespace

Dims Axes::For(int rank) const { return list_ ? *list_ : ToDims(AxesInOrder(rank)); }

SDVariable Sum(const Input& x, const Axes& axes, ReduceOptions options) {
  return Reduce(kSum, x, axes, options);
}

SDVariable Mean(const Input& x, const Axes& axes, ReduceOptions options) {
  return Reduce(kMean, x, axes, options);
}

SDVariable Max(const Input& x, const Axes& axes, ReduceOptions options) {
  return Reduce(kMax, x, axes, options);
}

SDVariable Min(const Input& x, const Axes& axes, ReduceOptions options) {
  return Reduce(kMin, x, axes, options);
}

SDVariable LogSumExp(const Input& x, const Axes& axes, ReduceOptions options) {
  return Reduce(kLogSumExp, x, axes, options);
}

SDVariable ArgMax(const Input& x, int64_t axis, ReduceOptions options) {
  return Reduce(kArgMax, x, axis, options);
}

SDVariable ArgMin(const Input& x, int64_t axis, ReduceOptions options) {
  return Reduce(kArgMin, x, axis, options);
}

SDVariable Variance(const Input& x, const Axes& axes, VarianceOptions options) {
  return Apply(kVariance, {x},
               {{"axes", axes.For(x.rank())},
                {"keep_dims", options.keep_dims},
                {"correction", options.correction}});
}

}  // namespace cotangent
