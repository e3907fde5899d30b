#include "cotangent/ops/nn/attention.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

constexpr double kHidden = -kInfinity;

Dims WithLastTwo(Dims shape, const Dim& rows, const Dim& columns) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  return shape;
}

// Checks the query, the key, and the mask if the node has an input at that position.
TensorType WeightsType(const NodeView& op, int mask_position) {
  const SDVariable query = op.input(0);
  const SDVariable key = op.input(1);
  RequireFloats({query, key});
  for (const SDVariable& x : {query, key}) RequireRank(x, 2, Arity::kAny, "[..., tokens, width]");
  RequireShape(key, WithLastTwo(query.shape(), key.dim(-2), query.dim(-1)), "the key");
  const Dims scores = WithLastTwo(query.shape(), query.dim(-2), key.dim(-2));
  if (op.input_count() > mask_position) {
    const SDVariable mask = op.input(mask_position);
    if (mask.dtype() != DataType::kBool) RequireSameType(query, mask);
    RequireBroadcastsTo(mask, scores, "the mask");
  }
  return {query.dtype(), scores};
}

Types AttentionType(const NodeView& op) {
  const TensorType weights = WeightsType(op, 3);
  const SDVariable value = op.input(2);
  RequireSameType(op.input(), value);
  RequireRank(value, 2, Arity::kAny, "[..., tokens, width]");
  RequireShape(value, WithLastTwo(weights.shape, weights.shape.back(), value.dim(-1)), "the value");
  return {{weights.dtype, WithLastTwo(weights.shape, op.input().dim(-2), value.dim(-1))}};
}

SDVariable Scores(const SDVariable& query, const SDVariable& key) {
  return MatMul(query, SwapAxes(key, -1, -2));
}

// An infinite element of a query or a key gives infinite scores. If those are -infinity they have
// no weight, and their zero cotangents must not meet that element. Otherwise the row is NaN anyway.
SDVariable WithoutInfinities(const SDVariable& x) { return Select(Equal(Abs(x), kInfinity), 0, x); }

const OpDescriptor& kAttentionScores = RegisterOp({
    .name = "attention_scores",
    .summary = "query key^T, whose derivatives take an infinite element of either for 0.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      return {Scores(in[0], in[1])};
    },
    .gradient = PerInput([](const Backward& op, int i) {
      const SDVariable g = i == 0 ? op.cotangent() : SwapAxes(op.cotangent(), -1, -2);
      return SumTo(MatMul(g, WithoutInfinities(op.input(1 - i))), op.input(i).shape());
    }),
    .tangent =
        [](const ForwardNode& op) {
          return SumOverInputs(op, [&](int i) {
            const SDVariable other = WithoutInfinities(op.input(1 - i));
            return i == 0 ? Scores(op.tangent(0), other) : Scores(other, op.tangent(1));
          });
        },
    .batch = BatchByBroadcasting,
});

SDVariable Weights(const NodeView& op, const Variables& in, size_t mask_position) {
  SDVariable scores = Apply(kAttentionScores, {in[0], in[1]});
  const double scale = op.Get<double>("scale");
  const Dim width = MaxDim(in[0].dim(-1), 1);
  scores *= scale > 0 ? Operand(scale) : Rsqrt(DimValues(op.ir(), {width}, scores.dtype()));
  if (in.size() > mask_position) {
    const SDVariable& mask = in[mask_position];
    scores = mask.dtype() == DataType::kBool ? Select(mask, scores, kHidden) : scores + mask;
  }
  if (op.Get<bool>("causal")) {
    const SDVariable queries = Arange(op.ir(), scores.dim(-2), DataType::kInt64);
    const SDVariable keys = Arange(op.ir(), scores.dim(-1), DataType::kInt64);
    scores = Select(keys <= ExpandDims(queries, {1}), scores, kHidden);
  }
  const SDVariable peak = Max(WithoutEmptyAxes(scores, {-1}, kHidden), -1, {.keep_dims = true});
  const SDVariable blind = Equal(peak, kHidden);
  return Select(blind, 0, Softmax(Select(blind, 0, scores)));
}

const auto& kAttentionAttributes = *new std::vector<AttributeSpec>{
    {"causal", AttributeType::kBool}, {"scale", AttributeType::kFloat}};

const OpDescriptor& kAttention = FusedOp({
    .name = "attention",
    .summary = "softmax(scale * query key^T) value. A scale of 0 means 1 / sqrt(width).",
    .operands = {3, 4},
    .attributes = kAttentionAttributes,
    .infer = AttentionType,
    .decompose =
        [](const NodeView& op, const Variables& narrow) {
          return InWideFloat(narrow, [&](const Variables& in) {
            return Variables{MatMul(Weights(op, in, 3), in[2])};
          });
        },
    .multiplies = true,
});

const OpDescriptor& kAttentionWeights = RegisterOp({
    .name = "attention_weights",
    .summary = "softmax(scale * query key^T), where a scale of 0 means 1 / sqrt(width).",
    .operands = {2, 3},
    .attributes = kAttentionAttributes,
    .infer = [](const NodeView& op) -> Types { return {WeightsType(op, 2)}; },
    .decompose =
        [](const NodeView& op, const Variables& narrow) {
          return InWideFloat(narrow,
                             [&](const Variables& in) { return Variables{Weights(op, in, 2)}; });
        },
});

SDVariable Attend(const OpDescriptor& op, std::vector<Input> inputs,
                  const AttentionOptions& options) {
  BeforeNode(op, inputs[0].location(), [&] {
    if (options.scale && !(*options.scale > 0)) {
      Fail(ErrorCode::kInvalidArgument, "the scale must be positive, not ", *options.scale, ".");
    }
  });
  if (options.mask.valid()) inputs.emplace_back(options.mask);
  const Attributes attributes = {{"causal", options.causal}, {"scale", options.scale.value_or(0)}};
  return ApplyAll(op, inputs, attributes).front();
}

}  // namespace

SDVariable Attention(const Input& query, const Input& key, const Input& value,
                     const AttentionOptions& options) {
  return Attend(kAttention, {query, key, value}, options);
}

SDVariable AttentionWeights(const Input& query, const Input& key, const AttentionOptions& options) {
  return Attend(kAttentionWeights, {query, key}, options);
}

}  // namespace cotangent
