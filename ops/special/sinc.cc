#include "cotangent/ops/special/sinc.h"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/derivative_family.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// The sine and its first three derivatives, after which they repeat.
using Sines = std::array<SDVariable, 4>;

// Derivative n of sin(t) / t is the real part of i^n times the integral of u^n e^(i t u) over
// [0, 1]. That integral is e^(i t) times the sum of (-i t)^k n! / (n + k + 1)!, whose terms only
// shrink while |t| < n + 1.
SDVariable BySeries(int n, V t, const Sines& sines, double reach) {
  std::array<std::vector<double>, 2> parts;  // The even and the odd powers of t / reach.
  double term = 1.0 / (n + 1);
  for (int k = 0; term * (n + 1) > Negligible(t); ++k) {
    parts[k % 2].push_back(Alternating(k / 2) * term);
    term *= reach / (n + k + 2);
  }
  const SDVariable u = t / reach;
  const SDVariable square = Square(u);
  return sines[(n + 1) % 4] * Polynomial(parts[0], square) +
         sines[n % 4] * u * Polynomial(parts[1], square);
}

// From the derivatives of t f(t) = sin(t). Errors shrink while |t| > n.
SDVariable ByRecurrence(int n, V t, const Sines& sines) {
  SDVariable y = sines[0] / t;
  for (int k = 1; k <= n; ++k) y = (sines[k % 4] - k * y) / t;
  return y;
}

SDVariable SincFormula(const NodeView& op, const Variables& in) {
  V x = in[0];
  const int n = OrderOf(op);
  const bool normalized = op.Get<bool>("normalized");
  const SDVariable t = normalized ? std::numbers::pi * x : x;
  const SDVariable sine = normalized ? SinPi(x) : Sin(x);
  const SDVariable cosine = normalized ? CosPi(x) : Cos(x);
  const Sines sines = {sine, cosine, -sine, -cosine};
  SDVariable y = ByRecurrence(n, t, sines);
  if (n == 0) {
    y = Select(Abs(t) < Negligible(t), 1, y);
  } else {
    const double reach = n + 0.5;
    y = Select(Abs(t) < reach, BySeries(n, t, sines, reach), y);
    if (normalized) y *= std::pow(std::numbers::pi, n);
  }
  return Select(Equal(Abs(t), kInfinity), 0, y);
}

const OpDescriptor& kSinc =
    DerivativeFamily({.name = "sinc",
                      .summary = "sin(pi x) / (pi x) or sin(x) / x, or a derivative of it.",
                      .attributes = {{"normalized", AttributeType::kBool}}},
                     {"order"}, 32, SincFormula);

}  // namespace

SDVariable Sinc(const Input& x, SincOptions options) {
  return Apply(kSinc, {x}, {{"normalized", options.normalized}});
}

}  // namespace cotangent
