#include "cotangent/ops/special/tail_integrals.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// The slowest arguments need about 130, in float64.
constexpr int kMostTerms = 400;

// A sum, its latest term, and whatever else the next term is made from.
using PartialSum = std::vector<Jet>;

// Adds the terms from number 2 on. An element stops once its term is negligible, so its result
// does not depend on how long the other elements keep the loop running.
Jet SumToConvergence(V wanted, PartialSum start,
                     const std::function<void(V n, PartialSum&)>& next_term) {
  const Jet::Powers orders = start[0].orders();
  const Jet zero(orders);
  const auto state_of = [&](const PartialSum& sum, V running, V n) {
    Variables state;
    for (const Jet& jet : sum) AppendToState(jet, wanted.shape(), state);
    state.insert(state.end(), {Any(running), n});
    return state;
  };
  const auto goes_on = [](const Variables& state) {
    return And(state[state.size() - 2], state.back() < kMostTerms);
  };
  const auto pass = [&](const Variables& state) {
    PartialSum sum;
    for (int i = 0; i < std::ssize(start); ++i) sum.push_back(JetInState(orders, state, i));
    // Several terms share a pass over memory, where their code is short.
    const int terms = zero.size() == 1 ? 4 : 2;
    for (int i = 0; i < terms; ++i) {
      next_term(state.back() + i, sum);
      sum[0] = sum[0] + sum[1];
    }
    SDVariable running;
    for (int i = 0; i < zero.size(); ++i) {
      const SDVariable matters = Abs(sum[1][i]) > Negligible(sum[0][i]) * Abs(sum[0][i]);
      running = i == 0 ? matters : Or(running, matters);
    }
    sum[1] = Select(running, sum[1], zero);
    return state_of(sum, running, state.back() + terms);
  };
  start[1] = Select(wanted, start[1], zero);
  const Variables initial = state_of(start, wanted, NumberLike(start[0].value(), 2));
  return JetInState(orders, While(initial, goes_on, pass), 0);
}

// The nodes and the weights for [0, 1], by Newton's method on the Legendre polynomial.
Variables GaussLegendre(int count, V like) {
  std::vector<double> nodes;
  std::vector<double> weights;
  for (int i = 0; i < count; ++i) {
    long double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
    long double slope = 0;
    for (int step = 0; step < 6; ++step) {
      long double before = 1;
      long double p = x;
      for (int k = 2; k <= count; ++k) {
        before = std::exchange(p, ((2 * k - 1) * x * p - (k - 1) * before) / k);
      }
      slope = count * (before - x * p) / (1 - x * x);
      x -= p / slope;
    }
    nodes.push_back(static_cast<double>((1 + x) / 2));
    weights.push_back(static_cast<double>(1 / ((1 - x * x) * slope * slope)));
  }
  return {Literal(like.ir(), NDArray::From<double>({count}, nodes).Cast(like.dtype())),
          Literal(like.ir(), NDArray::From<double>({count}, weights).Cast(like.dtype()))};
}

// Where the integrand of `BellIntegral` has become negligible. Its logarithm is concave, so a step
// of Newton's method from the root of the quadratic model cannot fall short.
SDVariable BellWidth(const std::vector<PowerFactor>& factors, V slope) {
  const double fall = -std::log(Negligible(slope));
  SDVariable curvature = NumberLike(slope, 0);
  for (const auto& [exponent, rate] : factors) curvature += exponent * rate * rate;
  const SDVariable scale = Rsqrt(curvature);
  const SDVariable s = scale * (slope * scale + Sqrt(Square(slope * scale) + 2 * fall));
  SDVariable height = fall + slope * s;
  SDVariable descent = -slope;
  for (const auto& [exponent, rate] : factors) {
    const SDVariable u = rate * s;
    height -= exponent * LogDeficit(u, Log1p(u));
    descent += exponent * rate * u / (1 + u);
  }
  return s + height / descent;
}

}  // namespace

Jet TailSeries(const SDVariable& wanted, const Jet& a, const std::function<Jet(V n)>& ratio) {
  const Jet first = ratio(NumberLike(a.value(), 1)) / (a + 1);
  return SumToConvergence(wanted, {first, first}, [&](V n, PartialSum& sum) {
    sum[1] = sum[1] * ratio(n) * (-(1 / (a + n)) + 1);
  });
}

// Steed's method, which adds up the differences between convergents. Those go on shrinking in
// their derivatives too when a whole parameter ends the fraction.
Jet ContinuedFraction(const SDVariable& wanted, const Jet& first,
                      const std::function<FractionLevel(V m)>& level) {
  const auto [a_1, b_1] = level(NumberLike(first.value(), 1));
  const Jet inverse = 1 / b_1;
  const Jet term = a_1 * inverse;
  return SumToConvergence(wanted, {first + term, term, inverse}, [&](V m, PartialSum& sum) {
    const auto [a_m, b_m] = level(m);
    const Jet carried = a_m * sum[2];
    sum[2] = 1 / (b_m + carried);
    sum[1] = -(carried * sum[2]) * sum[1];
  });
}

SDVariable IsNearLargeMean(const SDVariable& least, const SDVariable& deviations) {
  return And(least > 100, Abs(deviations) < 3);
}

Jet BellIntegral(const SDVariable& wanted, const Jet::Powers& orders,
                 const std::vector<PowerFactor>& factors, const SDVariable& slope) {
  const auto state_of = [&](const Jet& jet) {
    Variables state;
    AppendToState(jet, wanted.shape(), state);
    return state;
  };
  const auto zeros = [&] { return state_of(Jet(orders, NumberLike(slope, 0))); };
  const auto integrate = [&] {
    const SDVariable width = BellWidth(factors, slope);
    const auto add_node = [&](const Variables& state, const Variables& node) -> ScanResult {
      const SDVariable s = width * node[0];
      Jet log(orders, slope * s);
      for (int i = 0; i < std::ssize(factors); ++i) {
        const SDVariable u = factors[i].rate * s;
        const SDVariable log_base = Log1p(u);
        log = log + Jet::Seed(orders, i, -factors[i].exponent * LogDeficit(u, log_base), log_base);
      }
      return {state_of(JetInState(orders, state, 0) + Exp(log) * (width * node[1])), {}};
    };
    return Scan(zeros(), GaussLegendre(IsDouble(slope) ? 26 : 14, slope), add_node).state;
  };
  return JetInState(orders, Cond(Any(wanted), integrate, zeros), 0);
}

SDVariable DerivativeAtOrigin(int k, const Jet& a, int which,
                              const std::function<Jet(int m)>& at_whole) {
  SDVariable unbounded = NumberLike(a.value(), a.size() == 1 ? kInfinity : kNan);
  for (int j = 0; j < k; ++j) unbounded *= Sign(a.value() - j);
  SDVariable y = Select(a.value() > k, 0, unbounded);
  if (a.orders()[which] > 0) return y;
  for (int m = 1; m <= k; ++m) y = Select(Equal(a.value(), m), at_whole(m).HighestDerivative(), y);
  return y;
}

}  // namespace cotangent
