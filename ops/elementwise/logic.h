// Elementwise comparisons, which give bools, and what is done with bools. Shapes broadcast.

#ifndef COTANGENT_OPS_ELEMENTWISE_LOGIC_H_
#define COTANGENT_OPS_ELEMENTWISE_LOGIC_H_

#include <string>

#include "cotangent/graph/variable.h"

namespace cotangent {

// As in IEEE 754, NaN is not equal to, less than or greater than anything.
SDVariable Equal(const Operand& a, const Operand& b);
SDVariable NotEqual(const Operand& a, const Operand& b);
SDVariable operator<(const Operand& a, const Operand& b);
SDVariable operator<=(const Operand& a, const Operand& b);
SDVariable operator>(const Operand& a, const Operand& b);
SDVariable operator>=(const Operand& a, const Operand& b);
// Of floats.
SDVariable IsNan(const Input& x);
SDVariable IsFinite(const Input& x);

// Of bools.
SDVariable And(const Input& a, const Input& b);
SDVariable Or(const Input& a, const Input& b);
SDVariable Not(const Input& x);

// `condition ? a : b`. The side not taken gets a gradient of exactly zero, whatever it holds. Two
// plain numbers give int64 if both are integers, and the default float type otherwise.
SDVariable Select(const Input& condition, const Operand& a, const Operand& b);

// `x`, but computing it throws `kOutOfRange` with `message` unless all of `condition` holds.
SDVariable Check(const Input& x, const Input& condition, std::string message);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_LOGIC_H_
