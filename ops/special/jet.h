// Truncated Taylor series, with which a decomposition computes derivatives beside its value, even
// inside a loop. Internal.

#ifndef COTANGENT_OPS_SPECIAL_JET_H_
#define COTANGENT_OPS_SPECIAL_JET_H_

#include <functional>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// A polynomial in infinitesimals e_0, e_1, ..., without the powers of e_i above `orders[i]`. Its
// coefficients are variables that broadcast, and one that is not `valid()` is zero.
class Jet {
 public:
  using Powers = std::vector<int>;

  // A constant, or zero.
  explicit Jet(Powers orders, const SDVariable& value = {});
  // `coefficient` is called for each monomial, in the order of `coefficients`.
  static Jet From(const Powers& orders,
                  const std::function<SDVariable(const Powers&)>& coefficient);
  // value + slope e_i. The slope is 1 by default.
  static Jet Seed(const Powers& orders, int i, const SDVariable& value, SDVariable slope = {});

  const Powers& orders() const { return orders_; }
  int size() const { return static_cast<int>(coefficients_.size()); }
  // The power of e_0 varies fastest. So a product's index is the sum of its factors' indices.
  const Variables& coefficients() const { return coefficients_; }
  const SDVariable& operator[](int index) const { return coefficients_[index]; }
  SDVariable& operator[](int index) { return coefficients_[index]; }
  const SDVariable& value() const { return coefficients_.front(); }
  Powers PowersAt(int index) const;

  // The mixed derivative of the full orders, which is the value if those are 0.
  SDVariable HighestDerivative() const;
  // Applies a linear function to each coefficient.
  Jet Map(const std::function<SDVariable(const SDVariable&)>& function) const;

 private:
  Powers orders_;
  Variables coefficients_;
};

// Two jets must have the same orders.
Jet operator+(const Jet& a, const Jet& b);
Jet operator-(const Jet& a, const Jet& b);
Jet operator*(const Jet& a, const Jet& b);
Jet operator/(const Jet& a, const Jet& b);

Jet operator+(Jet a, const Operand& b);
Jet operator-(Jet a, const Operand& b);
Jet operator*(const Jet& a, const Operand& b);
Jet operator/(const Operand& a, const Jet& b);
Jet operator-(const Jet& a);

// The product in which `times` multiplies the coefficients.
Jet JetProduct(const Jet& a, const Jet& b,
               const std::function<SDVariable(const SDVariable&, const SDVariable&)>& times);
// a b, in which a coefficient of `a` that has underflowed to 0 wins over infinity and NaN.
Jet VanishingProduct(const Jet& a, const Jet& b);
Jet Exp(const Jet& x);
Jet Select(const SDVariable& condition, const Jet& a, const Jet& b);

// Appends the coefficients to the state of a loop, each at that shape.
void AppendToState(const Jet& jet, const Dims& shape, Variables& state);
// The jet that was appended as number `position` of several with those orders.
Jet JetInState(const Jet::Powers& orders, const Variables& state, int position);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_JET_H_
