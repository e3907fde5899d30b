// Elementwise arithmetic. Shapes broadcast as in NumPy. Two variables must have one type; a number
// on either side takes the variable's type.

#ifndef COTANGENT_OPS_ELEMENTWISE_ARITHMETIC_H_
#define COTANGENT_OPS_ELEMENTWISE_ARITHMETIC_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

SDVariable operator+(const Operand& a, const Operand& b);
SDVariable operator-(const Operand& a, const Operand& b);
SDVariable operator*(const Operand& a, const Operand& b);
// Integers round towards zero, and dividing one by zero gives zero.
SDVariable operator/(const Operand& a, const Operand& b);
SDVariable operator-(const Input& x);

// These point the handle at a new node; nothing in a graph is changed in place.
SDVariable& operator+=(SDVariable& a, const Operand& b);
SDVariable& operator-=(SDVariable& a, const Operand& b);
SDVariable& operator*=(SDVariable& a, const Operand& b);
SDVariable& operator/=(SDVariable& a, const Operand& b);

// floor(a / b), and a - b floor(a / b), which has the sign of b.
SDVariable FloorDiv(const Operand& a, const Operand& b);
SDVariable Mod(const Operand& a, const Operand& b);

// Of floats.
SDVariable Pow(const Operand& base, const Operand& exponent);

// NaN if either is. At a tie each side gets half the gradient.
SDVariable Maximum(const Operand& a, const Operand& b);
SDVariable Minimum(const Operand& a, const Operand& b);

// cotangent * slope, but zero wherever the cotangent is zero, even if the slope is NaN or
// infinite. Gradient rules use it so that the branch a `Select` did not take contributes nothing.
SDVariable ChainMul(const Operand& cotangent, const Operand& slope);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_ARITHMETIC_H_
