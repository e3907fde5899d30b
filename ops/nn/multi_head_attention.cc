#include <array>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/attention.h"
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
                 const SDVariable& key_mask) {
  RequireAtLeast({heads}, 1, "the number of heads");
  for (const SDVariable& x : inputs) RequireRank(x, 2, Arity::kAny, "[..., tokens, features]");
  const std::array all = {projections.query, projections.key, projections.value,
                          projections.output};
  for (const SDVariable& weights : all) {
    if (!weights.valid()) Fail(ErrorCode::kInvalidArgument, "give all four projections.");
    RequireRank(weights, 2, 2, "[inputs, outputs]");
  }
  for (const SDVariable& weights : std::span(all).first(3)) {
    RequireDivisible(weights, 1, heads, "heads");
  }
  if (key_mask.valid()) {
    RequireType(key_mask, TypeClass::kCastable);
    RequireShape(key_mask, EndingIn(inputs[1].shape(), 1, {}), "the key mask");
  }
}

SDVariable BothMasks(const SDVariable& mask, const SDVariable& key_mask) {
  if (!key_mask.valid()) return mask;
  SDVariable visible = ExpandDims(Cast(key_mask, DataType::kBool), {-3, -2});
  if (!mask.valid()) return visible;
  return IsFloat(mask.dtype()) ? Select(visible, mask, -kInfinity) : And(visible, mask);
}

}  // namespace

MultiHeadAttentionResult MultiHeadAttention(const Input& query, const Input& key,
                                            const Input& value,
                                            const AttentionProjections& projections, int64_t heads,
                                            const MultiHeadAttentionOptions& options) {
  const std::source_location location = query.location();
  BeforeNode(ops::kAttention, location,
             [&] { CheckInputs({query, key, value}, projections, heads, options.key_mask); });
  const Ir::Transaction transaction(query.ir());
  const Ir::ScopedOrigin origin(query.ir(), location);
  const AttentionProjections& p = projections;
  const Input queries = {SplitHeads(Projected(query, p.query, p.query_bias), heads), location};
  const SDVariable keys = SplitHeads(Projected(key, p.key, p.key_bias), heads);
  const SDVariable values = SplitHeads(Projected(value, p.value, p.value_bias), heads);
  const AttentionOptions each = {options.causal, options.scale,
                                 BothMasks(options.mask, options.key_mask)};
  return {Projected(JoinHeads(Attention(queries, keys, values, each)), p.output, p.output_bias),
          AttentionWeights(queries, keys, each)};
}

}  // namespace cotangent
