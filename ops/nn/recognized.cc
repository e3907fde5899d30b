#include "cotangent/ops/nn/recognized.h"

#include <array>
#include <numbers>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/rules/choices.h"

namespace cotangent {
namespace {

constexpr std::array<std::string_view, 2> kGates = {"erf", "sigmoid"};

bool HasErfGate(const NodeView& op) { return ChoiceOf<Gate>(op, "gate", kGates) == Gate::kErf; }

// u with `weight` 1, and x du/dx with `weight` 3.
SDVariable GateArgument(const NodeView& op, const SDVariable& x, double weight) {
  const double linear = FiniteAttribute(op, "linear");
  const double cubic = FiniteAttribute(op, "cubic");
  return cubic == 0 ? x * linear : x * (linear + weight * cubic * Square(x));
}

SDVariable GateOf(const NodeView& op, const SDVariable& u) {
  return HasErfGate(op) ? 0.5 * Erf(u) + 0.5 : Sigmoid(u);
}

// g (gate(u) + gate'(u) x du/dx), from x alone, so that no other value stays live.
SDVariable ChainThroughGate(const SDVariable& g, const NodeView& op) {
  return ChainMul(g, InWideFloat(op.input(), [&](const SDVariable& x) {
                    const SDVariable u = GateArgument(op, x, 1);
                    const SDVariable gate = GateOf(op, u);
                    const SDVariable slope = HasErfGate(op)
                                                 ? Exp(-Square(u)) * std::numbers::inv_sqrtpi
                                                 : gate * (1 - gate);
                    return gate + ChainMul(slope, GateArgument(op, x, 3));
                  }));
}

const OpDescriptor& kSelfGated = RegisterOp({
    .name = "self_gated",
    .summary = "x gate(linear x + cubic x^3), which stands for a spelled-out GELU or SiLU.",
    .attributes = {{"gate", AttributeType::kString},
                   {"linear", AttributeType::kFloat},
                   {"cubic", AttributeType::kFloat}},
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      return x[0] * GateOf(op, GateArgument(op, x[0], 1));
    }),
    .gradient = [](const Backward& op) { return Variables{ChainThroughGate(op.cotangent(), op)}; },
    .tangent = [](const ForwardNode& op) { return Variables{ChainThroughGate(op.tangent(), op)}; },
    .elementwise = true,
});

Pairing PairingOf(const NodeView& op) {
  return op.Get<bool>("interleaved") ? Pairing::kInterleaved : Pairing::kHalves;
}

// The inverse of `JoinPairs`.
std::pair<SDVariable, SDVariable> SplitPairs(const SDVariable& x, Pairing pairing) {
  if (pairing == Pairing::kHalves) {
    const Variables halves = Split(x, 2, -1);
    return {halves[0], halves[1]};
  }
  Dims shape = x.shape();
  shape.back() = shape.back() / 2;
  shape.emplace_back(2);
  const SDVariable pairs = Reshape(x, shape);
  return {At(pairs, 0, -1), At(pairs, 1, -1)};
}

SDVariable Turned(const SDVariable& x, Pairing pairing) {
  const auto [first, second] = SplitPairs(x, pairing);
  return Reshape(JoinPairs(-second, first, pairing), x.shape());
}

// The op is linear in x, and its transpose is the same op with each pair's sines exchanged and
// negated. For one angle to a pair, that is the opposite rotation.
SDVariable RotaryGradient(const Backward& op, int input) {
  const Pairing pairing = PairingOf(op);
  const SDVariable& g = op.cotangent();
  const SDVariable x = op.input();
  if (input > 0) {
    return SumTo(ChainMul(g, input == 1 ? x : Turned(x, pairing)), op.input(input).shape());
  }
  Dims rows = op.input(2).rank() > 0 ? op.input(2).shape() : Dims{1};
  rows.back() = x.dim(-1);
  const auto [first, second] = SplitPairs(BroadcastTo(op.input(2), rows), pairing);
  return RotaryEmbedding(g, op.input(1), -JoinPairs(second, first, pairing), pairing);
}

const OpDescriptor& kRotaryEmbedding = RegisterOp({
    .name = "rotary_embedding",
    .summary = "Rotates pairs of elements along the last axis, by tables of cosines and sines.",
    .operands = {3},
    .attributes = {{"interleaved", AttributeType::kBool}},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      RequireRank(op.input(), 1, Arity::kAny, "[..., features]");
      RequireDivisible(op.input(), op.input().rank() - 1, 2, "halves");
      RequireBroadcastsTo(op.input(1), in[0].shape(), "the cosines");
      RequireBroadcastsTo(op.input(2), in[0].shape(), "the sines");
      return EnsureShape(in[0] * in[1] + Turned(in[0], PairingOf(op)) * in[2], in[0].shape());
    }),
    .gradient = PerInput(RotaryGradient),
    // As for a fused op, forward mode and vectorisation may use the decomposition.
    .saved_outputs = [](const NodeView&) { return 0; },
});

}  // namespace

SDVariable SelfGated(const Input& x, const SelfGateOptions& options) {
  return Apply(kSelfGated, {x},
               {{"gate", ChoiceName(kGates, options.gate)},
                {"linear", options.linear},
                {"cubic", options.cubic}});
}

SDVariable JoinPairs(const SDVariable& first, const SDVariable& second, Pairing pairing) {
  if (pairing == Pairing::kHalves) return Concat({first, second}, -1);
  Dims shape = first.shape();
  shape.back() = 2 * shape.back();
  return Reshape(Stack({first, second}, -1), shape);
}

SDVariable RotaryEmbedding(const Input& x, const Input& cos, const Input& sin, Pairing pairing) {
  return Apply(kRotaryEmbedding, {x, cos, sin},
               {{"interleaved", pairing == Pairing::kInterleaved}});
}

}  // namespace cotangent
