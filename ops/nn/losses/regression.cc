// Losses for targets that are quantities.

#include <numbers>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/losses/loss_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Op = const NodeView&;

const OpDescriptor& kMeanSquaredError =
    PairedLossOp("mean_squared_error", "The loss (prediction - target)^2.", {},
                 [](V prediction, V target, Op) { return Square(prediction - target); });

const OpDescriptor& kMeanAbsoluteError =
    PairedLossOp("mean_absolute_error", "The loss |prediction - target|.", {},
                 [](V prediction, V target, Op) { return Abs(prediction - target); });

// The mean over all pairs is twice the unbiased variance.
const OpDescriptor& kMeanPairwiseSquaredError =
    PairedLossOp("mean_pairwise_squared_error",
                 "For each example, the mean squared difference between two of its errors.", {},
                 [](V prediction, V target, Op) {
                   RequireRank(prediction, 1, Arity::kAny, "[batch, ...]");
                   const SDVariable errors = Flatten(prediction - target);
                   return 2 * Sum(Square(Centred(errors, {1})), 1) / MaxDim(errors.dim(1) - 1, 1);
                 });

const OpDescriptor& kL2Loss = RegisterOp({
    .name = "l2_loss",
    .summary = "sum(x^2) / 2.",
    .decompose = OverFloats([](Op, const Variables& x) { return 0.5 * Sum(Square(x[0])); }),
});

const OpDescriptor& kHuberLoss = PairedLossOp(
    "huber_loss", "A loss that is quadratic for errors up to delta, and linear beyond.",
    {{"delta", AttributeType::kFloat}}, [](V prediction, V target, Op op) {
      const double delta = PositiveAttribute(op, "delta");
      const SDVariable error = prediction - target;
      const SDVariable size = Abs(error);
      return Select(size <= delta, 0.5 * Square(error), delta * (size - delta / 2));
    });

const OpDescriptor& kCosineDistanceLoss =
    PairedLossOp("cosine_distance_loss", "The loss 1 - sum(prediction * target) along an axis.",
                 {{"axis", AttributeType::kInt}}, [](V prediction, V target, Op op) {
                   return 1 - Sum(prediction * target, op.Get<int64_t>("axis"));
                 });

// Of log(n!), which is 0 for n of 0 and 1.
SDVariable StirlingApproximation(V count) {
  const SDVariable small = count <= 1;
  const SDVariable n = Select(small, 1, count);
  return Select(small, 0, n * Log(n) - n + 0.5 * Log(2 * std::numbers::pi * n));
}

const OpDescriptor& kPoissonLoss =
    PairedLossOp("poisson_loss", "The loss exp(log_rate) - count * log_rate.",
                 {{"full", AttributeType::kBool}}, [](V log_rate, V count, Op op) {
                   const SDVariable loss = Exp(log_rate) - ChainMul(count, log_rate);
                   return op.Get<bool>("full") ? loss + StirlingApproximation(count) : loss;
                 });

}  // namespace

SDVariable MeanSquaredError(const Input& prediction, const Input& target,
                            const LossOptions& options) {
  return ApplyLoss(kMeanSquaredError, {prediction, target}, options);
}

SDVariable MeanAbsoluteError(const Input& prediction, const Input& target,
                             const LossOptions& options) {
  return ApplyLoss(kMeanAbsoluteError, {prediction, target}, options);
}

SDVariable MeanPairwiseSquaredError(const Input& prediction, const Input& target,
                                    const LossOptions& options) {
  return ApplyLoss(kMeanPairwiseSquaredError, {prediction, target}, options);
}

SDVariable L2Loss(const Input& x) { return Apply(kL2Loss, {x}); }

SDVariable HuberLoss(const Input& prediction, const Input& target,
                     const HuberLossOptions& options) {
  return ApplyLoss(kHuberLoss, {prediction, target}, {options.reduction, options.weights},
                   {{"delta", options.delta}});
}

SDVariable CosineDistanceLoss(const Input& prediction, const Input& target,
                              const CosineDistanceLossOptions& options) {
  return ApplyLoss(kCosineDistanceLoss, {prediction, target}, {options.reduction, options.weights},
                   {{"axis", options.axis}});
}

SDVariable PoissonLoss(const Input& log_rate, const Input& count,
                       const PoissonLossOptions& options) {
  return ApplyLoss(kPoissonLoss, {log_rate, count}, {options.reduction, options.weights},
                   {{"full", options.full}});
}

}  // namespace cotangent
