// Circular and hyperbolic functions of floats, in radians. `Sin`, `Cos` and `Tanh` are in unary.h.

#ifndef COTANGENT_OPS_ELEMENTWISE_TRIGONOMETRY_H_
#define COTANGENT_OPS_ELEMENTWISE_TRIGONOMETRY_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

SDVariable Tan(const Input& x);
SDVariable Asin(const Input& x);
SDVariable Acos(const Input& x);
SDVariable Atan(const Input& x);
// The angle of the point (x, y), in [-pi, pi]. Shapes broadcast. The gradient at the origin is 0.
SDVariable Atan2(const Operand& y, const Operand& x);

SDVariable Sinh(const Input& x);
SDVariable Cosh(const Input& x);
SDVariable Asinh(const Input& x);
SDVariable Acosh(const Input& x);
SDVariable Atanh(const Input& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_TRIGONOMETRY_H_
