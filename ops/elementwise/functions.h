// Elementwise functions beyond those of arithmetic.h and unary.h. Shapes broadcast.

#ifndef COTANGENT_OPS_ELEMENTWISE_FUNCTIONS_H_
#define COTANGENT_OPS_ELEMENTWISE_FUNCTIONS_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// Of numbers.

SDVariable Cube(const Input& x);
// (a - b)^2.
SDVariable SquaredDifference(const Operand& a, const Operand& b);
// The remainder of a division that rounds towards zero, which has the sign of a. For integers, 0
// where b is 0.
SDVariable Fmod(const Operand& a, const Operand& b);
// 1 where x > cutoff and 0 elsewhere, in the type of x.
SDVariable UnitStep(const Input& x, const Operand& cutoff = 0);

// Of floats.

// 1 / x.
SDVariable Reciprocal(const Input& x);
// The logarithm to a base, which is positive and not 1.
SDVariable Log(const Input& x, double base);
// 1 - erf(x), accurate for large x.
SDVariable Erfc(const Input& x);
// x (1 - x).
SDVariable TimesOneMinus(const Input& x);
// max(tanh(x), 0), with slope 0 at 0.
SDVariable RectifiedTanh(const Input& x);
// 1.7159 sign(x) (1 - 1 / (1 + u + u^2 + 1.41645 u^4)) with u = 2 |x| / 3, which is close to
// 1.7159 tanh(2 x / 3).
SDVariable RationalTanh(const Input& x);

// ND4J's SetRange, which is not `Clip`: x inside [low, high], and floor(x (high - low)) + low
// outside, even if that is outside too. For the range [0, 1] it is floor(sigmoid(x)) outside.
SDVariable SetRange(const Input& x, double low, double high);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_FUNCTIONS_H_
