#include "cotangent/ops/special/gamma.h"

#include <numbers>
#include <utility>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/derivative_family.h"
#include "cotangent/ops/special/numerics.h"
#include "cotangent/ops/special/stirling.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using std::numbers::pi;

SDVariable IsWhole(V x) { return Equal(x, Floor(x)); }
SDVariable IsPole(V x) { return And(x <= 0, IsWhole(x)); }

// |gamma(x) gamma(-x)| = pi / |x sin(pi x)|. Near 0 the product would underflow, and there
// |gamma(x)| is 1 / |x| on either side.
SDVariable LogGammaFormula(const NodeView& /*op*/, const Variables& in) {
  V x = in[0];
  const SDVariable mirrored = PositiveLogGamma(Abs(x));
  const SDVariable reflected = -Log(Abs(x * Sin(pi * (x - Round(x)))) / pi) - mirrored;
  const SDVariable y = Select(x < -Negligible(x), reflected, mirrored);
  return Select(IsFinite(x), y, x);
}

// The n-th derivative of c = pi cot(pi x), as a polynomial in c: c' = -(pi^2 + c^2).
SDVariable CotangentDerivative(int n, V x) {
  std::vector<double> p = {0, 1};
  for (int step = 0; step < n; ++step) {
    std::vector<double> next(p.size() + 1);
    for (int k = 1; k < std::ssize(p); ++k) {
      next[k - 1] -= k * p[k] * pi * pi;
      next[k + 1] -= k * p[k];
    }
    p = std::move(next);
  }
  return Polynomial(p, pi * CosPi(x) / SinPi(x));
}

// psi_n(x) = (-1)^n psi_n(1 - x) - the n-th derivative of pi cot(pi x).
SDVariable PolygammaOf(int n, V x) {
  constexpr int kHighestInFloat32 = 16;  // The coefficients of higher orders overflow.
  if (n > kHighestInFloat32 && !IsDouble(x)) {
    return Cast(PolygammaOf(n, Cast(x, DataType::kFloat64)), x.dtype());
  }
  const SDVariable negative = x < 0;
  const SDVariable z = Select(negative, 1 - x, x);
  SDVariable y = PolygammaLessLog(n, z);
  if (n == 0) y += Log(z + StirlingThreshold(x));
  y = Select(negative, Alternating(n) * y - CotangentDerivative(n, x), y);
  if (n > 0) return Select(IsPole(x), -Alternating(n) * kInfinity, y);
  return Select(Equal(x, 0), -1 / x, Select(IsPole(x), kNan, y));
}

// log B(small, large) for large >= small >= T, from Stirling's series.
SDVariable LogBetaOfLarge(V small, V large) {
  const SDVariable remainders =
      StirlingRemainder(small) + StirlingRemainder(large) - StirlingRemainder(small + large);
  return kLogRootTwoPi + remainders - 0.5 * Log(small) - small * Log1p(large / small) -
         (large - 0.5) * Log1p(small / large);
}

SDVariable LogBetaValue(V a, V b) {
  const SDVariable lesser = Minimum(a, b);
  const SDVariable greater = Maximum(a, b);
  // The poles of gamma(a) and gamma(a + b) cancel, and |B(a, b)| = B(1 - a - b, b).
  const SDVariable cancels =
      And(And(IsPole(lesser), IsPole(a + b)), And(greater > 0, IsFinite(lesser)));
  const SDVariable other = Select(cancels, 1 - lesser - greater, lesser);
  const SDVariable small = Minimum(other, greater);
  const SDVariable large = Maximum(other, greater);

  const int threshold = StirlingThreshold(a);
  const SDVariable sum = small + large;
  const SDVariable increment = Select(
      small > -0.5 * large, small * Log(sum + threshold) + LogGammaIncrementLessLog(large, small),
      LogGamma(sum) - LogGamma(large));
  SDVariable y =
      Select(small < threshold, LogGamma(small) - increment, LogBetaOfLarge(small, large));
  y = Select(Equal(large, kInfinity), Select(small > 0, -large, large), y);
  return Select(Or(IsPole(small), IsPole(large)), kInfinity, y);
}

// psi_n(x + h) - psi_n(x).
SDVariable PolygammaIncrement(int n, V x, V h) {
  SDVariable increment = PolygammaIncrementLessLog(n, x, h);
  if (n == 0) increment += Log1p(h / (x + StirlingThreshold(x)));
  const SDVariable applies = And(And(x > 0, h > -0.5 * x), h < kInfinity);
  return Select(applies, increment, Polygamma(n, x + h) - Polygamma(n, x));
}

SDVariable LogBetaFormula(const NodeView& op, const Variables& in) {
  const int by_a = OrderOf(op, "order_a");
  const int by_b = OrderOf(op, "order_b");
  if (by_a > 0 && by_b > 0) return -Polygamma(by_a + by_b - 1, in[0] + in[1]);
  if (by_a > 0) return -PolygammaIncrement(by_a - 1, in[0], in[1]);
  if (by_b > 0) return -PolygammaIncrement(by_b - 1, in[1], in[0]);
  return LogBetaValue(in[0], in[1]);
}

const OpDescriptor& kLogGamma =
    SmoothOp({.name = "log_gamma", .summary = "log |gamma(x)|."}, LogGammaFormula,
             [](const NodeView& op, int) { return Digamma(op.input()); });

const OpDescriptor& kPolygamma = DerivativeFamily(
    {.name = "polygamma", .summary = "The digamma function, or a derivative of it."}, {"order"},
    100, [](const NodeView& op, const Variables& x) { return PolygammaOf(OrderOf(op), x[0]); });

const OpDescriptor& kLogBeta = DerivativeFamily(
    {.name = "log_beta", .summary = "log |B(a, b)|, or a partial derivative of it."},
    {"order_a", "order_b"}, 16, InBlocks(LogBetaFormula));

}  // namespace

SDVariable LogGamma(const Input& x) { return Apply(kLogGamma, {x}); }
SDVariable Digamma(const Input& x) { return Polygamma(0, x); }
SDVariable Polygamma(int64_t n, const Input& x) { return Apply(kPolygamma, {x}, {{"order", n}}); }
SDVariable LogBeta(const Operand& a, const Operand& b) { return ApplyBinary(kLogBeta, a, b); }

}  // namespace cotangent
