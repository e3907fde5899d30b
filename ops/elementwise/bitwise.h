// Ops on the bits of integers, in two's complement. Shapes broadcast. Two variables must have one
// type; a number takes the variable's type.

#ifndef COTANGENT_OPS_ELEMENTWISE_BITWISE_H_
#define COTANGENT_OPS_ELEMENTWISE_BITWISE_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

SDVariable BitwiseAnd(const Operand& a, const Operand& b);
SDVariable BitwiseOr(const Operand& a, const Operand& b);
SDVariable BitwiseXor(const Operand& a, const Operand& b);
SDVariable BitwiseNot(const Input& x);

// A right shift of a signed type repeats the sign bit. A count that is negative, or is the type's
// width or more, shifts all the bits out.
SDVariable ShiftLeft(const Operand& x, const Operand& count);
SDVariable ShiftRight(const Operand& x, const Operand& count);

// The bits that leave at one end enter at the other. A negative count turns the other way.
SDVariable RotateLeft(const Operand& x, const Operand& count);
SDVariable RotateRight(const Operand& x, const Operand& count);

// The number of bits that are 1 in each element, in the type of x.
SDVariable BitCount(const Input& x);
// The number of bits that differ, over all elements, as an int64 scalar.
SDVariable BitHammingDistance(const Input& a, const Input& b);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_BITWISE_H_
