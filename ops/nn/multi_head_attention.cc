#include <array>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/ops/nn/attention_node.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// `shape` with its last `count` sizes replaced.
Dims EndingIn(const Dims& shape, size_t count, const Dims& end) {
  return Joined(Part(shape, 0, shape.size() - count), end);
}

// From [..., tokens, heads * width] to [..., heads, tokens, width], and back.
SDVariable SplitHeads(const SDVariable& x, int64_t heads) {
  return SwapAxes(Reshape(x, EndingIn(x.shape(), 1, {heads, x.dim(-1) / heads})), -2, -3);
}

SDVariable JoinHeads(const SDVariable& x) {
  return Reshape(SwapAxes(x, -2, -3), EndingIn(x.shape(), 3, {x.dim(-2), x.dim(-3) * x.dim(-1)}));
}

void CheckInputs(const Variables& inputs, const AttentionProjections& projections, int64_t heads,
                 int64_t key_heads, const SDVariable& key_mask) {
  RequireAtLeast({heads, key_heads}, 1, "the number of heads");
  for (const SDVariable& x : inputs) RequireRank(x, 2, Arity::kAny, "[..., tokens, features]");
  const std::array all = {projections.query, projections.key, projections.value,
                          projections.output};
  for (const SDVariable& weights : all) {
    if (!weights.valid()) Fail(ErrorCode::kInvalidArgument, "give all four projections.");
    RequireRank(weights, 2, 2, "[inputs, outputs]");
  }
  RequireDivisible(projections.query, 1, heads, "heads");
  RequireDivisible(projections.key, 1, key_heads, "heads");
  RequireDivisible(projections.value, 1, key_heads, "heads");
  if (key_mask.valid()) {
    RequireType(key_mask, TypeClass::kCastable);
    RequireShape(key_mask, EndingIn(inputs[1].shape(), 1, {}), "the key mask");
  }
}

}  // namespace

MultiHeadAttentionResult MultiHeadAttention(const Input& query, const Input& key,
                                            const Input& value,
                                            const AttentionProjections& projections, int64_t heads,
                                            const MultiHeadAttentionOptions& options) {
  const std::source_location location = query.location();
  const int64_t key_heads = options.key_heads.value_or(heads);
  BeforeNode(ops::kAttention, location, [&] {
    CheckInputs({query, key, value}, projections, heads, key_heads, options.key_mask);
  });
  const Ir::Transaction transaction(query.ir());
  const Ir::ScopedOrigin origin(query.ir(), location);
  const AttentionProjections& p = projections;
  const Input queries = {SplitHeads(Projected(query, p.query, p.query_bias), heads), location};
  const SDVariable keys = SplitHeads(Projected(key, p.key, p.key_bias), key_heads);
  const SDVariable values = SplitHeads(Projected(value, p.value, p.value_bias), key_heads);
  // Both results have the one random key, and so they drop the same weights.
  AttentionSettings settings =
      AttentionSettings::From({options.causal, options.scale, options.mask, options.causal_offset,
                               options.dropout, options.training},
                              queries);
  if (options.key_mask.valid())
    settings.masks.push_back(ExpandDims(Cast(options.key_mask, DataType::kBool), {-3, -2}));
  const SDVariable attended = settings.Apply(ops::kAttention, {queries, keys, values});
  return {Projected(JoinHeads(attended), p.output, p.output_bias),
          settings.Apply(ops::kAttentionWeights, {queries, keys})};
}

}  // namespace cotangent
