// Elementwise functions of one variable.

#ifndef COTANGENT_OPS_ELEMENTWISE_UNARY_H_
#define COTANGENT_OPS_ELEMENTWISE_UNARY_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// Of any type.
SDVariable Identity(const Input& x);
// `x`, treated as a constant when differentiating.
SDVariable StopGradient(const Input& x);
// Converts as `NDArray::Cast` does. Gradients pass between float types.
SDVariable Cast(const Input& x, DataType dtype);

// Of numbers. The slope of `Abs` at 0 is 0.
SDVariable Abs(const Input& x);
SDVariable Sign(const Input& x);
SDVariable Square(const Input& x);

// Of floats.
SDVariable Sqrt(const Input& x);
SDVariable Rsqrt(const Input& x);
SDVariable Exp(const Input& x);
SDVariable Expm1(const Input& x);
SDVariable Log(const Input& x);
SDVariable Log1p(const Input& x);
SDVariable Sin(const Input& x);
SDVariable Cos(const Input& x);
SDVariable Tanh(const Input& x);
// 1 / (1 + exp(-x)).
SDVariable Sigmoid(const Input& x);
SDVariable Erf(const Input& x);
SDVariable Floor(const Input& x);
SDVariable Ceil(const Input& x);
// Halves go to the even neighbour.
SDVariable Round(const Input& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_UNARY_H_
