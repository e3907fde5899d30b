// Both ops give one loss for each example. The function smooths, weights and reduces them, so that
// the op for integer labels stays what the fused kernels compute.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/losses/loss_rules.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {
namespace {

void RequireLogits(const SDVariable& logits) {
  RequireFloats({logits});
  RequireRank(logits, 1, Arity::kAny, "[..., classes]");
  RequireAtLeast({logits.dim(-1)}, 1, "the number of classes");
}

Types CrossEntropyType(const NodeView& op) {
  const SDVariable logits = op.input(0);
  RequireLogits(logits);
  RequireType(op.input(1), TypeClass::kInteger);
  const Dims examples(logits.shape().begin(), logits.shape().end() - 1);
  RequireShape(op.input(1), examples, "with one class number for each example, the labels");
  return {{logits.dtype(), examples}};
}

Variables CrossEntropy(const NodeView& op, const Variables& in) {
  const Dim classes = in[0].dim(-1);
  SDVariable labels = Cast(in[1], DataType::kInt64);
  SDVariable acceptable = And(labels >= 0, labels < classes);
  for (const Dim& ignored : op.Get<Dims>("ignored_labels")) {
    const SDVariable skip = Equal(labels, ignored);
    acceptable = Or(acceptable, skip);
    labels = Select(skip, -1, labels);
  }
  labels = Check(labels, acceptable, Text("a label is outside [0, ", classes, ")."));
  return {Sum(Select(OneHot(labels, classes, DataType::kBool), -LogSoftmax(in[0]), 0), -1)};
}

const OpDescriptor& kSoftmaxCrossEntropy = FusedOp({
    .name = "softmax_cross_entropy",
    .summary = "-log softmax(logits)[label], for each example.",
    .operands = {2},
    .attributes = {{"ignored_labels", AttributeType::kDims}},
    .infer = CrossEntropyType,
    .decompose = CrossEntropy,
});

const OpDescriptor& kDenseCrossEntropy = RegisterOp({
    .name = "dense_softmax_cross_entropy",
    .summary = "-sum(labels * log softmax(logits)), for each example.",
    .operands = {2},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      RequireLogits(op.input(0));
      RequireShape(op.input(1), in[0].shape(), "as floats, the labels");
      return Sum(ChainMul(in[1], -LogSoftmax(in[0])), -1);
    }),
});

SDVariable ClassesLast(const SDVariable& x, int axis) {
  return axis == x.rank() - 1 ? x : Transpose(x, OrderWithLast({axis}, x.rank()));
}

void CheckOptions(const SDVariable& logits, const SDVariable& labels,
                  const SoftmaxCrossEntropyOptions& options) {
  RequireRank(logits, 1, Arity::kAny, "[..., classes]");
  CheckedSmoothing(options.label_smoothing);
  const Dim& classes = logits.dim(options.axis);
  if (IsFloat(labels.dtype())) {
    RequireShape(labels, logits.shape(), "as floats, the labels");
    if (options.ignored_label || options.class_weights.valid()) {
      Fail(ErrorCode::kInvalidArgument, "ignored_label and class_weights need integer labels, but ",
           labels, ".\nUse weights instead.");
    }
  }
  if (options.class_weights.valid()) {
    RequireSameType(logits, options.class_weights);
    RequireShape(options.class_weights, {classes}, "the class weights");
  }
}

// The product of all that weights an example; not `valid()` if nothing does.
SDVariable ExampleWeights(const SDVariable& losses, const SDVariable& labels, const Dim& classes,
                          const SoftmaxCrossEntropyOptions& options) {
  SDVariable weights;
  const auto scale_by = [&](const SDVariable& factor) {
    weights = weights.valid() ? ChainMul(weights, factor) : factor;
  };
  SDVariable positions = labels;
  if (options.ignored_label) {
    positions = Cast(labels, DataType::kInt64);
    const SDVariable counted = NotEqual(positions, *options.ignored_label);
    scale_by(WeightsFor(losses, counted));
    if (options.class_weights.valid()) positions = Select(counted, positions, 0);
  }
  if (options.class_weights.valid()) {
    // The reshape holds them to the number of classes where that is known only at run time.
    scale_by(Gather(Reshape(options.class_weights, {classes}), positions));
  }
  if (options.weights.valid()) scale_by(WeightsFor(losses, options.weights));
  return weights;
}

// The loss is linear in the label, so smoothing mixes in that of a uniform label.
SDVariable Smoothed(const SDVariable& losses, const SDVariable& logits, double smoothing) {
  if (smoothing == 0) return losses;
  return ChainMul(1 - smoothing, losses) -
         smoothing * Mean(LogSoftmax(CastLike(logits, losses)), -1);
}

}  // namespace

SDVariable SoftmaxCrossEntropy(const Input& logits, const Input& labels,
                               const SoftmaxCrossEntropyOptions& options) {
  const OpDescriptor& op = kSoftmaxCrossEntropy;
  BeforeNode(op, logits.location(), [&] { CheckOptions(logits, labels, options); });
  const Ir::Transaction transaction(logits.ir());
  const Ir::ScopedOrigin origin(logits.ir(), logits.location());
  const int axis = AxisOf(logits, options.axis, op);
  const Input rows = {ClassesLast(logits, axis), logits.location()};
  const Dims ignored = options.ignored_label ? Dims{*options.ignored_label} : Dims{};
  const SDVariable losses = IsFloat(labels.dtype())
                                ? Apply(kDenseCrossEntropy, {rows, ClassesLast(labels, axis)})
                                : Apply(op, {rows, labels}, {{"ignored_labels", ignored}});
  const SDVariable weights = BeforeNode(
      op, logits.location(), [&] { return ExampleWeights(losses, labels, rows.dim(-1), options); });
  // Without weights the two means differ only for no examples, of which this one gives 0.
  const bool plain_mean = options.reduction == Reduction::kMean && !weights.valid();
  return InWideFloat(losses, [&](const SDVariable& wide) {
    return ReduceLosses(Smoothed(wide, rows, options.label_smoothing),
                        weights.valid() ? CastLike(weights, wide) : weights,
                        plain_mean ? Reduction::kMeanByNonzeroWeights : options.reduction);
  });
}

}  // namespace cotangent
