// Losses. Most take the predictions, the weights and the labels, and their first iArg says how the
// weighted losses are combined.

#include "cotangent/ops/nn/losses.h"

#include <array>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/converters/formulas.h"

namespace cotangent::samediff {
namespace {

Reduction ReductionOf(const OpCall& op) {
  return op.Choice(0, std::array{Reduction::kNone, Reduction::kSum, Reduction::kMean,
                                 Reduction::kMeanByNonzeroWeights});
}

template <SDVariable (*kLoss)(const Input&, const Input&, const LossOptions&)>
SDVariable Plain(const OpCall& op) {
  return kLoss(op.real(), op.real(2), {ReductionOf(op), op.real(1)});
}

// For those losses whose formula or shape is not quite Cotangent's.
SDVariable Combined(const OpCall& op, const SDVariable& losses) {
  const SDVariable weights = BroadcastTo(op.real(1), losses.shape());
  const Reduction reduction = ReductionOf(op);
  if (reduction == Reduction::kNone) return losses * weights;
  SDVariable sum = Sum(losses * weights);
  if (reduction == Reduction::kSum) return sum;
  const SDVariable divisor =
      Sum(reduction == Reduction::kMean ? weights : As(NotEqual(weights, 0), weights.dtype()));
  return Select(Equal(divisor, 0), 0, sum / divisor);
}

// libnd4j takes n from the second axis alone, and has twice the usual value.
SDVariable PairwiseSquaredError(const OpCall& op) {
  const SDVariable errors = op.real() - op.real(2);
  if (errors.rank() < 2) return Full(op.graph(), {}, 0, errors.dtype());
  Dims axes;
  for (int i = 1; i < errors.rank(); ++i) axes.emplace_back(i);
  const auto total = [&](const SDVariable& x) { return Sum(x, axes, {.keep_dims = true}); };
  const Dim& n = errors.dim(1);
  return Combined(op, 4 * (total(Square(errors)) * n - Square(total(errors))) / (n * (n - 1)));
}

// The smoothing is spread over the size of the second axis, though the classes lie along the last.
SDVariable SoftmaxLoss(const OpCall& op) {
  SDVariable labels = op.real(2);
  if (const double smoothing = op.Float(0, 0); smoothing != 0) {
    labels =
        labels * (1 - smoothing) + Full(op.graph(), {}, smoothing, labels.dtype()) / labels.dim(1);
  }
  return SoftmaxCrossEntropy(op.real(), labels,
                             {.reduction = ReductionOf(op), .weights = op.real(1)});
}

// The inputs are the labels, log-probabilities, and the lengths of both. `CtcLoss` would normalise
// each step, so that is taken back.
SDVariable Ctc(const OpCall& op) {
  const SDVariable scores = op.real(1);
  const SDVariable loss = CtcLoss(scores, op.whole(),
                                  {.reduction = Reduction::kNone,
                                   .logit_lengths = op.whole(3),
                                   .label_lengths = op.whole(2),
                                   .blank = op.Int(0, 0)});
  return loss - Sum(Select(SequenceMask(op.whole(3), scores.dim(1)), LogSumExp(scores, -1), 0), -1);
}

}  // namespace

Converters LossConverters() {
  return {
      {"absolute_difference_loss", Plain<MeanAbsoluteError>},
      {"mean_sqerr_loss", Plain<MeanSquaredError>},
      {"hinge_loss", Plain<HingeLoss>},
      {"huber_loss",
       [](const OpCall& op) {
         return HuberLoss(op.real(), op.real(2), {ReductionOf(op), op.real(1), op.Float(0)});
       }},
      {"log_loss",
       [](const OpCall& op) {
         return LogLoss(op.real(), op.real(2), {ReductionOf(op), op.real(1), op.Float(0)});
       }},
      {"sigm_cross_entropy_loss",
       [](const OpCall& op) {
         return SigmoidCrossEntropy(op.real(), op.real(2),
                                    {ReductionOf(op), op.real(1), op.Float(0, 0)});
       }},
      {"softmax_cross_entropy_loss", SoftmaxLoss},
      {"mean_pairwssqerr_loss", PairwiseSquaredError},
      {"cosine_distance_loss",
       [](const OpCall& op) {
         return Combined(op, 1 - Sum(op.real() * op.real(2), op.Int(1), {.keep_dims = true}));
       }},
      {"log_poisson_loss",
       [](const OpCall& op) {
         return Combined(op, LogPoisson(op.real(2), op.real(), op.Int(1, 0) != 0));
       }},

      // These have no weights, and combine nothing.
      {"softmax_cross_entropy_loss_with_logits",
       [](const OpCall& op) {
         return SoftmaxCrossEntropy(op.real(), op.real(1),
                                    {.reduction = Reduction::kNone, .axis = op.Int(0, -1)});
       }},
      {"sparse_softmax_cross_entropy_loss_with_logits",
       [](const OpCall& op) {
         return SoftmaxCrossEntropy(op.real(1), op.whole(), {.reduction = Reduction::kNone});
       }},
      {"weighted_cross_entropy_with_logits",
       [](const OpCall& op) {
         const SDVariable labels = op.real();
         return (1 - labels) * Softplus(op.real(1)) + op.real(2) * labels * Softplus(-op.real(1));
       }},
      {"ctc_loss", Ctc},
      {"l2_loss", [](const OpCall& op) { return L2Loss(op.real()); }},
  };
}

}  // namespace cotangent::samediff
