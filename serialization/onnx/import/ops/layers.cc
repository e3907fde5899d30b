// Softmax and the norms.

#include <algorithm>

#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/math/extremes.h"
#include "cotangent/ops/math/norms.h"
#include "cotangent/ops/math/statistics.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/ops/unary.h"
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

// Moves a running statistic in each training step too, if the model stores it.
SDVariable Moved(const Op& op, const SDVariable& running, const SDVariable& batch) {
  const double kept = op.Float("momentum");
  SDVariable moved = (running * kept) + (As(batch, running.dtype()) * (1 - kept));
  const auto& updates = op.ir().state_updates;
  if (running.kind() == VariableKind::kVariable && !running.trainable() &&
      op.ir().current_region() == kRootRegion &&
      std::ranges::count(updates, running.id(), &StateUpdate::variable) == 0) {
    op.graph.UpdateOnStep(running, moved);
  }
  return moved;
}

Variables BatchNormalization(const Op& op) {
  const auto in = [&](int i) { return As(op[i], op[0].dtype()); };
  const double epsilon = op.Float("epsilon");
  // Old opsets also have statistics for each position.
  const Shape axes = ToShape(AxisRange(1, 1 + op[1].rank()));
  const bool training = op.version >= 14 ? op.Flag("training_mode") : op.Wants(1);
  if (!training) return {BatchNorm(op[0], in(1), in(2), in(3), in(4), {epsilon, axes})};
  const auto [y, mean, variance] =
      BatchNormTraining(op[0], in(1), in(2), {.epsilon = epsilon, .axes = axes});
  return {y, Moved(op, op[3], mean), Moved(op, op[4], variance), mean, variance};
}

// Whether an input spans the normalised axes, as ours must. ONNX also lets it broadcast.
bool SpansNormalizedAxes(const Op& op, size_t i) {
  const Dims sizes = Sizes(op[0], NormalizeAxis(op.Int("axis"), op[0].rank()));
  return !op.HasInput(i) || (op[i].dtype() == op[0].dtype() && MayBeEqual(op[i].shape(), sizes));
}

Variables LayerNormalization(const Op& op) {
  if (!SpansNormalizedAxes(op, 1) || !SpansNormalizedAxes(op, 2)) return {};
  const NormalizationOptions options = {.epsilon = op.Float("epsilon")};
  const SDVariable y =
      op.HasInput(2) ? LayerNorm(op[0], op[1], op[2], options) : LayerNorm(op[0], op[1], options);
  if (!op.Wants(1) && !op.Wants(2)) return {y};
  const auto [mean, variance] =
      Moments(As(op[0], op.Type("stash_type")), AxisRange(-op[1].rank(), 0), {.keep_dims = true});
  return {y, mean, Rsqrt(variance + options.epsilon)};
}

Variables RmsNormalization(const Op& op) {
  if (!SpansNormalizedAxes(op, 1)) return {};
  return {RmsNorm(op[0], op[1], {.epsilon = op.Float("epsilon")})};
}

// Before opset 21, the scale and the bias are for each group.
Variables GroupNormalization(const Op& op) {
  if (op.version < 21) return {};
  return {GroupNorm(op[0], op[1], op[2], op.Int("num_groups"), {op.Float("epsilon")})};
}

}  // namespace

Converters LayerConverters() {
  return {
      {"Softmax", OverRows(Softmax)},
      {"LogSoftmax", OverRows(LogSoftmax)},
      {"Hardmax",
       OverRows([](const Input& x, int64_t axis) { return Cast(IsMax(x, axis), x.dtype()); })},
      {"BatchNormalization", BatchNormalization},
      {"GroupNormalization", GroupNormalization},
      {"LayerNormalization", LayerNormalization},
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
