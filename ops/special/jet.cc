#include "cotangent/ops/special/jet.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

SDVariable Plus(V a, V b) {
  if (!a.valid() || !b.valid()) return a.valid() ? a : b;
  return a + b;
}

SDVariable Minus(V a, V b) {
  if (!b.valid()) return a;
  return a.valid() ? a - b : -b;
}

SDVariable Times(V a, V b) { return a * b; }

Operand OrZero(V x) { return x.valid() ? Operand(x) : Operand(0); }

// The coefficient of a b at `index`, from those of `a` that start at `first`.
SDVariable Convolve(const Jet& a, const Jet& b, int index, int first,
                    const std::function<SDVariable(V, V)>& times) {
  const Jet::Powers total = a.PowersAt(index);
  SDVariable sum;
  for (int i = first; i <= index; ++i) {
    if (a[i].valid() && b[index - i].valid() &&
        std::ranges::equal(a.PowersAt(i), total, std::less_equal())) {
      sum = Plus(sum, times(a[i], b[index - i]));
    }
  }
  return sum;
}

}  // namespace

Jet::Jet(Powers orders, const SDVariable& value) : orders_(std::move(orders)) {
  size_t count = 1;
  for (const int order : orders_) count *= order + 1;
  coefficients_.resize(count);
  coefficients_.front() = value;
}

Jet Jet::From(const Powers& orders, const std::function<SDVariable(const Powers&)>& coefficient) {
  Jet jet(orders);
  for (int i = 0; i < jet.size(); ++i) jet[i] = coefficient(jet.PowersAt(i));
  return jet;
}

Jet Jet::Seed(const Powers& orders, int i, const SDVariable& value, SDVariable slope) {
  Jet jet(orders, value);
  if (orders[i] == 0) return jet;
  int index = 1;
  for (int k = 0; k < i; ++k) index *= orders[k] + 1;
  jet[index] = slope.valid() ? std::move(slope) : NumberLike(value, 1);
  return jet;
}

Jet::Powers Jet::PowersAt(int index) const {
  Powers powers;
  for (const int order : orders_) {
    powers.push_back(index % (order + 1));
    index /= order + 1;
  }
  return powers;
}

SDVariable Jet::HighestDerivative() const {
  if (!coefficients_.back().valid()) return NumberLike(value(), 0);
  double factor = 1;
  for (const int order : orders_) factor *= Factorial(order);
  return factor == 1 ? coefficients_.back() : factor * coefficients_.back();
}

Jet Jet::Map(const std::function<SDVariable(const SDVariable&)>& function) const {
  Jet jet = *this;
  for (SDVariable& c : jet.coefficients_) {
    if (c.valid()) c = function(c);
  }
  return jet;
}

Jet operator+(const Jet& a, const Jet& b) {
  Jet sum(a.orders());
  for (int i = 0; i < a.size(); ++i) sum[i] = Plus(a[i], b[i]);
  return sum;
}

Jet operator-(const Jet& a, const Jet& b) {
  Jet difference(a.orders());
  for (int i = 0; i < a.size(); ++i) difference[i] = Minus(a[i], b[i]);
  return difference;
}

Jet operator*(const Jet& a, const Jet& b) { return JetProduct(a, b, Times); }

Jet operator/(const Jet& a, const Jet& b) {
  Jet quotient(a.orders());
  for (int i = 0; i < a.size(); ++i) {
    const SDVariable rest = Minus(a[i], Convolve(b, quotient, i, 1, Times));
    if (rest.valid()) quotient[i] = rest / b.value();
  }
  return quotient;
}

Jet operator+(Jet a, const Operand& b) {
  a[0] += b;
  return a;
}

Jet operator-(Jet a, const Operand& b) {
  a[0] -= b;
  return a;
}

Jet operator*(const Jet& a, const Operand& b) {
  return a.Map([&](V c) { return c * b; });
}

Jet operator/(const Operand& a, const Jet& b) {
  Jet quotient(b.orders(), a / b.value());
  for (int i = 1; i < b.size(); ++i) {
    const SDVariable rest = Convolve(b, quotient, i, 1, Times);
    if (rest.valid()) quotient[i] = -rest / b.value();
  }
  return quotient;
}

Jet operator-(const Jet& a) { return Jet(a.orders()) - a; }

Jet JetProduct(const Jet& a, const Jet& b, const std::function<SDVariable(V, V)>& times) {
  Jet product(a.orders());
  for (int i = 0; i < a.size(); ++i) product[i] = Convolve(a, b, i, 0, times);
  return product;
}

Jet VanishingProduct(const Jet& a, const Jet& b) {
  return JetProduct(a, b, [](V x, V y) { return ChainMul(x, y); });
}

// The sum of exp(value) d^k / k!, where d is the infinitesimal part.
Jet Exp(const Jet& x) {
  Jet infinitesimal = x;
  infinitesimal[0] = {};
  Jet term(x.orders(), Exp(x.value()));
  Jet sum = term;
  for (int k = 1; k <= std::reduce(x.orders().begin(), x.orders().end()); ++k) {
    term = VanishingProduct(term, k == 1 ? infinitesimal : infinitesimal * (1.0 / k));
    sum = sum + term;
  }
  return sum;
}

Jet Select(const SDVariable& condition, const Jet& a, const Jet& b) {
  Jet chosen(a.orders());
  for (int i = 0; i < a.size(); ++i) {
    if (a[i].valid() || b[i].valid()) chosen[i] = Select(condition, OrZero(a[i]), OrZero(b[i]));
  }
  return chosen;
}

void AppendToState(const Jet& jet, const Dims& shape, Variables& state) {
  for (V c : jet.coefficients()) {
    const SDVariable given = c.valid() ? c : NumberLike(jet.value(), 0);
    state.push_back(given.shape() == shape ? given : BroadcastTo(given, shape));
  }
}

Jet JetInState(const Jet::Powers& orders, const Variables& state, int position) {
  Jet jet(orders);
  for (int i = 0; i < jet.size(); ++i) jet[i] = state[position * jet.size() + i];
  return jet;
}

}  // namespace cotangent
