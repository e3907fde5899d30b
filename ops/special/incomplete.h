// The regularised incomplete gamma and beta functions, which are the distribution functions of the
// gamma and beta distributions. They take floats whose shapes broadcast, are NaN outside their
// domains, and differentiate in every argument.

#ifndef COTANGENT_OPS_SPECIAL_INCOMPLETE_H_
#define COTANGENT_OPS_SPECIAL_INCOMPLETE_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// P(a, x), the integral of t^(a - 1) e^-t / gamma(a) from 0 to x, for a >= 0 and x >= 0. It is
// SciPy's `gammainc`.
SDVariable LowerIncompleteGamma(const Operand& a, const Operand& x);
// Q(a, x) = 1 - P(a, x), accurate where it is small. It is SciPy's `gammaincc`.
SDVariable UpperIncompleteGamma(const Operand& a, const Operand& x);

// I_x(a, b), the integral of t^(a - 1) (1 - t)^(b - 1) / B(a, b) from 0 to x, for a >= 0, b >= 0
// and x in [0, 1]. It is SciPy's `betainc`. The upper tail is `IncompleteBeta(b, a, 1 - x)`.
SDVariable IncompleteBeta(const Operand& a, const Operand& b, const Operand& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_INCOMPLETE_H_
