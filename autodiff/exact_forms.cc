#include "cotangent/autodiff/exact_forms.h"

#include <algorithm>
#include <cmath>

#include "cotangent/autodiff/value_facts.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

constexpr int kDeepest = 4;

// norm * factors / divisors, perhaps negated.
struct Multiple {
  SDVariable norm;
  Variables factors;
  Variables divisors;
  bool negated = false;

  SDVariable Scale(SDVariable x) const {
    for (const SDVariable& factor : factors) x *= factor;
    for (const SDVariable& divisor : divisors) x /= divisor;
    return negated ? -x : x;
  }
};

bool Rearranges(const NodeView& op) {
  return OnlyMovesElements(op.descriptor().name) && op.output_count() == 1;
}

// The square of what `Matcher::IsNorm` has accepted.
SDVariable Squared(const SDVariable& norm) {
  const NodeView op = *ProducerOf(norm);
  const SDVariable x = op.input();
  if (Rearranges(op)) return Reapply(op, Joined({Squared(x)}, Part(op.inputs(), 1))).front();
  if (op.Is(ops::kAbs)) return Square(x);
  if (op.Is(ops::kSqrt) || op.Is(ops::kPow)) return op.input();
  const ReduceOptions options = ReduceOptionsOf(op);
  if (op.Is(ops::kStandardDeviation)) {
    return Variance(x, ReducedAxes(op),
                    {.keep_dims = options.keep_dims, .correction = op.Get<int64_t>("correction")});
  }
  return SquaredNorm(op.Is(ops::kNorm) ? x : x - op.input(1), ReducedAxes(op), options);
}

class Matcher {
 public:
  Matcher(const Variables& wrt, const Activity& activity) : wrt_(wrt), activity_(activity) {}

  // Every way to read `x` as a multiple of a norm.
  std::vector<Multiple> Multiples(const SDVariable& x, int depth = 0) const {
    if (IsNorm(x, 0)) return {{x}};
    // In 16 bits the square could overflow before it is scaled down.
    if (depth == kDeepest || SizeOf(x.dtype()) == 2 ||
        !IsOneOf(x.op(), {ops::kMul, ops::kDiv, ops::kNeg}))
      return {};
    const std::optional<NodeView> op = Inside(x);
    std::vector<Multiple> all;
    for (int i = 0; op && i < (x.op() == ops::kMul ? 2 : 1); ++i) {
      for (Multiple& multiple : Multiples(op->input(i), depth + 1)) {
        if (x.op() == ops::kMul) multiple.factors.push_back(op->input(1 - i));
        if (x.op() == ops::kDiv) multiple.divisors.push_back(op->input(1));
        if (x.op() == ops::kNeg) multiple.negated = !multiple.negated;
        all.push_back(std::move(multiple));
      }
    }
    return all;
  }

  // Whether both are one value, or one expression written twice.
  bool AreSame(const SDVariable& a, const SDVariable& b, int depth = 0) const {
    if (a.Is(b)) return true;
    const std::optional<NodeView> first = Inside(a);
    const std::optional<NodeView> second = Inside(b);
    return first && second && depth < kDeepest && a.op() == b.op() && first->output_count() == 1 &&
           first->node().regions.empty() && a.op() != ops::kIdentity &&
           Identical(first->attributes(), second->attributes()) &&
           std::ranges::equal(
               first->inputs(), second->inputs(),
               [&](const SDVariable& x, const SDVariable& y) { return AreSame(x, y, depth + 1); });
  }

 private:
  bool IsActive(const SDVariable& x) const { return activity_.values.contains(x.id()); }

  // The node that computes `x`, unless the derivative is taken by `x` itself.
  std::optional<NodeView> Inside(const SDVariable& x) const {
    const bool is_variable =
        std::ranges::any_of(wrt_, [&](const SDVariable& y) { return y.Is(x); });
    return is_variable ? std::nullopt : ProducerOf(x);
  }

  bool IsNorm(const SDVariable& x, int depth) const {
    const std::optional<NodeView> op = IsActive(x) ? Inside(x) : std::nullopt;
    if (!op) return false;
    if (Rearranges(*op)) return depth < kDeepest && IsNorm(op->input(), depth + 1);
    if (x.op() == ops::kNorm) return op->Get<double>("p") == 2;
    if (x.op() == ops::kSqrt ||
        (x.op() == ops::kPow && !IsActive(op->input(1)) && ConstantOf(op->input(1)) == 0.5)) {
      return SignFactsOf(op->input()).non_negative;
    }
    return IsOneOf(x.op(), {ops::kAbs, ops::kStandardDeviation, ops::kEuclideanDistance});
  }

  const Variables& wrt_;
  const Activity& activity_;
};

std::optional<SDVariable> BuildExactForm(const NodeView& op, const Matcher& matcher,
                                         const Activity& activity) {
  double power = 2;
  if (op.Is(ops::kPow)) {
    power = activity.values.contains(op.input(1).id()) ? 0 : ConstantOf(op.input(1)).value_or(0);
  }
  if (!(power > 0) || std::fmod(power, 2) != 0) return std::nullopt;
  for (const Multiple& a : matcher.Multiples(op.input(0))) {
    for (const Multiple& b : op.Is(ops::kMul) ? matcher.Multiples(op.input(1)) : std::vector{a}) {
      if (!matcher.AreSame(a.norm, b.norm)) continue;
      const SDVariable square = b.Scale(a.Scale(Squared(a.norm)));
      return power == 2 ? square : Pow(square, power / 2);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ExactForm> AddExactForm(const NodeView& op, const Variables& wrt,
                                      Activity& activity) {
  if (!op.IsOneOf({ops::kSquare, ops::kPow, ops::kMul})) return std::nullopt;
  const Ir& ir = op.ir();
  const NodeId first = ir.node_count();
  const std::optional<SDVariable> value = BuildExactForm(op, Matcher(wrt, activity), activity);
  if (!value) return std::nullopt;

  const Dims& shape = op.output().shape();
  ExactForm form = {value->shape() == shape ? *value : BroadcastTo(*value, shape)};
  for (NodeId id = first; id < ir.node_count(); ++id) {
    const Node& node = ir.node(id);
    if (std::ranges::none_of(node.inputs,
                             [&](ValueId input) { return activity.values.contains(input); }))
      continue;
    activity.values.insert(node.outputs.front());
    form.nodes.push_back(id);
  }
  return form;
}

}  // namespace cotangent
