// Softmax, its cross-entropy, and the norms.

#include <algorithm>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/losses.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/reductions/statistics.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

// Before opset 13, all axes from `axis` on count as one.
auto OverRows(SDVariable (*function)(const Input&, int64_t)) {
  return [function](const Op& op) {
    const int axis = NormalizeAxis(op.Int("axis"), op[0].rank());
    if (op.version >= 13 || axis == op[0].rank() - 1) return function(op[0], axis);
    return Reshape(function(Flatten(op[0], axis), 1), op[0].shape());
  };
}

bool IsStored(const SDVariable& x) { return x.ir().value(x.id()).array.has_value(); }

// Moves a running statistic in each training step too, if the model stores it.
SDVariable Moved(const Op& op, const SDVariable& running, const SDVariable& batch) {
  const double kept = op.Float("momentum");
  const SDVariable moved =
      As((As(running, batch.dtype()) * kept) + (batch * (1 - kept)), running.dtype());
  const auto& updates = op.ir().record().state_updates;
  if (running.kind() == VariableKind::kVariable && !running.trainable() &&
      op.cases.IsInEveryRun() &&
      std::ranges::count(updates, running.id(), &StateUpdate::variable) == 0) {
    op.graph.UpdateOnStep(running, moved);
  }
  return moved;
}

// The inputs may differ in type, as where a 16-bit model keeps its statistics in float32.
DataType CommonType(const Op& op) {
  const Variables inputs = op.Inputs();
  const auto has = [&](DataType dtype) {
    return std::ranges::count(inputs, dtype, &SDVariable::dtype);
  };
  if (has(op[0].dtype()) == std::ssize(inputs)) return op[0].dtype();
  return has(DataType::kFloat64) > 0 ? DataType::kFloat64 : DataType::kFloat32;
}

Variables BatchNormalization(const Op& op) {
  const auto in = [&, dtype = CommonType(op)](int i) { return As(op[i], dtype); };
  const double epsilon = op.Float("epsilon");
  // Old opsets also have statistics for each position.
  const Shape axes = ToShape(AxisRange(1, 1 + op[1].rank()));
  const bool training = op.version >= 14 ? op.Flag("training_mode") : op.Wants(1);
  const auto inferred = [&] {
    return As(BatchNorm(in(0), in(1), in(2), in(3), in(4), {epsilon, axes}), op[0].dtype());
  };
  if (!training) return {inferred()};
  const auto [y, mean, variance] = BatchNormTraining(Widened(in(0)), Widened(in(1)), Widened(in(2)),
                                                     {.epsilon = epsilon, .axes = axes});
  SDVariable result = As(y, op[0].dtype());
  // With running statistics of its own it is a layer, which has an inference mode too.
  if (IsStored(op[3]) && IsStored(op[4])) {
    result = Select(FollowTrainingSwitch(op), result, inferred());
  }
  return {result, Moved(op, op[3], mean), Moved(op, op[4], variance), As(mean, op[3].dtype()),
          As(variance, op[4].dtype())};
}

Dims NormalizedSizes(const Op& op) {
  return Sizes(op[0], NormalizeAxis(op.Int("axis"), op[0].rank()));
}

// Whether an input spans the normalised axes, as ours must. ONNX also lets it broadcast.
bool SpansNormalizedAxes(const Op& op, size_t i) {
  if (!op.HasInput(i)) return true;
  const auto spans = [](const Dim& own, const Dim& size) {
    return own == size || (own != 1 && MayBeEqual(own, size));
  };
  return op[i].dtype() == op[0].dtype() &&
         std::ranges::equal(op[i].shape(), NormalizedSizes(op), spans);
}

// `norm` with a scale of ones, and then the node's own scale and bias, which broadcast.
template <typename Norm>
SDVariable ScaledAfter(const Op& op, const Norm& norm) {
  const SDVariable x = Widened(op[0]);
  SDVariable y = norm(x, Full(op.ir(), {x.dtype(), NormalizedSizes(op)}, 1));
  y *= As(op[1], x.dtype());
  if (op.HasInput(2)) y += As(op[2], x.dtype());
  return y;
}

Variables LayerNormalization(const Op& op) {
  const NormalizationOptions options = {.epsilon = op.Float("epsilon")};
  const auto norm = [&](const auto&... inputs) { return LayerNorm(inputs..., options); };
  SDVariable y;
  if (SpansNormalizedAxes(op, 1) && SpansNormalizedAxes(op, 2)) {
    y = op.HasInput(2) ? norm(op[0], op[1], op[2]) : norm(op[0], op[1]);
  } else {
    y = As(ScaledAfter(op, norm), op[0].dtype());
  }
  if (!op.Wants(1) && !op.Wants(2)) return {y};
  const int count = static_cast<int>(NormalizedSizes(op).size());
  const auto [mean, variance] = Moments(Widened(op[0]), AxisRange(-count, 0), {.keep_dims = true});
  const DataType stash = op.Type("stash_type");
  return {y, As(mean, stash), As(Rsqrt(variance + options.epsilon), stash)};
}

SDVariable RmsNormalization(const Op& op) {
  const auto norm = [&](const SDVariable& x, const SDVariable& scale) {
    return RmsNorm(x, scale, {.epsilon = op.Float("epsilon")});
  };
  return SpansNormalizedAxes(op, 1) ? norm(op[0], op[1]) : As(ScaledAfter(op, norm), op[1].dtype());
}

// Before opset 21, the scale and the bias are for each group.
SDVariable GroupNormalization(const Op& op) {
  const int64_t groups = op.Int("num_groups");
  RequireAtLeast({groups}, 1, "the number of groups");
  const auto by_channel = [&](int i) {
    return op.version < 21 ? Repeat(op[i], op[0].dim(1) / groups, 0) : op[i];
  };
  return GroupNorm(op[0], by_channel(1), by_channel(2), groups, {op.Float("epsilon")});
}

// ONNX's own function takes the variance as E[x^2] - E[x]^2, which cancels if the mean is large.
// Centring twice removes the first mean's rounding, so that constant data gives exactly 0.
SDVariable MeanVarianceNormalization(const Op& op) {
  const auto mean = [&](const SDVariable& x) {
    return Mean(x, op.Ints("axes"), {.keep_dims = true});
  };
  SDVariable centred = op[0] - mean(op[0]);
  centred -= mean(centred);
  return centred / (Sqrt(mean(Square(centred))) + 1e-9);
}

// As ONNX's own function, but on our fused op. A mean whose weights add up to 0 is NaN.
Variables SoftmaxCrossEntropyLoss(const Op& op) {
  const auto reduction = op.Choice<Reduction>(
      "reduction",
      {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}, {"none", Reduction::kNone}});
  SoftmaxCrossEntropyOptions options = {.reduction = Reduction::kNone, .axis = 1};
  SDVariable labels = As(op[1], DataType::kInt64);
  SDVariable counted;
  if (op.Has("ignore_index")) {
    options.ignored_label = op.Int("ignore_index");
    counted = NotEqual(labels, *options.ignored_label);
  }
  SDVariable loss = SoftmaxCrossEntropy(op[0], labels, options);
  SDVariable weights = counted.valid() ? Cast(counted, loss.dtype()) : SDVariable();
  if (op.HasInput(2)) {
    weights = counted.valid() ? Select(counted, Gather(op[2], Select(counted, labels, 0)), 0)
                              : Gather(op[2], labels);
    loss *= weights;
  }
  if (reduction == Reduction::kSum) loss = Sum(loss);
  if (reduction == Reduction::kMean) loss = weights.valid() ? Sum(loss) / Sum(weights) : Mean(loss);
  return op.Wants(1) ? Variables{loss, LogSoftmax(op[0], 1)} : Variables{loss};
}

}  // namespace

Converters LayerConverters() {
  return {
      {"Softmax", OverRows(Softmax)},
      {"LogSoftmax", OverRows(LogSoftmax)},
      {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss},
      {"Hardmax",
       OverRows([](const Input& x, int64_t axis) { return Cast(IsMax(x, axis), x.dtype()); })},
      {"BatchNormalization", BatchNormalization},
      {"GroupNormalization", GroupNormalization},
      {"LayerNormalization", LayerNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"RMSNormalization", RmsNormalization},
      {"InstanceNormalization",
       [](const Op& op) { return InstanceNorm(op[0], op[1], op[2], {op.Float("epsilon")}); }},
      {"LpNormalization",
       [](const Op& op) {
         return Normalize(op[0], op.Int("axis"), {.p = static_cast<double>(op.Int("p"))});
       }},
      {"LRN",
       [](const Op& op) {
         return LocalResponseNorm(op[0], op.Int("size"),
                                  {op.Float("alpha"), op.Float("beta"), op.Float("bias")});
       }},
  };
}

}  // namespace cotangent::onnx
