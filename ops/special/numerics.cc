#include "cotangent/ops/special/numerics.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

// (-1)^n for whole numbers n.
SDVariable ParitySign(const SDVariable& n) { return 1 - 2 * (n - 2 * Floor(0.5 * n)); }

SDVariable WholePower(const SDVariable& x, int n) {
  if (n == 1) return x;
  const SDVariable even = Square(WholePower(x, n / 2));
  return n % 2 == 0 ? even : even * x;
}

}  // namespace

bool IsDouble(const SDVariable& x) { return x.dtype() == DataType::kFloat64; }

double Negligible(const SDVariable& x) { return EpsilonOf(x.dtype()) / 8; }

SDVariable NumberLike(const SDVariable& like, double value) {
  return Literal(like.ir(), NDArray::Full({}, value, like.dtype()));
}

double Factorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return product;
}

double Binomial(int n, int k) {
  return k < 0 || k > n ? 0 : Factorial(n) / (Factorial(k) * Factorial(n - k));
}

double Alternating(int n) { return n % 2 == 0 ? 1 : -1; }

SDVariable Polynomial(std::span<const double> coefficients, const SDVariable& x) {
  SDVariable sum = NumberLike(x, coefficients.back());
  for (auto c = coefficients.rbegin() + 1; c != coefficients.rend(); ++c) {
    sum = *c == 0 ? sum * x : sum * x + *c;
  }
  return sum;
}

SDVariable ScaledPower(double factor, const SDVariable& x, int n) {
  if (n < 2) return n == 0 ? NumberLike(x, factor) : factor * x;
  const SDVariable half = WholePower(x, n / 2);
  return (n % 2 == 0 ? factor * half : factor * half * x) * half;
}

SDVariable SinPi(const SDVariable& x) {
  const SDVariable n = Round(x);
  return ParitySign(n) * Sin(std::numbers::pi * (x - n));
}

SDVariable CosPi(const SDVariable& x) {
  const SDVariable n = Round(x);
  return ParitySign(n) * Sin(std::numbers::pi * (0.5 - Abs(x - n)));
}

SDVariable LogOf(const Ratio& r) { return Select(r.value < 0.5, Log(r.value), Log1p(r.less_one)); }

// With d = r - 1 and s = d / (2 + d), log(r) = 2 atanh(s) and d - 2 s = d s.
SDVariable LogDeficit(const SDVariable& less_one, const SDVariable& log) {
  constexpr double kReach = 0.25;
  std::vector<double> series;
  for (int k = 0; std::pow(kReach, 2 * k + 1) / (2 * k + 3) > Negligible(log); ++k) {
    series.push_back(2.0 / (2 * k + 3));
  }
  const SDVariable s = less_one / (2 + less_one);
  const SDVariable square = Square(s);
  return Select(Abs(s) < kReach, s * (less_one - square * Polynomial(series, square)),
                less_one - log);
}

}  // namespace cotangent
