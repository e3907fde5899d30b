// Small pieces that the special functions are made of. Variables are float32 or float64, and each
// series is cut off to suit that type. Internal.

#ifndef COTANGENT_OPS_SPECIAL_NUMERICS_H_
#define COTANGENT_OPS_SPECIAL_NUMERICS_H_

#include <limits>
#include <span>

#include "cotangent/graph/variable.h"

namespace cotangent {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// log(2 pi) / 2.
inline constexpr double kLogRootTwoPi = 0.91893853320467274178;

bool IsDouble(const SDVariable& x);
// The relative size below which a term is left out of a sum, in the type of `x`.
double Negligible(const SDVariable& x);
// A scalar of the type of `like`.
SDVariable NumberLike(const SDVariable& like, double value);

double Factorial(int n);
// 0 unless 0 <= k <= n.
double Binomial(int n, int k);
// (-1)^n.
double Alternating(int n);

// The sum of coefficients[k] x^k.
SDVariable Polynomial(std::span<const double> coefficients, const SDVariable& x);
// factor x^n for n >= 0. A large factor is applied before the power can underflow.
SDVariable ScaledPower(double factor, const SDVariable& x, int n);

// sin(pi x) and cos(pi x), with exact zeros and no loss of accuracy for large x.
SDVariable SinPi(const SDVariable& x);
SDVariable CosPi(const SDVariable& x);

// A positive number and its distance from 1, each computed without cancellation.
struct Ratio {
  SDVariable value;
  SDVariable less_one;
};
SDVariable LogOf(const Ratio& r);
// r - 1 - log(r), accurate near 1. `log` is log(r).
SDVariable LogDeficit(const SDVariable& less_one, const SDVariable& log);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_NUMERICS_H_
