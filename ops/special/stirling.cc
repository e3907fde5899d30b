#include "cotangent/ops/special/stirling.h"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// B_2, B_4, ..., B_28.
constexpr std::array kBernoulli = {
    1.0 / 6,       -1.0 / 30,           1.0 / 42,       -1.0 / 30,
    5.0 / 66,      -691.0 / 2730,       7.0 / 6,        -3617.0 / 510,
    43867.0 / 798, -174611.0 / 330,     854513.0 / 138, -236364091.0 / 2730,
    8553103.0 / 6, -23749461029.0 / 870};

// B_2k (2k + n - 1)! / (2k)! for k = 1, 2, ...: up to a sign, the coefficient of z^-(2k + n) in the
// asymptotic series of psi_n(z). n = -1 gives log gamma. It has the terms that matter at `least`.
std::vector<double> BernoulliSeries(int n, double least, double negligible) {
  const double leading = n > 0 ? Factorial(n - 1) : std::pow(least, n);
  std::vector<double> series;
  for (int k = 1; k <= std::ssize(kBernoulli); ++k) {
    const double c = kBernoulli[k - 1] * Factorial(2 * k + n - 1) / Factorial(2 * k);
    if (std::abs(c) * std::pow(least, -2 * k) < negligible * leading) break;
    series.push_back(c);
  }
  return series;
}

// How far the recurrence of psi_n moves its argument before the asymptotic series takes over.
int ShiftFor(int n, V x) { return StirlingThreshold(x) + 2 * n / 3; }

// p in psi_n(z) ~ (-1)^(n + 1) z^-n p(1 / z), without the logarithm of n = 0.
std::vector<double> AsymptoticPolynomial(int n, V x) {
  std::vector<double> p = {n > 0 ? Factorial(n - 1) : 0, Factorial(n) / 2};
  for (const double c : BernoulliSeries(n, ShiftFor(n, x), Negligible(x)))
    p.insert(p.end(), {c, 0});
  p.pop_back();
  return p;
}

// zeta(s) - 1 for s >= 2, by the Euler-Maclaurin formula.
double ZetaLessOne(int s) {
  constexpr int kCut = 32;
  double sum = 0;
  int power = s - 1;
  for (const double c : BernoulliSeries(s - 1, kCut, 0)) sum += c * std::pow(kCut, -(power += 2));
  sum = sum / Factorial(s - 1) + std::pow(kCut, -s) / 2 + std::pow(kCut, 1 - s) / (s - 1);
  for (int k = kCut - 1; k >= 2; --k) sum += std::pow(k, -s);
  return sum;
}

// log gamma(n + t) for whole n in [0, T + 1] and |t| <= 1/2: the Taylor series at 2, and the
// recurrence from there. That keeps the relative accuracy at the zeros, 1 and 2.
SDVariable LogGammaNearWhole(V n, V t) {
  std::vector<double> series = {0, 1 - std::numbers::egamma};
  for (int k = 2; std::pow(0.25, k - 1) / k > Negligible(t); ++k) {
    series.push_back(Alternating(k) * ZetaLessOne(k) / k);
  }
  SDVariable product = Select(n < 1, t, 1);
  for (int k = 2; k <= StirlingThreshold(t); ++k) product *= Select(n > k, t + k, 1);
  const SDVariable log = Log(product);
  return Polynomial(series, t) + Select(n < 2, -log - Log1p(t), log);
}

// p(1 / (x + h)) - p(1 / x), from the divided difference of the polynomial.
SDVariable IncrementInReciprocal(const std::vector<double>& p, V x, V h) {
  const SDVariable u = 1 / (x + h);
  const SDVariable v = 1 / x;
  SDVariable value = NumberLike(x, p.back());
  SDVariable slope = value;
  for (size_t k = p.size() - 2; k > 0; --k) {
    value = p[k] == 0 ? value * v : value * v + p[k];
    slope = slope * u + value;
  }
  return -(h * u) * v * slope;
}

}  // namespace

int StirlingThreshold(const SDVariable& x) { return IsDouble(x) ? 8 : 4; }

SDVariable StirlingRemainder(const SDVariable& z) {
  const SDVariable u = 1 / z;
  return u * Polynomial(BernoulliSeries(-1, StirlingThreshold(z), Negligible(z)), Square(u));
}

SDVariable PositiveLogGamma(const SDVariable& x) {
  const SDVariable n = Round(x);
  const SDVariable large =
      (x - 0.5) * (Log(x) - 1) + (StirlingRemainder(x) + (kLogRootTwoPi - 0.5));
  return Select(n <= StirlingThreshold(x) + 1, LogGammaNearWhole(n, x - n), large);
}

SDVariable LogGammaOfOnePlus(const SDVariable& x) {
  const SDVariable n = Round(x);
  return LogGammaNearWhole(n + 1, x - n);
}

SDVariable PolygammaLessLog(int n, const SDVariable& x) {
  const int shift = ShiftFor(n, x);
  const SDVariable u = 1 / (x + shift);
  SDVariable sum = Polynomial(AsymptoticPolynomial(n, x), u);
  if (n > 0) sum = sum * ScaledPower(1, u, n / 2) * ScaledPower(1, u, n - n / 2);
  for (int k = shift - 1; k >= 0; --k) sum += ScaledPower(Factorial(n), 1 / (x + k), n + 1);
  return n % 2 == 0 ? -sum : sum;
}

SDVariable PolygammaIncrementLessLog(int n, const SDVariable& x, const SDVariable& h) {
  const int shift = ShiftFor(n, x);
  std::vector<double> tail = AsymptoticPolynomial(n, x);
  tail.insert(tail.begin(), n, 0);
  std::vector<double> power(n + 2);
  power.back() = Factorial(n);
  SDVariable sum = IncrementInReciprocal(tail, x + shift, h);
  for (int k = shift - 1; k >= 0; --k) sum += IncrementInReciprocal(power, x + k, h);
  return n % 2 == 0 ? -sum : sum;
}

SDVariable LogGammaIncrementLessLog(const SDVariable& x, const SDVariable& h) {
  const int shift = StirlingThreshold(x);
  // The product of 1 + h / (x + k) over the steps of the recurrence, less 1.
  SDVariable growth = h / x;
  for (int k = 1; k < shift; ++k) growth += (1 + growth) * (h / (x + k));
  std::vector<double> remainder;
  for (const double c : BernoulliSeries(-1, shift, Negligible(x) / 8)) {
    remainder.insert(remainder.end(), {0, c});
  }
  // (z - 1/2) log(1 + h / z) - h, in a form that holds even if h / z underflows.
  const SDVariable z = x + shift;
  const SDVariable ratio = h / z;
  const SDVariable log = Log1p(ratio);
  return IncrementInReciprocal(remainder, z, h) - z * LogDeficit(ratio, log) - 0.5 * log -
         Log1p(growth);
}

}  // namespace cotangent
