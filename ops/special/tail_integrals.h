// The three ways in which the incomplete gamma and beta functions integrate the tail of a density.
// Each works on jets in the parameters, for the elements that are `wanted`, and costs little if
// there are none. The other elements of its result are arbitrary. Internal.

#ifndef COTANGENT_OPS_SPECIAL_TAIL_INTEGRALS_H_
#define COTANGENT_OPS_SPECIAL_TAIL_INTEGRALS_H_

#include <functional>
#include <vector>

#include "cotangent/ops/special/jet.h"

namespace cotangent {

// The highest total order of the derivatives of those functions.
inline constexpr int kHighestTailOrder = 6;

// The sum over n >= 1 of t_n / (a + n), where t_0 = 1 and t_n = t_(n-1) ratio(n). `n` is a scalar.
Jet TailSeries(const SDVariable& wanted, const Jet& a,
               const std::function<Jet(const SDVariable& n)>& ratio);

struct FractionLevel {
  Jet numerator;
  Jet denominator;
};

// first + a_1 / (b_1 + a_2 / (b_2 + ...)), where `level` gives a_m and b_m for a scalar m.
Jet ContinuedFraction(const SDVariable& wanted, const Jet& first,
                      const std::function<FractionLevel(const SDVariable& m)>& level);

// Whether to use `BellIntegral`: a continued fraction converges slowly within a few standard
// deviations of the mean when the least parameter is large.
SDVariable IsNearLargeMean(const SDVariable& least, const SDVariable& deviations);

// (1 + rate s)^exponent, in which the exponent also holds the infinitesimal of a parameter.
struct PowerFactor {
  SDVariable exponent;
  SDVariable rate;
};

// The integral over s > 0 of a bell-shaped function that is 1 at 0, by Gauss-Legendre quadrature.
// The function is the product of the `factors`, one for each order, and of the exponential that
// gives it the `slope` at 0.
Jet BellIntegral(const SDVariable& wanted, const Jet::Powers& orders,
                 const std::vector<PowerFactor>& factors, const SDVariable& slope);

// Derivative k >= 1 by x, at x = 0, of a function that starts as a positive multiple of x^a. `a`
// holds infinitesimal number `which`. Where a is a whole number m <= k the result is `at_whole(m)`,
// unless it is differentiated by a.
SDVariable DerivativeAtOrigin(int k, const Jet& a, int which,
                              const std::function<Jet(int m)>& at_whole);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_TAIL_INTEGRALS_H_
