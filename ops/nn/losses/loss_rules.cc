#include "cotangent/ops/nn/losses/loss_rules.h"

#include <array>
#include <utility>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/choices.h"

namespace cotangent {
namespace {

constexpr std::array<std::string_view, 4> kReductions = {"mean", "sum", "none",
                                                         "mean_by_nonzero_weights"};

void RequireWeightsLike(const SDVariable& x, const SDVariable& weights) {
  if (weights.dtype() != DataType::kBool) RequireSameType(x, weights);
}

}  // namespace

const OpDescriptor& LossOp(std::string name, std::string summary, int inputs,
                           std::vector<AttributeSpec> attributes,
                           std::function<SDVariable(const NodeView&, const Variables&)> losses) {
  attributes.push_back({"reduction", AttributeType::kString, std::string(kReductions[0])});
  const auto decompose = [inputs, losses = std::move(losses)](const NodeView& op,
                                                              const Variables& narrow) {
    const auto reduction = ChoiceOf<Reduction>(op, "reduction", kReductions);
    const bool weighted = std::ssize(narrow) > inputs;
    RequireType(narrow[0], TypeClass::kFloat);
    for (const SDVariable& x : narrow) {
      if (IsFloat(x.dtype())) RequireSameType(narrow[0], x);
    }
    if (weighted) RequireWeightsLike(narrow[0], narrow.back());
    return InWideFloat(narrow, [&](const Variables& in) -> Variables {
      const SDVariable each = losses(op, in);
      return {ReduceLosses(each, weighted ? WeightsFor(each, in.back()) : SDVariable(), reduction)};
    });
  };
  return RegisterOp({.name = std::move(name),
                     .summary = std::move(summary),
                     .operands = {inputs, inputs + 1},
                     .attributes = std::move(attributes),
                     .decompose = decompose});
}

const OpDescriptor& PairedLossOp(std::string name, std::string summary,
                                 std::vector<AttributeSpec> attributes,
                                 SDVariable (*losses)(const SDVariable&, const SDVariable&,
                                                      const NodeView&)) {
  return LossOp(std::move(name), std::move(summary), 2, std::move(attributes),
                [losses](const NodeView& op, const Variables& in) {
                  RequireType(in[1], TypeClass::kFloat);
                  RequireShape(op.input(1), in[0].shape(), "to match the prediction, the target");
                  return losses(in[0], in[1], op);
                });
}

SDVariable ApplyLoss(const OpDescriptor& op, std::vector<Input> inputs, const LossOptions& options,
                     Attributes attributes) {
  if (options.weights.valid()) inputs.emplace_back(options.weights);
  attributes.emplace("reduction", ChoiceName(kReductions, options.reduction));
  return ApplyAll(op, inputs, std::move(attributes)).front();
}

SDVariable WeightsFor(const SDVariable& losses, const SDVariable& weights) {
  RequireWeightsLike(losses, weights);
  return BroadcastAs(CastLike(weights, losses), losses.shape(), "the weights");
}

SDVariable ReduceLosses(const SDVariable& losses, const SDVariable& weights, Reduction reduction) {
  SDVariable weighted = weights.valid() ? ChainMul(weights, losses) : losses;
  if (reduction == Reduction::kNone) return weighted;
  if (reduction == Reduction::kSum) return Sum(weighted);
  const bool by_weight = reduction == Reduction::kMean;
  if (!weights.valid()) {
    return by_weight ? Mean(losses) : Sum(losses) / MaxDim(Product(losses.shape()), 1);
  }
  const SDVariable divisor = Sum(by_weight ? weights : CastLike(NotEqual(weights, 0), weights));
  const SDVariable is_zero = Equal(divisor, 0);
  return Select(is_zero, 0, Sum(weighted) / Select(is_zero, 1, divisor));
}

double CheckedSmoothing(double smoothing) {
  if (!(smoothing >= 0 && smoothing <= 1)) {
    Fail(ErrorCode::kInvalidArgument, "label_smoothing must lie in [0, 1], not ", smoothing, ".");
  }
  return smoothing;
}

}  // namespace cotangent
