// Rotary embeddings, where a graph spells them out. With a and b the two strands of x, which hold
// the first and the second element of each pair, the usual forms are
//
//   x cos + join(-b, a) sin    and    join(a cos - b sin, a sin + b cos).

#include <algorithm>
#include <array>
#include <optional>

#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/compiler/passes/spellings.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/nn/recognized.h"

namespace cotangent {
namespace {

using namespace patterns;

// One element of each pair of `whole`.
struct Strand {
  SDVariable whole;
  Pairing pairing;
  int64_t element;  // 0 or 1.
};

bool IsAlongLastAxis(const NodeView& op, int rank) {
  return NormalizeAxis(op.Get<int64_t>("axis"), rank) == rank - 1;
}

// The halves of a last axis of size 2 are neighbours, whatever shape the array had before.
Pairing PairingOfHalves(const SDVariable& whole) {
  return whole.dim(-1) == 2 ? Pairing::kInterleaved : Pairing::kHalves;
}

std::optional<Strand> StrandOfSlice(const NodeView& slice) {
  const SDVariable whole = slice.input();
  const Dims& starts = slice.Get<Dims>("starts");
  const Dims& steps = slice.Get<Dims>("steps");
  const SDVariable part = slice.output();
  for (int axis = 0; axis + 1 < whole.rank(); ++axis) {
    if (starts[axis] != 0 || steps[axis] != 1 || part.dim(axis) != whole.dim(axis))
      return std::nullopt;
  }
  if (2 * part.dim(-1) != whole.dim(-1)) return std::nullopt;
  const int64_t element = starts.back() == 0 ? 0 : 1;
  if (steps.back() == 2 && starts.back() == element)
    return Strand{whole, Pairing::kInterleaved, element};
  if (steps.back() == 1 && starts.back() == element * part.dim(-1))
    return Strand{whole, PairingOfHalves(whole), element};
  return std::nullopt;
}

std::optional<Strand> StrandOf(const SDVariable& value) {
  const SDVariable part = BeforeReshapes(value);
  const std::optional<NodeView> op = ProducerOf(part);
  if (!op || !op->IsOneOf({ops::kSlice, ops::kSplit, ops::kGather}) || op->input().rank() == 0)
    return std::nullopt;
  if (op->Is(ops::kSlice)) return StrandOfSlice(*op);
  const SDVariable whole = op->input();
  if (!IsAlongLastAxis(*op, whole.rank())) return std::nullopt;
  if (op->Is(ops::kSplit)) {
    if (op->output_count() != 2 || 2 * part.dim(-1) != whole.dim(-1)) return std::nullopt;
    return Strand{whole, PairingOfHalves(whole), part.Is(op->output(0)) ? 0 : 1};
  }
  const std::optional<double> index = UniformValueOf(op->input(1));
  if (whole.dim(-1) != 2 || op->input(1).rank() > 0 || (index != 0 && index != 1))
    return std::nullopt;
  return Strand{whole, Pairing::kInterleaved, static_cast<int64_t>(*index)};
}

// The array whose strands are `first` and `second`, if `join` pairs its two inputs in the same way
// in rows of that width.
std::optional<Strand> CommonWhole(const SDVariable& first, const SDVariable& second,
                                  const NodeView& join, const Dim& width) {
  // In narrower rows the kernel's vectors would be almost empty.
  constexpr int64_t kLeastWidth = 4;
  std::optional<Strand> a = StrandOf(first);
  const std::optional<Strand> b = StrandOf(second);
  const SDVariable joined = join.output();
  if (!a || !b || a->element != 0 || b->element != 1 || !AreSame(a->whole, b->whole) ||
      !IsAlongLastAxis(join, joined.rank()) || join.input(0).shape() != join.input(1).shape() ||
      a->pairing != PairingOfHalves(joined) || b->pairing != a->pairing ||
      !IsFloat(joined.dtype()) || width / 2 * 2 != width ||
      (width.is_constant() && width.value() < kLeastWidth)) {
    return std::nullopt;
  }
  if (a->pairing == Pairing::kHalves && (a->whole.dim(-1) != width || joined.dim(-1) != width))
    return std::nullopt;
  return a;
}

Pattern MaybeReshaped(const Pattern& x) {
  return x | Op(ops::kReshape, {x}) | Op(ops::kExpandDims, {x}) | Op(ops::kFlatten, {x});
}

Pattern Join(const Pattern& first, const Pattern& second) {
  return Op(ops::kConcat, {first, second}) | Op(ops::kStack, {first, second});
}

RewriteRule WholeRowsRule() {
  const Pattern x = Any();
  const Pattern a = Any();
  const Pattern b = Any();
  const Pattern cos = Any();
  const Pattern sin = Any();
  const Pattern join = Join(MaybeReshaped(Op(ops::kNeg, {b})), a);
  const Pattern turned = MaybeReshaped(join);
  return {x * cos + turned * sin, [=](const Match& match) -> SDVariable {
            const Dims& shape = match[x].shape();
            if (shape.empty() || match[turned].shape() != shape || match.root().shape() != shape)
              return {};
            const std::optional<Strand> source =
                CommonWhole(match[a], match[b], match.NodeOf(join), shape.back());
            if (!source || !AreSame(BeforeReshapes(source->whole), BeforeReshapes(match[x])))
              return {};
            return RotaryEmbedding(match[x], match[cos], match[sin], source->pairing);
          }};
}

// An operand and its table, in one of the four products.
struct Term {
  Pattern strand = Any();
  Pattern table = Any();

  Pattern product() const { return strand * table; }
};

RewriteRule StrandsRule() {
  const Term a_cos;
  const Term b_sin;
  const Term a_sin;
  const Term b_cos;
  const Pattern first = a_cos.product() - b_sin.product();
  const Pattern second = a_sin.product() + b_cos.product();
  const Pattern join = Join(MaybeReshaped(first), MaybeReshaped(second));
  return {join, [=](const Match& match) -> SDVariable {
            Dims shape = match[first].shape();
            const Dims& table = match[a_cos.table].shape();
            const auto fits = [&](const Term& term) {
              return match[term.strand].shape() == shape && match[term.table].shape() == table;
            };
            if (shape.empty() || table.empty() || table.back() != shape.back() ||
                !std::ranges::all_of(std::array{a_cos, b_sin, a_sin, b_cos}, fits)) {
              return {};
            }
            shape.back() = 2 * shape.back();
            const auto whole = [&](const Term& a, const Term& b) {
              return CommonWhole(match[a.strand], match[b.strand], match.NodeOf(join),
                                 shape.back());
            };
            const std::optional<Strand> source = whole(a_cos, b_sin);
            const std::optional<Strand> again = whole(a_sin, b_cos);
            if (!source || !again || !AreSame(source->whole, again->whole)) return {};
            const auto both = [&](const Term& of_first, const Term& of_second) {
              return JoinPairs(match[of_first.table], match[of_second.table], source->pairing);
            };
            return Reshape(RotaryEmbedding(Reshape(source->whole, shape), both(a_cos, b_cos),
                                           both(b_sin, a_sin), source->pairing),
                           match.root().shape());
          }};
}

}  // namespace

RewriteRules RotaryRecognition() { return {WholeRowsRule(), StrandsRule()}; }

}  // namespace cotangent
