// The logarithm of the gamma function, its derivatives, and the logarithm of the beta function.
// They are elementwise functions of floats, with the values of SciPy at the poles.

#ifndef COTANGENT_OPS_SPECIAL_GAMMA_H_
#define COTANGENT_OPS_SPECIAL_GAMMA_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// log |gamma(x)|, which is infinity at 0, -1, -2, ...
SDVariable LogGamma(const Input& x);
// The derivative of `LogGamma`. It is -infinity at 0, and NaN at -1, -2, ...
SDVariable Digamma(const Input& x);
// The n-th derivative of `Digamma`, for n from 0 to 100. For n > 0 it is (-1)^(n + 1) infinity at
// 0, -1, -2, ...
SDVariable Polygamma(int64_t n, const Input& x);

// log |gamma(a) gamma(b) / gamma(a + b)|. Shapes broadcast. Unlike the sum of three `LogGamma`s, it
// and its derivatives stay accurate when one argument is far greater than the other.
SDVariable LogBeta(const Operand& a, const Operand& b);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_GAMMA_H_
