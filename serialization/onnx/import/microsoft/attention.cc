// ONNX Runtime's Attention, which projects its input, and MultiHeadAttention, which does not.

#include <cmath>
#include <limits>

#include "cotangent/core/lists.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/attention_node.h"
#include "cotangent/ops/nn/bias.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/microsoft/heads.h"

namespace cotangent::onnx {
namespace {

// The score that ONNX Runtime gives a key after the query, where ours would be -infinity.
constexpr double kFutureScore = std::numeric_limits<float>::lowest();

// Which keys the queries see, besides what the attributes say. The mask and the bias are optional.
struct Masking {
  SDVariable padding;
  SDVariable bias;
  Dim past;  // The number of keys that come from a cache.
};

// A vector starts with the end of each example's keys. If it has two entries for each example, the
// starts follow. With three for each and two more, the rest says the same again, as running sums.
SDVariable KeysWithinBounds(const SDVariable& bounds, const Dim& batch, const Dim& keys) {
  const SDVariable positions = Arange(bounds.ir(), keys, bounds.dtype());
  const Dim& count = bounds.dim(0);
  if (count == batch) return positions < ExpandDims(bounds, {1});
  const auto holds = [&](const Dim& condition) {
    return ScalarOf(bounds.ir(), condition, DataType::kInt64) > 0;
  };
  const Dim has_starts = IsEqual(count, 2 * batch);
  const SDVariable checked =
      Check(bounds, holds(IsEqual(count, batch) + has_starts + IsEqual(count, (3 * batch) + 2)),
            "a mask of one axis must have batch, 2 * batch or 3 * batch + 2 entries");
  const SDVariable column = ExpandDims(Pad(checked, {0}, {2 * batch}), {1});
  const auto rows = [&](const Dim& first) {
    return EnsureShape(Slice(column, 0, {first, first + batch}), {batch, 1});
  };
  return And(positions < rows(0), positions >= Select(holds(has_starts), rows(batch), 0));
}

// Bools that broadcast to [batch, heads, queries, keys].
SDVariable UnpaddedKeys(const Heads& heads, const Masking& masking) {
  const SDVariable& mask = masking.padding;
  RequireType(mask, TypeClass::kInteger);
  RequireRank(mask, 1, 4, "bounds, [batch, keys], [batch, queries, keys] or a square for each");
  const Dim keys = heads.key.dim(2);
  if (mask.rank() == 1) return ExpandDims(KeysWithinBounds(mask, heads.key.dim(0), keys), {1, 2});
  if (mask.rank() < 4) return ExpandDims(mask > 0, mask.rank() == 2 ? Dims{1, 2} : Dims{1});
  const Dim queries = heads.query.dim(2);
  const SDVariable corner =
      Slice(Slice(mask, 2, {masking.past, masking.past + queries}), 3, {0, keys});
  return EnsureShape(corner, {mask.dim(0), 1, queries, keys}) > 0;
}

// Bools [queries, keys]. The last query sees every key, even if there are more keys than queries.
SDVariable KeysSoFar(const Heads& heads, const Dim& past) {
  Ir& ir = heads.query.ir();
  const Dim queries = heads.query.dim(2);
  const SDVariable rows = ExpandDims(Arange(ir, queries, DataType::kInt64), {1});
  return Or(Arange(ir, heads.key.dim(2), DataType::kInt64) <= rows + past,
            Equal(rows, queries - 1));
}

// Padding adds mask_filter_value to a score, so a query with only padding still attends to it.
SDVariable Attend(const Op& op, const Heads& heads, const Masking& masking) {
  AttentionSettings settings = {.scale = ScaleOf(op), .zero_blind_rows = false};
  const DataType wide = SizeOf(heads.query.dtype()) == 2 ? DataType::kFloat32 : heads.query.dtype();
  const SDVariable zero = Full(op.ir(), {wide, {}}, 0);
  const double filter = op.Get("mask_filter_value", -10000.0);
  SDVariable mask;
  if (masking.padding.valid()) mask = Select(UnpaddedKeys(heads, masking), zero, filter);
  if (op.Flag("unidirectional")) {
    // A hidden score that is as low as a future one ties with it, which needs an explicit mask.
    const bool may_tie = masking.bias.valid() || (mask.valid() && filter <= kFutureScore);
    if (may_tie || heads.key.dim(2) != masking.past + heads.query.dim(2)) {
      mask = Select(KeysSoFar(heads, masking.past), mask.valid() ? mask : zero, kFutureScore);
    } else {
      settings.causal = true;
      settings.causal_offset = masking.past;
    }
  }
  if (masking.bias.valid()) settings.masks.push_back(masking.bias);
  if (mask.valid()) settings.masks.push_back(mask);
  return JoinHeads(
      settings.Apply(ops::kAttention.descriptor(), {heads.query, heads.key, heads.value}));
}

// Puts the cached keys and values first, and returns their number.
Dim Prepend(const SDVariable& past_key, const SDVariable& past_value, Heads& heads) {
  RequireRank(past_key, 4, 4, "[batch, heads, tokens, width]");
  heads.key = Concat({past_key, heads.key}, 2);
  heads.value = Concat({past_value, heads.value}, 2);
  return past_key.dim(2);
}

// As in GPT-NeoX: pair i of n turns by position / 10000^(i / n).
void Rotate(const Op& op, const Dim& first, Heads& heads) {
  const Dim width =
      op.Flag("rotary_embedding_dim") ? CountOf(op, "rotary_embedding_dim") : heads.query.dim(3);
  const Dim pairs = width / 2;
  constexpr DataType kAngles = DataType::kFloat32;
  const SDVariable rates = Exp(Arange(op.ir(), pairs, kAngles) / pairs * -std::log(10000.0));
  const SDVariable positions = Arange(op.ir(), heads.query.dim(2), kAngles) + first;
  const SDVariable angles = ExpandDims(positions, {1}) * rates;
  const SDVariable cos = Cos(angles);
  const SDVariable sin = Sin(angles);
  heads.query = Rotated(heads.query, cos, sin, Pairing::kHalves);
  heads.key = Rotated(heads.key, cos, sin, Pairing::kHalves);
}

// The weights of the query, the key and the value lie side by side.
Heads Projected(const Op& op) {
  RequireRank(op[1], 2, 2, "[features, query + key + value features]");
  const Dims sizes =
      op.Has("qkv_hidden_sizes") ? op.Ints("qkv_hidden_sizes") : Dims(3, op[1].dim(1) / 3);
  if (sizes.size() != 3) Fail(ErrorCode::kCorruptData, "its qkv_hidden_sizes must have 3 entries.");
  RequireAtLeast(sizes, 1, "qkv_hidden_sizes");
  const SDVariable all = op.HasInput(2) ? Linear(op[0], op[1], op[2]) : MatMul(op[0], op[1]);
  const Variables parts = SplitSizes(all, sizes, -1);
  const int64_t count = CountOf(op, "num_heads");
  return {SplitHeads(parts[0], count), SplitHeads(parts[1], count), SplitHeads(parts[2], count)};
}

Variables SelfAttention(const Op& op) {
  RefuseFlag(op, "past_present_share_buffer");
  RefuseInput(op, 6, "past_sequence_length");
  Heads heads = Projected(op);
  Masking masking = {.padding = op.Optional(3), .bias = op.Optional(5)};
  if (op.HasInput(4)) {
    RequireRank(op[4], 5, 5, "[2, batch, heads, tokens, width]");
    masking.past = op[4].dim(3);
  }
  if (op.Flag("do_rotary")) Rotate(op, masking.past, heads);
  if (op.HasInput(4)) Prepend(At(op[4], 0), At(op[4], 1), heads);
  return {Attend(op, heads, masking), op.Wants(1) ? Stack({heads.key, heads.value}) : SDVariable()};
}

// The `count` arrays of [batch, tokens, heads, count, width], each with its heads joined.
Variables Unpacked(const SDVariable& x, int count) {
  RequireRank(x, 5, 5, "[batch, tokens, heads, 2 or 3, width]");
  RequireShape(x, {x.dim(0), x.dim(1), x.dim(2), count, x.dim(4)}, "the packed input");
  Variables parts;
  for (int i = 0; i < count; ++i) {
    parts.push_back(Reshape(At(x, i, 3), {x.dim(0), x.dim(1), x.dim(2) * x.dim(4)}));
  }
  return parts;
}

// A key and a value whose heads are apart come from a cache, and have had their biases.
Heads GivenHeads(const Op& op) {
  Variables parts = !op.HasInput(1)   ? Unpacked(op[0], 3)
                    : !op.HasInput(2) ? Joined({op[0]}, Unpacked(op[1], 2))
                                      : Variables{op[0], op[1], op[2]};
  RequireRank(parts[0], 3, 3, "[batch, tokens, heads * width]");
  const int64_t count = CountOf(op, "num_heads");
  Variables biases(3);
  if (op.HasInput(3)) {
    RequireRank(op[3], 1, 1, "[query + key + value features]");
    const Dim features = parts[0].dim(2);
    biases = SplitSizes(op[3], {features, features, op[3].dim(0) - (2 * features)}, 0);
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rank() == 4) continue;
    parts[i] = SplitHeads(biases[i].valid() ? BiasAdd(parts[i], biases[i]) : parts[i], count);
  }
  return {parts[0], parts[1], parts[2]};
}

Variables AttentionOfHeads(const Op& op) {
  RefuseInput(op, 8, "past_sequence_length");
  RefuseInput(op, 9, "cache_indirection");
  RefuseOutput(op, 3, "qk");
  Heads heads = GivenHeads(op);
  Masking masking = {.padding = op.Optional(4), .bias = op.Optional(5)};
  if (op.HasInput(6) || op.HasInput(7)) masking.past = Prepend(op[6], op[7], heads);
  return {Attend(op, heads, masking), heads.key, heads.value};
}

}  // namespace

DomainOps AttentionOps() {
  const std::vector<std::string_view> shared = {"mask_filter_value", "num_heads", "scale",
                                                "unidirectional"};
  return {
      {{"Attention", SelfAttention},
       7,
       Joined(shared, {"do_rotary", "past_present_share_buffer", "qkv_hidden_sizes",
                       "rotary_embedding_dim"})},
      {{"MultiHeadAttention", AttentionOfHeads}, 10, shared},
  };
}

}  // namespace cotangent::onnx
