// The tail on the far side of x from a + 1 is computed, and the other tail is its complement. That
// tail is x^a e^-x / gamma(a + 1) times a sum from tail_integrals.h. Every step works on jets in a.

#include <string>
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

// log(x^a e^-decay / gamma(a + 1)). `decay` is x, or may be 0 where a is small.
Jet LogPrefactor(const Jet::Powers& orders, V a, V x, V decay) {
  const int threshold = StirlingThreshold(a);
  return Jet::From(orders, [&](const Jet::Powers& powers) {
    const int n = powers[0];
    if (n > 1) return PolygammaLessLog(n - 1, a + 1) * (-1 / Factorial(n));
    if (n == 1) {
      const SDVariable z = a + (threshold + 1);
      const SDVariable log_ratio = LogOf({x / z, (x - a - (threshold + 1)) / z});
      return Select(x < 1, Log(x) - Log(z), log_ratio) - PolygammaLessLog(0, a + 1);
    }
    const SDVariable deficit = LogDeficit((x - a) / a, Log(x / a));
    return Select(a < threshold, a * Log(x) - LogGammaOfOnePlus(a) - decay,
                  -a * deficit - (0.5 * Log(a) + (kLogRootTwoPi + StirlingRemainder(a))));
  });
}

// x^a e^-x / gamma(a) over the tail. Above, this is Legendre's fraction; below, it is the limit of
// the incomplete beta function's.
Jet GammaFraction(V wanted, V below, const Jet& a, V x) {
  const Jet excess = a - x;
  const Jet first = Select(below, (excess + 1) * (a / (a + 1)), -excess + 1);
  return ContinuedFraction(wanted, first, [&](V m) -> FractionLevel {
    const Jet share = x / (a + (2 * m - 1));
    const Jet lower = (share + 1) * m + (excess + (2 * m + 1)) * ((a + m) / (a + (2 * m + 1)));
    return {Select(below, (a + (m - 1)) * share * share, a - m) * m,
            Select(below, lower, -excess + (2 * m + 1))};
  });
}

// P or Q, or a derivative of it by a.
SDVariable Tail(const Jet& a, V x, bool upper) {
  V a_0 = a.value();
  const SDVariable below = x - a_0 < 1;
  const SDVariable interior = And(And(a_0 >= 0, x > 0), IsFinite(a_0 - x));
  const SDVariable by_series = And(below, a_0 <= 1);
  const SDVariable by_quadrature = IsNearLargeMean(a_0, (x - a_0) * Rsqrt(a_0));
  const SDVariable by_fraction = And(interior, Not(Or(by_series, by_quadrature)));

  const Jet series =
      a * TailSeries(And(interior, by_series), a, [&](V n) { return Jet(a.orders(), -x / n); });
  const SDVariable outwards = Select(below, -1, NumberLike(x, 1));
  const Jet integral =
      BellIntegral(by_quadrature, a.orders(), {{a_0 - 1, outwards}}, outwards * (a_0 - x - 1));
  const Jet sum = Select(by_quadrature, a * integral, a / GammaFraction(by_fraction, below, a, x));
  const Jet log = LogPrefactor(a.orders(), a_0, x, Select(by_series, 0, x));
  const SDVariable tail =
      VanishingProduct(Exp(log), Select(by_series, series + 1, sum)).HighestDerivative();

  const SDVariable is_asked_for = upper ? Not(below) : below;
  if (a.size() > 1) return Select(interior, Select(is_asked_for, tail, -tail), 0);
  // For tiny a, P is so close to 1 that Q has to come from its logarithm.
  const SDVariable complement =
      Select(by_series, 0 - Expm1(log.value() + Log1p(series.value())), 1 - tail);
  return Select(interior, Minimum(Select(is_asked_for, tail, complement), 1),
                CastLike(Not(is_asked_for), x));
}

// Derivative k >= 1 of P by x: x^(a - k) e^-x / gamma(a) times a Laguerre polynomial.
SDVariable DensityDerivative(int k, const Jet& a, V x) {
  Jet before(a.orders());
  Jet polynomial = a;
  for (int n = 0; n + 1 < k; ++n) {
    // Whichever of x and n + 1 is nearer to a is subtracted first, and exactly.
    const Jet slope = Select(x > n + 1, a - x - (n + 1), a - (n + 1) - x);
    before = std::exchange(polynomial, slope * polynomial - before * (n * x));
  }
  const Jet power = Exp(LogPrefactor(a.orders(), a.value(), x, x) - k * Log(x));
  const SDVariable at_zero = DerivativeAtOrigin(k, a, 0, [&](int m) {
    return Jet(a.orders(), NumberLike(x, Alternating(k - m) * Binomial(k - 1, m - 1)));
  });
  const SDVariable y =
      Select(Equal(x, 0), at_zero, VanishingProduct(power, polynomial).HighestDerivative());
  return Select(IsFinite(a.value() - x), y, 0);
}

const OpDescriptor& IncompleteGammaOp(std::string name, std::string summary, bool upper) {
  const auto formula = [upper](const NodeView& op, const Variables& in) {
    V x = in[1];
    const Jet a = Jet::Seed({OrderOf(op, "order_a")}, 0, in[0]);
    const int k = OrderOf(op, "order_x");
    const SDVariable y = k == 0 ? Tail(a, x, upper) : (upper ? -1 : 1) * DensityDerivative(k, a, x);
    const SDVariable least = Minimum(in[0], x);
    return Select(And(And(least >= 0, least < kInfinity), in[0] + x > 0), y, kNan);
  };
  return DerivativeFamily({.name = std::move(name), .summary = std::move(summary)},
                          {"order_a", "order_x"}, kHighestTailOrder, InBlocks(formula));
}

const OpDescriptor& kLower = IncompleteGammaOp(
    "lower_incomplete_gamma",
    "The regularised incomplete gamma function P(a, x), or a partial derivative of it.", false);

const OpDescriptor& kUpper = IncompleteGammaOp(
    "upper_incomplete_gamma", "Q(a, x) = 1 - P(a, x), or a partial derivative of it.", true);

}  // namespace

SDVariable LowerIncompleteGamma(const Operand& a, const Operand& x) {
  return ApplyBinary(kLower, a, x);
}

SDVariable UpperIncompleteGamma(const Operand& a, const Operand& x) {
  return ApplyBinary(kUpper, a, x);
}

}  // namespace cotangent
