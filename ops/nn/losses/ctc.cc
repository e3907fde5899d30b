// The forward variables of Graves et al. (2006), in log space. After some steps,
//
//   on_blank[j]  is the probability of having spelt j labels and emitted a blank last,
//   on_label[j]  is that of having spelt j + 1 labels and emitted the last of them last.
//
// The gradient of the scan over the steps is the backward pass of the same paper.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/losses/loss_rules.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

constexpr double kImpossible = -kInfinity;

// log(exp(a) + exp(b)). A tie takes one side of each `Select`, and so keeps its curvature.
SDVariable Either(const SDVariable& a, const SDVariable& b) {
  const SDVariable first = a > b;
  const SDVariable high = Select(first, a, b);
  const SDVariable gap = Select(first, b, a) - Select(Equal(high, kImpossible), 0, high);
  return high + Log1p(Exp(gap));
}

SDVariable Positions(const NodeView& op, const Dim& count) {
  return Arange(op.ir(), count, DataType::kInt64);
}

// The labels as int64, with blanks beyond their lengths.
SDVariable CheckedLabels(const NodeView& op, const SDVariable& given, const SDVariable& lengths,
                         const Dim& blank, const Dim& classes) {
  const SDVariable labels = Cast(given, DataType::kInt64);
  const SDVariable beyond = Positions(op, labels.dim(1)) >= ExpandDims(lengths, {1});
  const SDVariable is_label = And(And(labels >= 0, labels < classes), NotEqual(labels, blank));
  return Check(Select(beyond, blank, labels), Or(beyond, is_label),
               Text("a label is outside [0, ", classes, "), or is the blank, ", blank, "."));
}

// For x [..., batch, n] and positions [batch, m], the [..., batch, m] that each example picks.
SDVariable PickedByExample(const NodeView& op, const SDVariable& x, const SDVariable& positions) {
  Dims flat(x.shape().begin(), x.shape().end() - 1);
  flat.back() = x.dim(-2) * x.dim(-1);
  const SDVariable starts = ExpandDims(Positions(op, x.dim(-2)) * x.dim(-1), {1});
  return Gather(Reshape(x, flat), starts + positions, -1);
}

// For j from 0 to the length, the log-probability of having spelt j labels.
SDVariable Spelt(const SDVariable& on_blank, const SDVariable& on_label) {
  return Either(on_blank, Pad(on_label, {0, 1}, {0, 0}, kImpossible));
}

void RequireRanks(const SDVariable& logits, const SDVariable& labels) {
  RequireRank(logits, 3, 3, "[batch, steps, classes]");
  RequireRank(labels, 2, 2, "[batch, length]");
}

void CheckInputs(const NodeView& op) {
  const SDVariable logits = op.input(0);
  const SDVariable labels = op.input(1);
  RequireRanks(logits, labels);
  RequireType(labels, TypeClass::kInteger);
  RequireShape(labels, {logits.dim(0), labels.dim(1)}, "with a row for each example, the labels");
  const int64_t blank = op.Get<int64_t>("blank");
  if (logits.dim(2).is_constant() &&
      (blank >= logits.dim(2).value() || blank < -logits.dim(2).value())) {
    Fail(ErrorCode::kOutOfRange, "the blank, ", blank, ", is not among the ", logits.dim(2),
         " classes.");
  }
}

SDVariable Ctc(const NodeView& op, const Variables& in) {
  CheckInputs(op);
  const Dim batch = in[0].dim(0);
  const Dim steps = in[0].dim(1);
  const Dim classes = in[0].dim(2);
  const Dim length = in[1].dim(1);
  const Dim blank = FromStart(op.Get<int64_t>("blank"), classes);
  const SDVariable logit_lengths = CheckedLengths(in[2], batch, steps, "the logit lengths");
  const SDVariable label_lengths = CheckedLengths(in[3], batch, length, "the label lengths");
  const SDVariable labels = CheckedLabels(op, in[1], label_lengths, blank, classes);

  const auto but_last = [&](const SDVariable& x) { return SplitSizes(x, {length, 1}, 1)[0]; };
  const SDVariable repeats = Equal(labels, but_last(Pad(labels, {0, 1}, {0, 0}, -1)));
  const SDVariable running =
      ExpandDims(Positions(op, steps), {1, 2}) < ExpandDims(logit_lengths, {1});
  const SDVariable emitted = LogSoftmax(Select(running, SwapAxes(in[0], 0, 1), 0));

  const auto step = [&](const Variables& state, const Variables& now) {
    const SDVariable spelt = Spelt(state[0], state[1]);
    // A label that repeats the one before can follow only a blank.
    const SDVariable arriving = Select(repeats, but_last(state[0]), but_last(spelt));
    return ScanResult{{Select(now[0], spelt + now[1], state[0]),
                       Select(now[0], Either(state[1], arriving) + now[2], state[1])}};
  };
  const SDVariable nothing_yet = Full(op.ir(), {emitted.dtype(), {batch, length}}, kImpossible);
  const ScanResult last =
      Scan({Pad(nothing_yet, {0, 1}, {0, 0}), nothing_yet},
           {running, ExpandDims(At(emitted, blank, 2), {2}), PickedByExample(op, emitted, labels)},
           step);

  const SDVariable total = Squeeze(
      PickedByExample(op, Spelt(last.state[0], last.state[1]), ExpandDims(label_lengths, {1})),
      {1});
  return Select(Equal(total, kImpossible), kInfinity, -total);
}

const OpDescriptor& kCtcLoss =
    LossOp("ctc_loss", "The connectionist temporal classification loss of each example.", 4,
           {{"blank", AttributeType::kInt}}, Ctc);

}  // namespace

SDVariable CtcLoss(const Input& logits, const Input& labels, const CtcLossOptions& options) {
  BeforeNode(kCtcLoss, logits.location(), [&] { RequireRanks(logits, labels); });
  const Ir::Transaction transaction(logits.ir());
  const Ir::ScopedOrigin origin(logits.ir(), logits.location());
  const auto or_all = [&](const SDVariable& lengths, const Dim& all) {
    if (lengths.valid()) return lengths;
    return BroadcastTo(DimValues(logits.ir(), {all}, DataType::kInt64), {logits.dim(0)});
  };
  return ApplyLoss(kCtcLoss,
                   {logits, labels, or_all(options.logit_lengths, logits.dim(1)),
                    or_all(options.label_lengths, labels.dim(1))},
                   {options.reduction, options.weights}, {{"blank", options.blank}});
}

}  // namespace cotangent
