// Follows the arithmetic by which ops turn indices along an axis into positions in a flat array.

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "cotangent/core/error.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/sparsity/rules.h"

namespace cotangent::sparsity {
namespace {

// Far beyond any axis, and small enough that no product here overflows.
constexpr int64_t kMostSpan = int64_t{1} << 31;

// The elements, if they are fixed and rise or fall by equal steps.
std::optional<Choices> AsProgression(const Traced& x) {
  if (!x.fixed || x.fixed->size() == 0) return std::nullopt;
  const std::vector<int64_t> values = x.fixed->ToVector<int64_t>();
  const auto is_large = [](int64_t value) {
    return value < -kMostSpan / 2 || value > kMostSpan / 2;
  };
  if (std::ranges::any_of(values, is_large)) return std::nullopt;
  const int64_t step = values.size() > 1 ? values[1] - values[0] : 0;
  const auto differs = [&](int64_t a, int64_t b) { return b - a != step; };
  if (std::ranges::adjacent_find(values, differs) != values.end()) return std::nullopt;
  return Choices{NDArray::Scalar(values[0]), step, step == 0 ? 1 : std::ssize(values)};
}

// The node's result where each operand has its first choice.
std::optional<Choices> FromFirsts(const NodeView& op, std::span<Traced* const> inputs, int64_t step,
                                  int64_t count) try {
  std::vector<NDArray> firsts;
  for (const Traced* x : inputs) {
    if (!x->fixed && !x->choices) return std::nullopt;
    firsts.push_back(x->fixed ? *x->fixed : x->choices->first);
  }
  if (std::abs(step) > kMostSpan / count) return std::nullopt;
  return Choices{EvaluatePrimitive(op, firsts).front(), step, count};
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Choices> OfSum(const NodeView& op, std::span<Traced* const> inputs) {
  int64_t step = 0;
  int64_t span = 0;
  for (const Traced* x : inputs) {
    if (!x->choices) continue;
    if (x->choices->step < 0) return std::nullopt;
    step = std::gcd(step, x->choices->step);
    span += x->choices->step * (x->choices->count - 1);
  }
  return FromFirsts(op, inputs, step, step == 0 ? 1 : span / step + 1);
}

std::optional<int64_t> AsNumber(const Traced& x) {
  const std::optional<Choices> values = AsProgression(x);
  return values && values->count == 1 ? std::optional(values->first.Item<int64_t>()) : std::nullopt;
}

}  // namespace

std::optional<Choices> ChoicesOf(const NodeView& op, std::span<Traced* const> inputs) {
  if (inputs.empty() || op.output_count() != 1 || op.output().dtype() != DataType::kInt64)
    return std::nullopt;
  const std::optional<Choices>& first = inputs[0]->choices;
  const auto everywhere = [&](std::optional<Choices> same) {
    if (same) same->first = same->first.BroadcastTo(TracedShape(op.output()));
    return same;
  };
  if (op.Is(ops::kGather)) return everywhere(AsProgression(*inputs[0]));
  if (op.Is(ops::kMod)) {
    const int64_t divisor = AsNumber(*inputs[1]).value_or(0);
    if (divisor <= 0) return std::nullopt;
    return everywhere(Choices{NDArray::Scalar<int64_t>(0), 1, divisor});
  }
  if (op.Is(ops::kAdd)) return OfSum(op, inputs);
  if (!first) return std::nullopt;
  if (op.Is(ops::kMul)) {
    const std::optional<int64_t> factor = AsNumber(*inputs[1]);
    return factor ? FromFirsts(op, inputs, first->step * *factor, first->count) : std::nullopt;
  }
  if (op.IsOneOf({ops::kIdentity, ops::kCheck, ops::kCast, ops::kReshape, ops::kExpandDims,
                  ops::kSqueeze}))
    return Choices{first->first.Reshape(TracedShape(op.output())), first->step, first->count};
  const bool moves = op.IsOneOf({ops::kBroadcastTo, ops::kTranspose, ops::kSlice});
  return moves ? FromFirsts(op, inputs, first->step, first->count) : std::nullopt;
}

}  // namespace cotangent::sparsity
