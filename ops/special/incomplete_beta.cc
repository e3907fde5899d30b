// With y = 1 - x, I_x(a, b) = 1 - I_y(b, a). The tail on the far side of x from (a + 1) / (a + b +
// 2) is computed, as a power of x and y times a sum from tail_integrals.h. Every step works on jets
// in a and b.

#include <utility>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/derivative_family.h"
#include "cotangent/ops/special/incomplete.h"
#include "cotangent/ops/special/numerics.h"
#include "cotangent/ops/special/stirling.h"
#include "cotangent/ops/special/tail_integrals.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// The factor x^a of the density, or y^b.
struct Side {
  SDVariable parameter;
  SDVariable base;
  SDVariable rest;  // 1 - base.
  SDVariable log_base;
};

// a y - b x: a + b times the distance from x up to the mean.
SDVariable Shortfall(const Side& a, const Side& b) {
  return a.parameter * a.rest - b.parameter * a.base;
}

Side Either(V condition, const Side& a, const Side& b) {
  return {Select(condition, a.parameter, b.parameter), Select(condition, a.base, b.base),
          Select(condition, a.rest, b.rest), Select(condition, a.log_base, b.log_base)};
}

// The side with a base of 1 where `condition` holds.
Side Dropped(V condition, const Side& side) {
  return {side.parameter, Select(condition, 1, side.base), Select(condition, 0, side.rest),
          Select(condition, 0, side.log_base)};
}

// The value of `LogPrefactor`. Its error is in proportion to the parameter of `small`, if that is
// below Stirling's threshold.
SDVariable LogPrefactorValue(const Side& small, const Side& large) {
  V s = small.parameter;
  V l = large.parameter;
  const int threshold = StirlingThreshold(s);
  const SDVariable sum = s + l;
  const SDVariable by_recurrence = s * Log(small.base * (sum + (threshold + 1))) +
                                   LogGammaIncrementLessLog(l + 1, s) - LogGammaOfOnePlus(s) +
                                   l * large.log_base;
  const SDVariable shortfall = Shortfall(small, large);
  const SDVariable deficit = s * LogDeficit(-shortfall / s, Log(small.base * (1 + l / s))) +
                             l * LogDeficit(shortfall / l, Log(large.base * (1 + s / l)));
  const SDVariable remainders =
      StirlingRemainder(sum) - StirlingRemainder(s) - StirlingRemainder(l);
  return Select(s < threshold, by_recurrence,
                0.5 * Log(1 / s + 1 / l) + (remainders - kLogRootTwoPi) - deficit);
}

// Derivative n >= 1 of `LogPrefactor` by the parameter of `own`.
SDVariable LogPrefactorDerivative(int n, const Side& own, const Side& other) {
  SDVariable increment = PolygammaIncrementLessLog(n - 1, own.parameter + 1, other.parameter);
  if (n > 1) return increment;
  const SDVariable z = own.parameter + (StirlingThreshold(increment) + 1);
  const SDVariable gain = own.base * (other.parameter / z);
  return increment + LogOf({own.base + gain, gain - own.rest});
}

// log(x^a y^b gamma(a + b + 1) / (gamma(a + 1) gamma(b + 1))), which is smooth at a = 0 and b = 0.
Jet LogPrefactor(const Jet::Powers& orders, const Side& a, const Side& b, V a_is_small) {
  return Jet::From(orders, [&](const Jet::Powers& powers) {
    const int i = powers[0];
    const int j = powers[1];
    if (i + j == 0) return LogPrefactorValue(Either(a_is_small, a, b), Either(a_is_small, b, a));
    const double scale = 1 / (Factorial(i) * Factorial(j));
    if (j == 0) return scale * LogPrefactorDerivative(i, a, b);
    if (i == 0) return scale * LogPrefactorDerivative(j, b, a);
    return scale * PolygammaLessLog(i + j - 1, a.parameter + b.parameter + 1);
  });
}

// b / (a + b) where `of_b` holds, and a / (a + b) elsewhere. The quotient rule would cancel.
Jet Share(const Jet::Powers& orders, V a, V b, V of_b) {
  const SDVariable sum = a + b;
  return Jet::From(orders, [&](const Jet::Powers& powers) {
    const int i = powers[0];
    const int n = i + powers[1];
    if (n == 0) return Select(of_b, b, a) / sum;
    SDVariable c = (Binomial(n - 1, i - 1) * b - Binomial(n - 1, i) * a) / sum;
    for (int k = 0; k < n; ++k) c /= -sum;
    return Select(of_b, c, -c);
  });
}

// x^p y^q / (B(p, q) I_x(p, q)), by DiDonato and Morris's fraction. It takes p y - q x as one
// number, and so does not cancel when a parameter is huge.
Jet BetaFraction(V wanted, const Jet& p, const Jet& q, V x, V y) {
  const Jet shortfall = p * y - q * x;
  const Jet scaled_sum = (p + q) * x;
  return ContinuedFraction(wanted, (shortfall + 1) * (p / (p + 1)), [&](V m) -> FractionLevel {
    const Jet inverse = 1 / (p + (2 * m - 1));
    const Jet common = (q - m) * x * inverse * m;
    return {(p + (m - 1)) * inverse * (scaled_sum + (m - 1) * x) * common,
            common + m + (shortfall + (1 + m * (1 + y))) * ((p + m) / (p + (2 * m + 1)))};
  });
}

// I, or a derivative of it by a and b. The computed tail is I_near(p, q).
SDVariable Tail(const Jet& a_jet, const Jet& b_jet, const Side& a, const Side& b) {
  const Jet::Powers& orders = a_jet.orders();
  V x = a.base;
  V y = b.base;
  const SDVariable shortfall = Shortfall(a, b);
  const SDVariable least = Minimum(a.parameter, b.parameter);
  const SDVariable below = shortfall > x - y;
  const SDVariable interior = And(And(least >= 0, x * y > 0), IsFinite(shortfall));
  const Jet p = Select(below, a_jet, b_jet);
  const Jet q = Select(below, b_jet, a_jet);
  const SDVariable near = Select(below, x, y);
  const Jet share = Share(orders, a.parameter, b.parameter, below);

  const SDVariable by_series = p.value() <= 1;
  const SDVariable by_quadrature =
      IsNearLargeMean(least, shortfall * Rsqrt(p.value() * share.value()));
  const SDVariable by_fraction = And(interior, Not(Or(by_series, by_quadrature)));

  const Jet series =
      p * TailSeries(And(interior, by_series), p, [&](V n) { return (q - n) * (near * (-1 / n)); });
  const SDVariable outwards = Select(below, -1, NumberLike(x, 1));
  const Jet integral = BellIntegral(
      by_quadrature, orders, {{a.parameter - 1, outwards * y}, {b.parameter - 1, -outwards * x}},
      outwards * (shortfall + (x - y)));
  const Jet fraction = BetaFraction(by_fraction, p, q, near, Select(below, y, x));
  const Jet sum = Select(by_series, (series + 1) * share,
                         p * share * Select(by_quadrature, integral, 1 / fraction));
  // The series has no power of the far side.
  const SDVariable a_is_small = Select(by_series, below, a.parameter < b.parameter);
  const Jet log = LogPrefactor(orders, Dropped(And(by_series, Not(below)), a),
                               Dropped(And(by_series, below), b), a_is_small);
  const SDVariable tail = VanishingProduct(Exp(log), sum).HighestDerivative();

  if (a_jet.size() > 1) return Select(interior, Select(below, tail, -tail), 0);
  // For tiny p, the tail is so close to 1 that its complement has to come from its logarithm.
  const SDVariable log_tail = log.value() + Log1p(series.value()) - Log1p(p.value() / q.value());
  const SDVariable complement = Select(by_series, 0 - Expm1(log_tail), 1 - tail);
  const SDVariable is_one = Or(Equal(x, 1), And(x > 0, Equal(b.parameter, kInfinity)));
  return Select(interior, Minimum(Select(below, tail, complement), 1), CastLike(is_one, x));
}

// Derivative k of I_x(m, q) at x = 0, for a whole m <= k.
Jet WholeDerivativeAtZero(int k, int m, const Jet& q) {
  Jet product = q * (Alternating(k - m) * Binomial(k - 1, m - 1));
  for (int j = m - k; j < m; ++j) {
    if (j != 0) product = product * (q + j);
  }
  return product;
}

// Derivative k >= 1 by x: x^(a - k) y^(b - k) / B(a, b) times a Jacobi polynomial.
SDVariable DensityDerivative(int k, const Jet& a_jet, const Jet& b_jet, const Side& a,
                             const Side& b) {
  const Jet::Powers& orders = a_jet.orders();
  V x = a.base;
  V y = b.base;
  const SDVariable a_is_small = a.parameter < b.parameter;
  Jet before(orders);
  Jet polynomial =
      Select(a_is_small, a_jet, b_jet) * Share(orders, a.parameter, b.parameter, a_is_small);
  for (int n = 0; n + 1 < k; ++n) {
    const Jet slope = (a_jet - (n + 1)) * y - (b_jet - (n + 1)) * x;
    const Jet bend = (a_jet + b_jet - (n + 1)) * (n * x * y);
    before = std::exchange(polynomial, slope * polynomial - before * bend);
  }
  const Jet power = Exp(LogPrefactor(orders, a, b, a_is_small) - k * (a.log_base + b.log_base));
  const SDVariable inside = Select(IsFinite(a.parameter - b.parameter),
                                   VanishingProduct(power, polynomial).HighestDerivative(), 0);
  const SDVariable at_zero =
      DerivativeAtOrigin(k, a_jet, 0, [&](int m) { return WholeDerivativeAtZero(k, m, b_jet); });
  const SDVariable at_one =
      DerivativeAtOrigin(k, b_jet, 1, [&](int m) { return WholeDerivativeAtZero(k, m, a_jet); });
  return Select(Equal(x, 0), at_zero, Select(Equal(x, 1), Alternating(k + 1) * at_one, inside));
}

SDVariable IncompleteBetaFormula(const NodeView& op, const Variables& in) {
  V x = in[2];
  const SDVariable y = 1 - x;
  const Side a = {in[0], x, y, Log(x)};
  const Side b = {in[1], y, x, Log1p(-x)};
  const Jet::Powers orders = {OrderOf(op, "order_a"), OrderOf(op, "order_b")};
  const Jet a_jet = Jet::Seed(orders, 0, in[0]);
  const Jet b_jet = Jet::Seed(orders, 1, in[1]);
  const int k = OrderOf(op, "order_x");
  const SDVariable result =
      k == 0 ? Tail(a_jet, b_jet, a, b) : DensityDerivative(k, a_jet, b_jet, a, b);
  const SDVariable least = Minimum(in[0], in[1]);
  const SDVariable has_parameters = And(And(least >= 0, least < kInfinity), in[0] + in[1] > 0);
  return Select(And(has_parameters, And(x >= 0, x <= 1)), result, kNan);
}

const OpDescriptor& kIncompleteBeta = DerivativeFamily(
    {.name = "incomplete_beta",
     .summary = "The regularised incomplete beta function, or a partial derivative of it."},
    {"order_a", "order_b", "order_x"}, kHighestTailOrder, InBlocks(IncompleteBetaFormula));

}  // namespace

SDVariable IncompleteBeta(const Operand& a, const Operand& b, const Operand& x) {
  return ApplyToOperands(kIncompleteBeta, {}, {a, b, x});
}

}  // namespace cotangent
