// ONNX Runtime's GroupQueryAttention. Each example fills its cache from the start, and has its own
// length, so the cache may be longer than any of them.

#include <cmath>
#include <limits>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/microsoft/heads.h"

namespace cotangent::onnx {
namespace {

enum Slot : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kLongest,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
  kSlots,
};

constexpr DataType kIndex = DataType::kInt64;
constexpr double kHidden = -std::numeric_limits<double>::infinity();

void RequireSupport(const Op& op) {
  RefuseInput(op, kKeyScale, "k_scale");
  RefuseInput(op, kValueScale, "v_scale");
  RefuseInput(op, kQueryLengths, "query_seqlens");
  for (const char* name : {"kv_cache_bit_width", "qk_output", "sliding_window_cache"}) {
    RefuseFlag(op, name);
  }
  for (const char* name : {"k_quant_type", "v_quant_type"}) op.Choice<bool>(name, {{"NONE", true}});
}

// Without a key and a value, the query's input holds all three side by side.
Heads NewHeads(const Op& op) {
  const int64_t heads = CountOf(op, "num_heads");
  const int64_t key_heads = CountOf(op, "kv_num_heads");
  if (heads % key_heads != 0) {
    Fail(ErrorCode::kCorruptData, "its kv_num_heads, ", key_heads, ", must divide its num_heads, ",
         heads, ".");
  }
  Variables parts;
  if (op.HasInput(kKey) || op.HasInput(kValue)) {
    parts = {op[kQuery], op[kKey], op[kValue]};
  } else {
    const Dim width = op[kQuery].dim(-1) / (heads + (2 * key_heads));
    parts = SplitSizes(op[kQuery], {heads * width, key_heads * width, key_heads * width}, -1);
  }
  Heads result = {SplitHeads(parts[0], heads), SplitHeads(parts[1], key_heads),
                  SplitHeads(parts[2], key_heads)};
  if (op.HasInput(kQueryNorm) || op.HasInput(kKeyNorm)) {
    const double epsilon = op.Get("qk_norm_epsilon", 1e-6);
    result.query = RmsNorm(result.query, op[kQueryNorm], {op.Get("q_norm_epsilon", epsilon)});
    result.key = RmsNorm(result.key, op[kKeyNorm], {op.Get("k_norm_epsilon", epsilon)});
  }
  return result;
}

// Where the new tokens go.
struct Placement {
  SDVariable is_prompt;  // Then they start at 0, and the shorter examples end in padding.
  SDVariable starts;     // [batch, 1]
  SDVariable ends;       // [batch, 1], after the last token that is not padding.
  SDVariable positions;  // [batch, tokens]
};

Placement PlacementOf(const Op& op, const Dim& batch, const Dim& tokens) {
  const SDVariable is_prompt = Equal(As(Scalar(op[kLongest]), kIndex), tokens);
  const SDVariable ends = Reshape(As(op[kLastPositions], kIndex), {batch, 1}) + 1;
  SDVariable starts = Select(is_prompt, 0, ends - tokens);
  const Dim cached = op.HasInput(kPastKey) ? op[kPastKey].dim(2) : 0;
  starts = Check(starts, And(starts >= 0, starts <= cached),
                 "seqlens_k + 1 must count the new tokens, and no more others than the cache has");
  return {is_prompt, starts, ends, starts + Arange(op.ir(), tokens, kIndex)};
}

void Rotate(const Op& op, const Placement& placement, Heads& heads) {
  SDVariable positions = placement.positions;
  if (op.HasInput(kPositions)) {
    // In a prompt only the first of them counts, and the others follow from it.
    const SDVariable given = As(op[kPositions], kIndex);
    RequireRank(given, 2, 2, "[batch, tokens]");
    positions = Select(placement.is_prompt, positions + At(At(given, 0), 0), given);
  }
  const SDVariable cos = Gather(op[kCos], positions);
  const SDVariable sin = Gather(op[kSin], positions);
  const Pairing pairing = op.Flag("rotary_interleaved") ? Pairing::kInterleaved : Pairing::kHalves;
  heads.query = Rotated(heads.query, cos, sin, pairing);
  heads.key = Rotated(heads.key, cos, sin, pairing);
}

// A cache of that length, in which each example has its old tokens, the new ones, and then zeros.
SDVariable Appended(const SDVariable& past, const SDVariable& fresh, const SDVariable& starts,
                    const Dim& length) {
  Ir& ir = past.ir();
  const Dims maps = Sizes(fresh, 0, 2);
  const SDVariable zeros = Full(ir, {fresh.dtype(), {maps[0], maps[1], 1, fresh.dim(3)}}, 0);
  const SDVariable all = Concat({past, fresh, zeros}, 2);
  const SDVariable slots = Arange(ir, length, kIndex);
  const SDVariable tokens =
      Select(slots < starts, slots, Minimum(slots - starts, fresh.dim(2)) + past.dim(2));
  const SDVariable firsts = Reshape(Arange(ir, Product(maps), kIndex), {maps[0], maps[1], 1});
  return Gather(Flatten(all, 3), (firsts * all.dim(2)) + ExpandDims(tokens, {1}));
}

// Bools that broadcast to [batch, 1, queries, keys].
SDVariable SeenKeys(const Op& op, const Placement& placement, const Dim& length) {
  const SDVariable keys = Arange(op.ir(), length, kIndex);
  const SDVariable own = ExpandDims(placement.positions, {1, 3});
  SDVariable seen = keys < ExpandDims(placement.ends, {1, 3});
  if (op.Get<int64_t>("causal", 1) != 0) seen = And(seen, keys <= own);
  if (op.Get<int64_t>("local_window_size", -1) == -1) return seen;
  return And(seen, keys > own - CountOf(op, "local_window_size"));
}

// Bools, or what is added to the scores.
SDVariable MaskOf(const Op& op, const Placement& placement, const Dim& length) {
  SDVariable seen = SeenKeys(op, placement, length);
  if (!op.HasInput(kBias)) return seen;
  const SDVariable bias = op[kBias];
  RequireRank(bias, 4, 4, "[batch or 1, heads or 1, queries, keys]");
  const SDVariable padded = Pad(bias, Dims(4), {0, 0, 0, MaxDim(length - bias.dim(3), 0)});
  const SDVariable fitted =
      EnsureShape(Slice(padded, 3, {0, length}), {bias.dim(0), bias.dim(1), bias.dim(2), length});
  return Select(seen, fitted, kHidden);
}

// Attention that our fused op cannot express. Scores pass through cap tanh(score / cap), and a sink
// is one more score in each row, which has no value.
SDVariable SpeltOut(const Op& op, const Heads& heads, const SDVariable& mask) {
  const auto for_each_query_head = [&](const SDVariable& x) {
    return Repeat(Widened(x), heads.query.dim(1) / x.dim(1), 1);
  };
  SDVariable scores = MatMul(Widened(heads.query), SwapAxes(for_each_query_head(heads.key), 2, 3));
  const double scale = ScaleOf(op);
  scores *=
      scale > 0 ? Operand(scale) : Rsqrt(ScalarOf(op.ir(), heads.query.dim(3), scores.dtype()));
  if (const double cap = op.Get("softcap", 0.0); cap > 0) scores = Tanh(scores / cap) * cap;
  scores = IsFloat(mask.dtype()) ? scores + Widened(mask) : Select(mask, scores, kHidden);
  SDVariable weights;
  if (op.HasInput(kSinks) || op.Get<int64_t>("smooth_softmax", 0) == 1) {
    SDVariable sinks =
        Full(op.ir(), {scores.dtype(), {scores.dim(0), scores.dim(1), scores.dim(2), 1}}, 0);
    if (op.HasInput(kSinks)) sinks += Along(Widened(op[kSinks]), 1, 4);
    weights = SplitSizes(Softmax(Concat({scores, sinks}, 3)), {scores.dim(3), 1}, 3).front();
  } else {
    // With a window, a query in the padding may see no key.
    const SDVariable blind = Equal(Max(scores, 3, {.keep_dims = true}), kHidden);
    weights = Select(blind, 0, Softmax(Select(blind, 0, scores)));
  }
  return As(MatMul(weights, for_each_query_head(heads.value)), heads.query.dtype());
}

SDVariable Attend(const Op& op, const Heads& heads, const SDVariable& mask) {
  const double cap = op.Get("softcap", 0.0);
  if (!(cap >= 0 && std::isfinite(cap))) {
    Fail(ErrorCode::kCorruptData, "its softcap must be finite and not negative, but is ", cap, ".");
  }
  if (cap > 0 || op.HasInput(kSinks) || op.Get<int64_t>("smooth_softmax", 0) == 1) {
    return SpeltOut(op, heads, mask);
  }
  AttentionOptions options = {.mask = mask};
  if (ScaleOf(op) > 0) options.scale = ScaleOf(op);
  return Attention(heads.query, heads.key, heads.value, options);
}

Variables GroupQueryAttention(const Op& op) {
  RequireSupport(op);
  Heads heads = NewHeads(op);
  const bool has_cache = op.HasInput(kPastKey) || op.HasInput(kPastValue);
  if (has_cache) {
    for (const Slot slot : {kPastKey, kPastValue}) {
      RequireRank(op[slot], 4, 4, "[batch, heads, tokens, width]");
    }
  }
  const Placement placement = PlacementOf(op, heads.query.dim(0), heads.query.dim(2));
  if (op.Flag("do_rotary")) Rotate(op, placement, heads);
  if (has_cache) {
    const Dim length = MaxDim(op[kPastKey].dim(2), op.DimOf(kLongest));
    heads.key = Appended(op[kPastKey], heads.key, placement.starts, length);
    heads.value = Appended(op[kPastValue], heads.value, placement.starts, length);
  }
  const SDVariable mask = MaskOf(op, placement, heads.key.dim(2));
  return {JoinHeads(Attend(op, heads, mask)), heads.key, heads.value};
}

}  // namespace

DomainOps GroupQueryAttentionOps() {
  return {{{"GroupQueryAttention", GroupQueryAttention},
           kSlots,
           {"causal", "do_rotary", "k_norm_epsilon", "k_quant_type", "kv_cache_bit_width",
            "kv_num_heads", "local_window_size", "num_heads", "q_norm_epsilon", "qk_norm_epsilon",
            "qk_output", "rotary_interleaved", "scale", "sliding_window_cache", "smooth_softmax",
            "softcap", "v_quant_type"}}};
}

}  // namespace cotangent::onnx
