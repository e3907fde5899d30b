// Losses for labels of 0 and 1. A label scales its term with `ChainMul`, so that a certain and
// correct prediction has no loss although the other term is infinite.

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/losses/loss_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Op = const NodeView&;

const OpDescriptor& kHingeLoss =
    PairedLossOp("hinge_loss", "The loss max(0, 1 - (2 label - 1) score).", {},
                 [](V scores, V labels, Op) { return Relu(1 - (2 * labels - 1) * scores); });

const OpDescriptor& kLogLoss = PairedLossOp(
    "log_loss", "The binary cross-entropy of probabilities.", {{"epsilon", AttributeType::kFloat}},
    [](V p, V labels, Op op) {
      const double epsilon = NonNegativeAttribute(op, "epsilon");
      return ChainMul(labels, -Log(p + epsilon)) + ChainMul(1 - labels, -Log(1 - p + epsilon));
    });

// The usual max(x, 0) - x label + log(1 + exp(-|x|)) has the wrong derivatives at 0.
const OpDescriptor& kSigmoidCrossEntropy = PairedLossOp(
    "sigmoid_cross_entropy", "The binary cross-entropy of sigmoid(logits).",
    {{"label_smoothing", AttributeType::kFloat}}, [](V logits, V given, Op op) {
      const double smoothing = CheckedSmoothing(op.Get<double>("label_smoothing"));
      const SDVariable labels = smoothing > 0 ? (1 - smoothing) * given + smoothing / 2 : given;
      return ChainMul(labels, Softplus(-logits)) + ChainMul(1 - labels, Softplus(logits));
    });

}  // namespace

SDVariable HingeLoss(const Input& scores, const Input& labels, const LossOptions& options) {
  return ApplyLoss(kHingeLoss, {scores, labels}, options);
}

SDVariable LogLoss(const Input& probabilities, const Input& labels, const LogLossOptions& options) {
  return ApplyLoss(kLogLoss, {probabilities, labels}, {options.reduction, options.weights},
                   {{"epsilon", options.epsilon}});
}

SDVariable SigmoidCrossEntropy(const Input& logits, const Input& labels,
                               const SigmoidCrossEntropyOptions& options) {
  return ApplyLoss(kSigmoidCrossEntropy, {logits, labels}, {options.reduction, options.weights},
                   {{"label_smoothing", options.label_smoothing}});
}

}  // namespace cotangent
