#include "cotangent/ops/reductions/norms.h"

#include <cmath>
#include <limits>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

// The size of the element that dominates a p-norm.
SDVariable Dominant(const SDVariable& x, const Dims& axes, double p) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return p > 0 ? Max(WithoutEmptyAxes(Abs(x), axes, 0), axes, kKeepDims)
               : Min(WithoutEmptyAxes(Abs(x), axes, kInfinity), axes, kKeepDims);
}

// x, with 1 in the place of 0, so that a gradient can tell that it meets no infinite slope there.
SDVariable NonZeroStandIn(const SDVariable& x) { return Select(Equal(x, 0), 1, x); }

// sum(|x|^p)^(1 / p), unless that sum is 0. A zero adds nothing to the gradient, even for p
// below 1.
SDVariable RootOfPowers(const SDVariable& x, const Dims& axes, double p) {
  if (p == 2) return Sqrt(NonZeroStandIn(SquaredNorm(x, axes, kKeepDims)));
  const SDVariable powers = std::fmod(p, 2) == 0 && p > 0 ? Pow(x, p)
                            : p > 1                       ? Pow(Abs(x), p)
                                                          : Select(Equal(x, 0), 0, Pow(Abs(x), p));
  const SDVariable sum = Sum(powers, axes, kKeepDims);
  return Pow(p > 0 ? NonZeroStandIn(sum) : sum, 1 / p);
}

SDVariable PNorm(const SDVariable& x, const Dims& axes, double p) {
  if (std::isnan(p)) Fail(ErrorCode::kInvalidArgument, "p must be a number, not NaN.");
  if (p == 0) return Sum(CastLike(NotEqual(x, 0), x), axes, kKeepDims);
  if (p == 1) return Sum(Abs(x), axes, kKeepDims);
  if (std::isinf(p)) return Dominant(x, axes, p);

  // Any scale cancels, so it needs no gradient. It rounds, so it is 1 while the powers are between
  // e^-20 and e^20.
  const SDVariable dominant = StopGradient(Dominant(x, axes, p));
  const SDVariable exponent = Abs(p * Log(dominant));
  const SDVariable scale = Select(And(exponent > 20, IsFinite(exponent)), dominant, 1);
  const SDVariable norm = Select(Equal(dominant, 0), 0, scale * RootOfPowers(x / scale, axes, p));
  return p < 0 ? norm : Select(IsFinite(dominant), norm, Dominant(x, axes, p));
}

const OpDescriptor& kNorm = RegisterOp({
    .name = "norm",
    .summary = "sum(|x|^p)^(1 / p) along axes.",
    .attributes = ReduceAttributes({{"p", AttributeType::kFloat}}),
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      return AsResult(op, PNorm(x[0], ReducedAxes(op), op.Get<double>("p")));
    }),
});

const OpDescriptor& kSquaredNorm = RegisterOp({
    .name = "squared_norm",
    .summary = "sum(x^2) along axes.",
    .attributes = ReduceAttributes(),
    .decompose = OverNumbers([](const NodeView& op, const Variables& x) {
      return Sum(Square(x[0]), ReducedAxes(op), ReduceOptionsOf(op));
    }),
});

const OpDescriptor& kNormalize = RegisterOp({
    .name = "normalize",
    .summary = "x divided by its p-norm along axes.",
    .attributes = {{"axes", AttributeType::kDims}, {"p", AttributeType::kFloat}},
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      const SDVariable norm = PNorm(x[0], ReducedAxes(op), op.Get<double>("p"));
      return Select(Equal(norm, 0), 0, x[0] / NonZeroStandIn(norm));
    }),
});

}  // namespace

SDVariable Norm(const Input& x, const Axes& axes, NormOptions options) {
  return ApplyReduction(kNorm, {x}, axes, {options.keep_dims}, {{"p", options.p}}).front();
}

SDVariable SquaredNorm(const Input& x, const Axes& axes, ReduceOptions options) {
  return WithoutOverflow(ApplyReduction(kSquaredNorm, {x}, axes, options).front());
}

SDVariable Normalize(const Input& x, const Axes& axes, NormalizeOptions options) {
  return Apply(kNormalize, {x}, {{"axes", axes.For(x.rank())}, {"p", options.p}});
}

}  // namespace cotangent
