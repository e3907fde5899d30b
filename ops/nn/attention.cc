#include "cotangent/ops/nn/attention.h"

#include "cotangent/core/lists.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/attention_node.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/random/keys.h"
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

// The shape that the key must have: that of the query, but for its tokens and perhaps its heads.
Dims KeyShape(const SDVariable& query, const SDVariable& key) {
  Dims shape = WithLastTwo(query.shape(), key.dim(-2), query.dim(-1));
  if (query.rank() < 3 || key.rank() != query.rank()) return shape;
  const Dim& heads = query.dim(-3);
  const Dim& key_heads = key.dim(-3);
  if (heads.is_constant() && key_heads.is_constant() && heads != key_heads &&
      (key_heads == 0 || heads.value() % key_heads.value() != 0)) {
    Fail(ErrorCode::kShapeMismatch, "the key's heads must divide the query's, but ", query, " and ",
         key, ".\nThe heads are the axis before the tokens.");
  }
  shape.end()[-3] = key_heads;
  return shape;
}

void CheckSettings(const AttentionSettings& settings, const SDVariable& query, const Dims& scores) {
  for (const SDVariable& mask : settings.masks) {
    // In mixed precision a mask stays in float32, where a huge negative score is still finite.
    const bool is_wide = mask.dtype() == DataType::kFloat32 && SizeOf(query.dtype()) == 2;
    if (mask.dtype() != DataType::kBool && !is_wide) RequireSameType(query, mask);
    RequireBroadcastsTo(mask, scores, "the mask");
  }
  if (!settings.causal && settings.causal_offset != 0) {
    Fail(ErrorCode::kInvalidArgument, "a causal offset needs `causal` to be set.");
  }
  if (!(settings.dropout >= 0 && settings.dropout < 1)) {
    Fail(ErrorCode::kInvalidArgument, "the rate of dropout must be at least 0 and below 1, not ",
         settings.dropout, ".");
  }
  if (settings.dropout != 0) {
    RequireKey(settings.random_key);
    RequireBoolScalar(settings.training);
  }
}

// Checks all but the value.
TensorType WeightsType(const NodeView& op) {
  const SDVariable query = op.input(0);
  const SDVariable key = op.input(1);
  RequireFloats({query, key});
  for (const SDVariable& x : {query, key}) RequireRank(x, 2, Arity::kAny, "[..., tokens, width]");
  RequireShape(key, KeyShape(query, key), "the key");
  const Dims scores = WithLastTwo(query.shape(), query.dim(-2), key.dim(-2));
  CheckSettings(AttentionSettings::Of(op), query, scores);
  return {query.dtype(), scores};
}

Types AttentionType(const NodeView& op) {
  const TensorType weights = WeightsType(op);
  const SDVariable key = op.input(1);
  const SDVariable value = op.input(2);
  RequireSameType(op.input(), value);
  RequireRank(value, 2, Arity::kAny, "[..., tokens, width]");
  RequireShape(value, WithLastTwo(key.shape(), key.dim(-2), value.dim(-1)), "the value");
  return {{weights.dtype, WithLastTwo(weights.shape, op.input().dim(-2), value.dim(-1))}};
}

// Keys or values, with each head repeated for its group of the query's heads.
SDVariable ForEachQueryHead(const SDVariable& x, const SDVariable& query) {
  if (x.rank() < 3 || x.dim(-3) == query.dim(-3)) return x;
  Dims shape = x.shape();
  Dims grouped = shape;
  grouped.insert(grouped.end() - 2, query.dim(-3) / MaxDim(x.dim(-3), 1));
  shape.end()[-3] = query.dim(-3);
  return Reshape(BroadcastTo(ExpandDims(x, {-3}), grouped), shape);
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

SDVariable Normalized(const SDVariable& scores, const AttentionSettings& settings) {
  if (settings.zero_nan_rows) {
    const SDVariable weights = Softmax(scores);
    return Select(IsNan(weights), 0, weights);
  }
  if (!settings.zero_blind_rows) return Softmax(scores);
  const SDVariable peak = Max(WithoutEmptyAxes(scores, {-1}, kHidden), -1, {.keep_dims = true});
  const SDVariable blind = Equal(peak, kHidden);
  return Select(blind, 0, Softmax(Select(blind, 0, scores)));
}

// `in` stands for the node's inputs, of which the masks start at `first_mask`.
SDVariable Weights(const NodeView& op, const Variables& in, size_t first_mask) {
  const AttentionSettings settings = AttentionSettings::Of(op);
  SDVariable scores = Apply(kAttentionScores, {in[0], ForEachQueryHead(in[1], in[0])});
  const Dim width = MaxDim(in[0].dim(-1), 1);
  scores *= settings.scale > 0 ? Operand(settings.scale)
                               : Rsqrt(DimValues(op.ir(), {width}, scores.dtype()));
  for (const SDVariable& mask : Part(in, first_mask, settings.masks.size())) {
    scores = IsFloat(mask.dtype()) ? scores + mask : Select(mask, scores, settings.hidden_score);
  }
  if (settings.causal) {
    SDVariable last_seen = Arange(op.ir(), scores.dim(-2), DataType::kInt64);
    if (settings.causal_offset != 0) last_seen += settings.causal_offset;
    const SDVariable keys = Arange(op.ir(), scores.dim(-1), DataType::kInt64);
    scores = Select(keys <= ExpandDims(last_seen, {1}), scores, kHidden);
  }
  SDVariable weights = Normalized(scores, settings);
  if (settings.dropout == 0) return weights;
  const SDVariable kept = Apply(ops::kDropoutMask, {in.end()[-2]},
                                {{"rate", settings.dropout}, {"shape", weights.shape()}});
  return Apply(ops::kDropout, {weights, kept, in.back()}, {{"scale", 1 / (1 - settings.dropout)}});
}

const auto& kAttentionAttributes =
    *new std::vector<AttributeSpec>{{"causal", AttributeType::kBool},
                                    {"scale", AttributeType::kFloat},
                                    {"causal_offset", AttributeType::kDim, Dim(0)},
                                    {"dropout", AttributeType::kFloat, 0.0},
                                    {"hidden_score", AttributeType::kFloat, kHidden},
                                    {"zero_blind_rows", AttributeType::kBool, true},
                                    {"zero_nan_rows", AttributeType::kBool, false}};

const OpDescriptor& kAttention = FusedOp({
    .name = "attention",
    .summary = "softmax(scale * query key^T) value. A scale of 0 means 1 / sqrt(width).",
    .operands = {3, 7},
    .attributes = kAttentionAttributes,
    .infer = AttentionType,
    .decompose =
        [](const NodeView& op, const Variables& narrow) {
          return InWideFloat(narrow, [&](const Variables& in) {
            return Variables{MatMul(Weights(op, in, 3), ForEachQueryHead(in[2], in[0]))};
          });
        },
    .multiplies = true,
});

const OpDescriptor& kAttentionWeights = RegisterOp({
    .name = "attention_weights",
    .summary = "softmax(scale * query key^T), where a scale of 0 means 1 / sqrt(width).",
    .operands = {2, 6},
    .attributes = kAttentionAttributes,
    .infer = [](const NodeView& op) -> Types { return {WeightsType(op)}; },
    .decompose =
        [](const NodeView& op, const Variables& narrow) {
          return InWideFloat(narrow,
                             [&](const Variables& in) { return Variables{Weights(op, in, 2)}; });
        },
});

SDVariable Attend(const OpDescriptor& op, const std::vector<Input>& inputs,
                  const AttentionOptions& options) {
  Ir& ir = *BeforeNode(op, inputs[0].location(), [&] { return &inputs[0].ir(); });
  const Ir::Transaction transaction(ir);
  const Ir::ScopedOrigin origin(ir, inputs[0].location());
  return AttentionSettings::From(options, inputs[0]).Apply(op, inputs);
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
