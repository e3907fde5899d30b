#include "cotangent/ops/special/normal.h"

#include <numbers>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/derivative_family.h"
#include "cotangent/ops/special/jet.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

constexpr double kRootHalf = std::numbers::sqrt2 / 2;

SDVariable Cdf(V x) { return 0.5 * Erfc(-kRootHalf * x); }

// Where the continued fraction takes over from `Erfc`.
SDVariable IsFarBelowZero(V x) { return x < (IsDouble(x) ? -3 : -2); }

// The density over the distribution function, for x far below 0: the even part of Laplace's
// continued fraction, -x - (1 - 1 2 / (x^2 + 5 - 3 4 / (x^2 + 9 - ...))) / x.
Jet FarSlope(const Jet& x) {
  const int levels = (IsDouble(x.value()) ? 26 : 12) + 2 * x.orders()[0];
  const Jet square = x * x;
  Jet rest(x.orders());
  for (int k = levels; k > 0; --k) rest = (2 * k * (2 * k - 1)) / (square + (4 * k + 1) - rest);
  return (rest - 1) / x - x;
}

// Derivative n of that ratio h, from h' = -h (x + h). The sum cancels where x is far below 0.
SDVariable NearSlope(int n, V x) {
  const double peak = std::numbers::inv_sqrtpi * kRootHalf;
  Jet h({n}, peak * Exp(-Square(kRootHalf * x)) / Cdf(x));
  const Jet line = Jet::Seed({n}, 0, x);
  for (int k = 1; k <= n; ++k) h[k] = VanishingProduct(h, line + h)[k - 1] / -k;
  return h.HighestDerivative();
}

SDVariable LogCdf(V x) {
  const SDVariable far = IsFarBelowZero(x);
  const SDVariable tail = Cdf(-Abs(x));
  const SDVariable log = Log(Select(far, FarSlope(Jet({0}, x)).value(), tail));
  return Select(far, -0.5 * x * x - (kLogRootTwoPi + log), Select(x < 0, log, Log1p(-tail)));
}

SDVariable LogCdfFormula(const NodeView& op, const Variables& in) {
  V x = in[0];
  const int n = OrderOf(op) - 1;
  if (n < 0) return LogCdf(x);
  const SDVariable far = FarSlope(Jet::Seed({n}, 0, x)).HighestDerivative();
  SDVariable y = Select(IsFarBelowZero(x), far, NearSlope(n, x));
  if (n == 0) return y;
  return Select(And(x < 0, Equal(Square(x), kInfinity)), n == 1 ? -1 : 0, y);
}

const OpDescriptor& kNormalCdf = SmoothOp(
    {.name = "normal_cdf", .summary = "The standard normal distribution function."},
    [](const NodeView&, const Variables& x) { return Cdf(x[0]); },
    [](const NodeView& op, int) {
      return InWideFloat(op.input(), [](V x) {
        return std::numbers::inv_sqrtpi * kRootHalf * Exp(-0.5 * Square(x));
      });
    });

const OpDescriptor& kLogNormalCdf = DerivativeFamily(
    {.name = "log_normal_cdf",
     .summary =
         "The logarithm of the standard normal distribution function, or a derivative of it."},
    {"order"}, 8, LogCdfFormula);

}  // namespace

SDVariable NormalCdf(const Input& x) { return Apply(kNormalCdf, {x}); }
SDVariable LogNormalCdf(const Input& x) { return Apply(kLogNormalCdf, {x}); }

}  // namespace cotangent
