// Losses. The prediction comes first, and the target has its type and shape: they do not broadcast.
// Targets and weights have gradients too. The formulas give one loss, before it is weighted.

#ifndef COTANGENT_OPS_NN_LOSSES_H_
#define COTANGENT_OPS_NN_LOSSES_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/variable.h"

namespace cotangent {

// How the weighted losses are combined. Where the weights make a divisor 0, the result is 0.
enum class Reduction : uint8_t {
  kMean,  // Their sum over the sum of the weights. Without weights, `Mean`.
  kSum,
  kNone,
  kMeanByNonzeroWeights,  // Their sum over the number of weights that are not 0.
};

// The options of every loss have these two fields.
struct LossOptions {
  Reduction reduction = Reduction::kMean;
  // If given, floats or bools that broadcast to the shape that `kNone` gives. A loss of weight 0
  // counts as 0, even if it is infinite or NaN.
  SDVariable weights;
};

// (prediction - target)^2.
SDVariable MeanSquaredError(const Input& prediction, const Input& target,
                            const LossOptions& options = {});
// |prediction - target|, with slope 0 where they are equal.
SDVariable MeanAbsoluteError(const Input& prediction, const Input& target,
                             const LossOptions& options = {});
// For each example along the first axis, the mean of (e[i] - e[j])^2 over all pairs of its errors
// e = prediction - target. It is 0 where there are no pairs.
SDVariable MeanPairwiseSquaredError(const Input& prediction, const Input& target,
                                    const LossOptions& options = {});
// sum(x^2) / 2.
SDVariable L2Loss(const Input& x);

struct HuberLossOptions {
  Reduction reduction = Reduction::kMean;
  SDVariable weights;
  double delta = 1;
};

// e^2 / 2 for an error with |e| <= delta, and delta (|e| - delta / 2) beyond.
SDVariable HuberLoss(const Input& prediction, const Input& target,
                     const HuberLossOptions& options = {});

struct CosineDistanceLossOptions {
  Reduction reduction = Reduction::kMean;
  SDVariable weights;
  int64_t axis = -1;
};

// 1 - sum(prediction * target) along the axis, which the losses lack. This is the cosine distance
// of unit vectors: it does not normalise them.
SDVariable CosineDistanceLoss(const Input& prediction, const Input& target,
                              const CosineDistanceLossOptions& options = {});

struct PoissonLossOptions {
  Reduction reduction = Reduction::kMean;
  SDVariable weights;
  // Adds Stirling's approximation of log(count!) for counts above 1.
  bool full = false;
};

// exp(log_rate) - count * log_rate.
SDVariable PoissonLoss(const Input& log_rate, const Input& count,
                       const PoissonLossOptions& options = {});

// max(0, 1 - (2 label - 1) score), for labels of 0 and 1. The slope at the margin is 0.
SDVariable HingeLoss(const Input& scores, const Input& labels, const LossOptions& options = {});

struct LogLossOptions {
  Reduction reduction = Reduction::kMean;
  SDVariable weights;
  double epsilon = 1e-7;
};

// -label log(p + epsilon) - (1 - label) log(1 - p + epsilon), where 0 log 0 is 0.
SDVariable LogLoss(const Input& probabilities, const Input& labels,
                   const LogLossOptions& options = {});

struct SigmoidCrossEntropyOptions {
  Reduction reduction = Reduction::kMean;
  SDVariable weights;
  // Moves each label this fraction of the way to 1 / 2.
  double label_smoothing = 0;
};

// The log loss of sigmoid(logits), accurate for logits of any size.
SDVariable SigmoidCrossEntropy(const Input& logits, const Input& labels,
                               const SigmoidCrossEntropyOptions& options = {});

struct SoftmaxCrossEntropyOptions {
  Reduction reduction = Reduction::kMean;
  // Examples with this integer label have no loss and no gradient, and do not count towards a mean.
  std::optional<int64_t> ignored_label;
  SDVariable weights;
  // If given, [classes]: multiplies each example's weight by that of its integer label.
  SDVariable class_weights;
  // Mixes this fraction of the uniform distribution into each label. Unlike in PyTorch, that part
  // too has the class weight of the example's own label.
  double label_smoothing = 0;
  // The axis of the classes, which the losses lack.
  int64_t axis = -1;
};

// For logits [..., classes]: -log softmax(logits)[label] with integer labels [...], and
// -sum(labels * log softmax(logits)) with float labels [..., classes]. An integer label outside
// [0, classes) throws when the graph runs. The mean of no examples is 0.
SDVariable SoftmaxCrossEntropy(const Input& logits, const Input& labels,
                               const SoftmaxCrossEntropyOptions& options = {});

struct CtcLossOptions {
  Reduction reduction = Reduction::kMean;
  SDVariable weights;
  // If given, integers [batch]: how many of an example's steps and labels count. What lies beyond
  // may hold anything.
  SDVariable logit_lengths;
  SDVariable label_lengths;
  // The class that stands for no label. If negative, it counts from the end.
  int64_t blank = 0;
};

// Connectionist temporal classification, for logits [batch, steps, classes] and integer labels
// [batch, length]: for each example, -log of the probability that the steps spell its labels, once
// repeats are merged and blanks dropped. Log-probabilities will do as logits. An example with too
// few steps for its labels has an infinite loss, and a zero gradient.
SDVariable CtcLoss(const Input& logits, const Input& labels, const CtcLossOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_LOSSES_H_
