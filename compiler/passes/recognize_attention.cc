// Attention, as exporters and models spell it out:
//
//   dropout(guard(softmax(masks(scale * query key^T)))) value
//
// Only the two products and the softmax are required. The scale may be on the scores, the query or
// the key, and the key and the value may have had their heads repeated. The node that replaces all
// this keeps its meaning for a row that is wholly masked: NaN, or zeros under the guard, or even
// weights where the mask is finite.

#include <optional>
#include <utility>

#include "cotangent/compiler/passes/known_number.h"
#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/attention_node.h"

namespace cotangent {
namespace {

using namespace patterns;

Pattern Number() {
  return Where(Any(), [](const SDVariable& x) { return KnownNumber(x).has_value(); });
}

// One number. A known one that is negative or extreme stays where it is: as part of the op's scale
// it could overflow where it did not before.
Pattern Factor() {
  return Where(Any(), [](const SDVariable& x) {
    const std::optional<double> factor = KnownNumber(x);
    return factor ? *factor > 0x1p-20 && *factor < 0x1p20 : x.shape() == Dims(x.rank(), 1);
  });
}

// What matches `inner`, perhaps multiplied or divided by a number.
struct MaybeScaled {
  explicit MaybeScaled(const Pattern& inner)
      : pattern((inner * factor) | (inner / divisor) | inner) {}

  // Returns `x` with the same scaling. A known number goes into `scale` instead.
  SDVariable MoveTo(const SDVariable& x, double& scale, const Match& match) const {
    const bool divides = match[divisor].valid();
    const SDVariable number = match[divides ? divisor : factor];
    if (!number.valid()) return x;
    const std::optional<double> known = KnownNumber(number);
    if (!known) return divides ? x / number : x * number;
    scale *= divides ? 1 / *known : *known;
    return x;
  }

  Pattern factor = Factor();
  Pattern divisor = Factor();
  Pattern pattern;
};

// In 16 bits, a mask whose last place is 8 or more absorbs the scores, so a row that it hides
// wholly has even weights. The fused op adds in float32, where such a mask has to be larger to do
// the same.
SDVariable AbsorbingInFloat32(const SDVariable& mask) {
  const SDVariable wide = Cast(mask, DataType::kFloat32);
  const double absorbing = mask.dtype() == DataType::kFloat16 ? -0x1p13 : -0x1p10;
  const SDVariable grows = And(wide <= absorbing, wide > -0x1p60);
  return wide + Select(grows, StopGradient(wide) * 0x1p40, 0);
}

// Scores, perhaps with a mask that is added to them, or that selects a number in their place.
struct MaybeMasked {
  explicit MaybeMasked(Pattern inner)
      : scores(std::move(inner)),
        regrouped(Op(ops::kReshape, {scores})),
        regrouped_sum(regrouped + bias),
        pattern((scores + bias) | Op(ops::kReshape, {regrouped_sum}) |
                Op(ops::kSelect, {visible, scores, filler}) |
                Op(ops::kSelect, {hidden, filler, scores}) | scores) {}

  // Returns whether the settings can express this mask after those that they have.
  bool AddTo(AttentionSettings& settings, const Match& match) const {
    if (SDVariable mask = match[bias]; mask.valid()) {
      if (SizeOf(mask.dtype()) == 2) mask = AbsorbingInFloat32(mask);
      if (match[regrouped].valid()) {
        if (match[pattern].shape() != match[scores].shape()) return false;
        mask = Reshape(BroadcastTo(mask, match[regrouped_sum].shape()), match[scores].shape());
      }
      settings.masks.push_back(mask);
      return true;
    }
    if (!match[filler].valid()) return true;
    const double score = KnownNumber(match[filler]).value_or(0);
    const bool follows_a_bool = !settings.masks.empty() && !IsFloat(settings.masks[0].dtype());
    if (follows_a_bool && score != settings.hidden_score) return false;
    settings.hidden_score = score;
    settings.masks.push_back(match[visible].valid() ? match[visible] : Not(match[hidden]));
    return true;
  }

  Pattern bias = Any();
  Pattern visible = Any();
  Pattern hidden = Any();
  Pattern filler = Number();
  Pattern scores;
  // Windowed models split the batch into images and windows, add a mask, and merge them again.
  Pattern regrouped;
  Pattern regrouped_sum;
  Pattern pattern;
};

// The operands of the products are simplified by walking back from them. What the walk passes may
// have other users, and is then computed for those.

// The node that computes `x`, past any that only pass their input on.
std::optional<NodeView> SourceOf(SDVariable x) {
  while (IsOneOf(x.op(), {ops::kIdentity, ops::kCast, ops::kEnsureShape}) &&
         ProducerOf(x)->input().type() == x.type()) {
    x = ProducerOf(x)->input();
  }
  return ProducerOf(x);
}

// `x` without a constant factor, which goes into `scale`.
SDVariable Unscaled(const SDVariable& x, double& scale) {
  static const auto& kInner = *new Pattern(Any());
  static const auto& kScaled = *new MaybeScaled(kInner);
  SDVariable inner = x;
  FindMatch(kScaled.pattern, x, {.skip_copies = true}, [&](const Match& match) {
    const SDVariable number =
        match[match[kScaled.factor].valid() ? kScaled.factor : kScaled.divisor];
    if (!number.valid() || !KnownNumber(number) || match[kInner].type() != x.type()) return false;
    inner = kScaled.MoveTo(match[kInner], scale, match);
    return true;
  });
  return inner;
}

Dims Leading(const Dims& shape, size_t dropped) { return Part(shape, 0, shape.size() - dropped); }
Dims LastTwo(const SDVariable& x) { return Part(x.shape(), x.rank() - 2); }

// What `x` is, if `x` is a reshape that leaves its matrices whole, and otherwise `x` itself.
SDVariable BeforeRestacking(const SDVariable& x) {
  const std::optional<NodeView> op = SourceOf(x);
  const bool restacks =
      op && op->Is(ops::kReshape) && op->input().rank() >= 2 && LastTwo(op->input()) == LastTwo(x);
  return restacks ? op->input() : x;
}

// `x` with its last two axes swapped. If `x` is such a transpose already, this finds its source,
// even where an exporter has merged the leading axes around the transpose.
SDVariable Untransposed(const SDVariable& x) {
  const auto swapped = [](Dims dims) {
    std::swap(dims.end()[-2], dims.back());
    return dims;
  };
  const std::optional<NodeView> op = SourceOf(BeforeRestacking(x));
  if (op && op->Is(ops::kTranspose) &&
      op->Get<Dims>("axes") == swapped(ToDims(AxesInOrder(op->input().rank())))) {
    for (const SDVariable& source : {op->input(), BeforeRestacking(op->input())}) {
      if (source.shape() == swapped(x.shape())) return source;
    }
  }
  return SwapAxes(x, -1, -2);
}

// If `x` is [..., heads * group, tokens, width] and repeats each head for a group, then those heads
// as [..., heads, 1, tokens, width].
std::optional<SDVariable> UnrepeatedHeads(const SDVariable& x) {
  const SDVariable grouped = BeforeRestacking(x);
  const std::optional<NodeView> op = SourceOf(grouped);
  if (x.rank() < 3 || grouped.rank() != x.rank() + 1 ||
      Leading(grouped.shape(), 4) != Leading(x.shape(), 3) || !op ||
      !op->IsOneOf({ops::kBroadcastTo, ops::kTile})) {
    return std::nullopt;
  }
  Dims once = grouped.shape();
  once.end()[-3] = 1;
  if (op->input().shape() != once) return std::nullopt;
  return op->input();
}

SDVariable WithShape(const SDVariable& x, const Dims& shape) {
  return x.shape() == shape ? x : BroadcastTo(x, shape);
}

// The op does not broadcast, so this brings the three to the leading axes of the result, and to the
// sizes that the masks have given the scores. Heads that are only repeated are left to grouping.
std::vector<Input> Aligned(const SDVariable& query, SDVariable key, SDVariable value,
                           const Dims& result, const Dim& keys) {
  const Dims leading = Leading(result, 2);
  Dims key_leading = leading;
  const std::optional<SDVariable> key_heads = UnrepeatedHeads(key);
  const std::optional<SDVariable> value_heads = UnrepeatedHeads(value);
  const auto has_one_head = [](const SDVariable& x) { return x.rank() < 3 || x.dim(-3) == 1; };
  if (key_heads && value_heads && key_heads->dim(-4) == value_heads->dim(-4) &&
      key.dim(-3) == leading.back() && value.dim(-3) == leading.back()) {
    key = Squeeze(*key_heads, {-3});
    value = Squeeze(*value_heads, {-3});
    key_leading.back() = key.dim(-3);
  } else if (!leading.empty() && has_one_head(key) && has_one_head(value)) {
    key_leading.back() = 1;
  }
  return {WithShape(query, Joined(leading, {result.end()[-2], query.dim(-1)})),
          WithShape(key, Joined(key_leading, {keys, key.dim(-1)})),
          WithShape(value, Joined(key_leading, {keys, value.dim(-1)}))};
}

// Whether `x` broadcasts along one of the result's axes, other than the last `spared`.
bool IsRepeated(const SDVariable& x, const Dims& result, int spared) {
  for (int axis = spared + 1; axis <= std::ssize(result); ++axis) {
    if (result.end()[-axis] != 1 && (axis > x.rank() || x.dim(-axis) == 1)) return true;
  }
  return false;
}

// The op takes a key and a value for each example. So it does not pay if it would compute the same
// scores several times, or if examples share keys and values that are larger than their scores.
bool Pays(const SDVariable& scores, const SDVariable& key, const SDVariable& value,
          const Dims& result) {
  if (IsRepeated(scores, result, 2)) return false;
  if (!IsRepeated(key, result, 3) && !IsRepeated(value, result, 3)) return true;
  const Dim spare_queries = scores.dim(-2) - MaxDim(key.dim(-1), value.dim(-1));
  return spare_queries.is_constant() && spare_queries.value() >= 0;
}

class AttentionPattern {
 public:
  const Pattern& pattern() const { return output_; }

  SDVariable Replace(const Match& match) const {
    const SDVariable scores = match[softmax_];
    const int64_t axis = match.NodeOf(softmax_).Get<int64_t>("axis");
    const bool are_matrices =
        match[query_].rank() >= 2 && match[key_across_].rank() >= 2 && match[value_].rank() >= 2;
    if (!are_matrices || (axis != -1 && axis != scores.rank() - 1)) return {};

    AttentionSettings settings = {.scale = 1,
                                  .zero_blind_rows = match[guarded_].valid(),
                                  .zero_nan_rows = match[guarded_].valid()};
    // A guard or a dropout mask could broadcast the weights, which would then differ between
    // copies.
    if (match[final_weights_].shape() != scores.shape() || !AddDropout(settings, match) ||
        !masked_.AddTo(settings, match) || !remasked_.AddTo(settings, match)) {
      return {};
    }
    SDVariable query = Unscaled(match[query_], settings.scale);
    query = rescaled_.MoveTo(scaled_.MoveTo(query, settings.scale, match), settings.scale, match);
    const SDVariable key_across = Unscaled(match[key_across_], settings.scale);
    const SDVariable key = Unscaled(Untransposed(key_across), settings.scale);
    if (!Pays(scores, key, match[value_], match.root().shape())) return {};
    return settings.Apply(ops::kAttention,
                          Aligned(query, key, match[value_], match.root().shape(), scores.dim(-1)));
  }

 private:
  // Returns whether the dropout, if there is any, draws as the op would: once for each weight.
  bool AddDropout(AttentionSettings& settings, const Match& match) const {
    if (!match[kept_].valid()) return true;
    const Dims& shape = match[softmax_].shape();
    settings.dropout = match.NodeOf(kept_).Get<double>("rate");
    settings.random_key = match[random_key_];
    settings.training = match[training_];
    return settings.dropout < 1 && match[kept_].shape() == shape &&
           Leading(shape, 1) == Leading(match.root().shape(), 1) &&
           match.NodeOf(dropped_).Get<double>("scale") == 1 / (1 - settings.dropout);
  }

  Pattern query_ = Any();
  Pattern key_across_ = Any();
  Pattern value_ = Any();
  Pattern random_key_ = Any();
  Pattern training_ = Any();

  MaybeScaled scaled_{Op(ops::kMatmul, {query_, key_across_})};
  MaybeScaled rescaled_{scaled_.pattern};
  MaybeMasked masked_{rescaled_.pattern};
  MaybeMasked remasked_{masked_.pattern};
  Pattern softmax_ = Op(ops::kSoftmax, {remasked_.pattern});
  Pattern guarded_ = Op(ops::kSelect, {Op(ops::kIsNan, {softmax_}), Splat(0), softmax_});
  Pattern weights_ = guarded_ | softmax_;
  Pattern kept_ = MayBeShared(Op(ops::kDropoutMask, {random_key_}));
  Pattern dropped_ = Op(ops::kDropout, {weights_, kept_, training_});
  Pattern final_weights_ = dropped_ | weights_;
  Pattern output_ = Op(ops::kMatmul, {final_weights_, value_});
};

}  // namespace

RewriteRules AttentionRecognition() {
  const AttentionPattern attention;
  return {
      {attention.pattern(), [attention](const Match& match) { return attention.Replace(match); }}};
}

}  // namespace cotangent
