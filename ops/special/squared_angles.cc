#include "cotangent/ops/special/squared_angles.h"

#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/derivative_family.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

constexpr int kHighestOrder = 12;

// The power series that starts with `first`, in which coefficient k + 1 is `ratio(k)` times
// coefficient k. It has the terms that matter for |s| <= reach.
SDVariable PowerSeries(const SDVariable& s, double reach, double first,
                       const std::function<double(int k)>& ratio) {
  std::vector<double> coefficients;
  double term = 1;
  for (int k = 0; std::abs(term) > Negligible(s); ++k) {
    coefficients.push_back(first * term);
    term *= ratio(k) * reach;
  }
  return Polynomial(coefficients, s / reach);
}

// Away from 0, the derivatives of 4 s f'' + 2 f' + f = 0 give a recurrence.
SDVariable CosOfRootFormula(const NodeView& op, const Variables& in) {
  const SDVariable& s = in[0];
  const int n = OrderOf(op);
  const SDVariable root = Sqrt(s);
  SDVariable before = Cos(root);
  if (n == 0) return before;
  SDVariable y = -0.5 * Sin(root) / root;
  for (int k = 2; k <= n; ++k) before = std::exchange(y, ((4 * k - 6) * y + before) / (-4 * s));
  const double reach = n * n;
  const SDVariable series =
      PowerSeries(s, reach, Alternating(n) * Factorial(n) / Factorial(2 * n),
                  [n](int k) { return -0.5 / ((k + 1) * (2 * (n + k) + 1)); });
  return Select(s < reach, series, y);
}

SDVariable AtanRatioFormula(const NodeView& op, const Variables& in) {
  constexpr double kReach = 0.18;
  const int n = OrderOf(op);
  const auto ratio = [n](int k) {
    return -(n + k + 1.0) * (2 * (n + k) + 1) / ((k + 1) * (2 * (n + k) + 3));
  };
  const SDVariable series =
      PowerSeries(in[0], kReach, Alternating(n) * Factorial(n) / (2 * n + 1), ratio);
  return Select(Abs(in[0]) <= kReach, series, kNan);
}

const OpDescriptor& kCosOfRoot = DerivativeFamily(
    {.name = "cos_of_root", .summary = "cos(sqrt(s)), or a derivative of it. Rotations use it."},
    {"order"}, kHighestOrder + 1, CosOfRootFormula);

const OpDescriptor& kAtanRatioOfRoot = DerivativeFamily(
    {.name = "atan_ratio_of_root",
     .summary =
         "atan(sqrt(s)) / sqrt(s) for s up to 0.18, or a derivative of it. Rotations use it."},
    {"order"}, kHighestOrder, AtanRatioFormula);

}  // namespace

SDVariable CosOfRoot(const SDVariable& s) { return Apply(kCosOfRoot, {s}); }

SDVariable SincOfRoot(const SDVariable& s) {
  return -2 * Apply(kCosOfRoot, {s}, {{"order", int64_t{1}}});
}

SDVariable AtanRatioOfRoot(const SDVariable& s) { return Apply(kAtanRatioOfRoot, {s}); }

}  // namespace cotangent
