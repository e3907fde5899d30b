#include "cotangent/autodiff/singular_points.h"

#include <cmath>
#include <utility>

#include "cotangent/autodiff/value_facts.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

constinit thread_local SingularPoints* innermost = nullptr;

bool IsNorm(const NodeView& op) { return op.Is(ops::kNorm); }

// A mask for the op's output, as one for its input. Only a norm changes the shape.
SDVariable ForInput(const NodeView& op, const SDVariable& mask) {
  if (!mask.valid() || !IsNorm(op)) return mask;
  return Reshape(BroadcastTo(mask, op.output().shape()),
                 ReducedShape(op.input().shape(), ReducedAxes(op), true));
}

// Where the slope by the input that `SteepInput` names is infinite, or for a `kink` node NaN.
SDVariable PolesOf(const NodeView& op) {
  const SDVariable x = op.input(op.Is(ops::kDiv) ? 1 : 0);
  if (op.Is(ops::kKink)) return op.input(2);
  if (op.IsOneOf({ops::kAsin, ops::kAcos, ops::kAcosh})) return Equal(Abs(x), 1);
  const SignFacts facts = SignFactsOf(x);
  if (op.Is(ops::kLog1p)) return facts.non_negative ? SDVariable() : Equal(x, -1);
  if (facts.non_zero) return {};
  if (!op.Is(ops::kPow)) return Equal(x, 0);
  const SDVariable power = op.input(1);
  if (const auto known = ConstantOf(power); known && (*known >= 1 || *known == 0)) return {};
  return And(Equal(x, 0), And(power < 1, NotEqual(power, 0)));
}

std::optional<int> SteepInput(std::string_view op) {
  if (op == ops::kDiv || op == ops::kKink) return 1;
  if (IsOneOf(op, {ops::kSqrt, ops::kRsqrt, ops::kPow, ops::kLog, ops::kLog1p, ops::kAsin,
                   ops::kAcos, ops::kAcosh}))
    return 0;
  return std::nullopt;
}

// The 1-norm and the maximum norm are made of `abs`, whose kinks are found in the decomposition.
bool HasKinkAtZero(const NodeView& op) {
  if (!IsNorm(op)) return op.Is(ops::kAbs);
  const double p = op.Get<double>("p");
  return p != 0 && p != 1 && std::isfinite(p);
}

}  // namespace

SingularPoints::SingularPoints(Ir& ir, const Variables& wrt, const Activity& activity)
    : activity_(activity),
      outer_(innermost),
      shared_(outer_ && &outer_->zeros_.ir() == &ir ? outer_->shared_
                                                    : own_.emplace(StructuralZeros(ir, wrt))),
      zeros_(shared_.zeros) {
  innermost = this;
}

SingularPoints::~SingularPoints() { innermost = outer_; }

std::optional<SingularPoints::Singularity> SingularPoints::Find(const NodeView& op) {
  const bool has_kink = HasKinkAtZero(op);
  const std::optional<int> input = has_kink ? 0 : SteepInput(op.descriptor().name);
  if (!input || !activity_.values.contains(op.input(*input).id())) return std::nullopt;
  const SDVariable x = op.input(*input);
  if (has_kink && SignFactsOf(x).non_zero) return std::nullopt;
  const SDVariable where = has_kink ? ForInput(op, Equal(op.output(), 0)) : PolesOf(op);
  if (!where.valid()) return std::nullopt;

  zeros_.MoveWith(x);
  shared_.has_met_pole = shared_.has_met_pole || !has_kink;
  return Singularity{has_kink ? Kind::kKink : Kind::kPole, *input, where};
}

// The NaN is 0 / 0, so that a run which meets no such zero holds no NaN anywhere.
SDVariable SingularPoints::WithArithmeticZerosAsNan(const SDVariable& derivative,
                                                    const SDVariable& where) {
  if (!zeros_.Varies(derivative)) return derivative;
  const SDVariable doubtful = Except(And(where, Equal(derivative, 0)), zeros_.Of(derivative));
  return derivative / CastLike(Not(doubtful), derivative);
}

// The infinity of a pole travels on in `derivative`, and a product's rule multiplies it by the
// other factor. Only the infinity is replaced, so that later derivatives by that factor stay right.
SDVariable SingularPoints::MaskedByOtherFactor(const NodeView& op, int input,
                                               const SDVariable& derivative) {
  if (!shared_.has_met_pole || !op.IsOneOf({ops::kMul, ops::kChainMul})) return derivative;
  const SDVariable other = op.input(1 - input);
  const bool is_mask = !activity_.values.contains(other.id()) && !zeros_.Varies(other);
  if (!is_mask || SignFactsOf(other).non_zero) return derivative;
  return Select(Except(Equal(other, 0), IsFinite(derivative)), 0, derivative);
}

Variables SingularPoints::PullBack(const NodeView& op, Variables cotangents, const Rule& rule) {
  const std::optional<Singularity> found = Find(op);
  if (!found) {
    for (const int i : {0, 1}) cotangents[0] = MaskedByOtherFactor(op, i, cotangents[0]);
    return rule(std::move(cotangents));
  }
  const auto& [kind, input, where] = *found;
  const SDVariable x = op.input(input);
  const SDVariable g = cotangents[0];

  if (kind == Kind::kPole) {
    const SDVariable strict = WithArithmeticZerosAsNan(g, where);
    // The root of what a mask has made 0 passes nothing back, where infinity would meet that mask.
    const bool is_root = op.IsOneOf({ops::kSqrt, ops::kPow});
    const SDVariable masked = is_root ? Both(where, zeros_.Of(x)) : SDVariable();
    return rule({masked.valid() ? Select(masked, 0, strict) : strict});
  }
  Variables pulled = rule({g});
  // A constant multiple of |a x + b| is straight on both sides, so its curvature is 0.
  const auto varies = [&](const SDVariable& y) { return zeros_.Varies(y); };
  if (!varies(g) && IsAffine(x, varies)) return pulled;
  const SDVariable reached = Except(Except(where, ForInput(op, zeros_.Of(g))), zeros_.Of(x));
  pulled[0] = MarkKink(BroadcastTo(pulled[0], x.shape()), x, reached);
  return pulled;
}

Variables SingularPoints::PushForward(const NodeView& op, Variables tangents, const Rule& rule) {
  const std::optional<Singularity> found = Find(op);
  if (!found || !tangents[found->input].valid()) {
    for (int i = 0; i < op.input_count(); ++i) {
      if (tangents[i].valid()) tangents[i] = MaskedByOtherFactor(op, i, tangents[i]);
    }
    return rule(std::move(tangents));
  }
  const auto& [kind, input, where] = *found;
  const SDVariable tangent = tangents[input];

  if (kind == Kind::kPole) {
    tangents[input] = WithArithmeticZerosAsNan(tangent, where);
    return rule(std::move(tangents));
  }
  const SDVariable pushed = rule(std::move(tangents)).front();
  const SDVariable x = op.input();
  if (!IsNorm(op)) return {MarkKink(pushed, x, Except(where, zeros_.Of(tangent)))};
  const Dims& axes = ReducedAxes(op);
  const SDVariable reached = Except(where, AllAlong(zeros_.Of(tangent), tangent, axes));
  // The norm's own rule gives 0 at its kink whatever the tangent, but 0 times infinity is NaN.
  const SDVariable strict = pushed + Sum(0 * Select(where, tangent, 0), axes, ReduceOptionsOf(op));
  return {MarkKink(strict, Sum(x, axes, ReduceOptionsOf(op)), Reshape(reached, pushed.shape()))};
}

}  // namespace cotangent
