// The distribution function of the standard normal distribution, for floats.

#ifndef COTANGENT_OPS_SPECIAL_NORMAL_H_
#define COTANGENT_OPS_SPECIAL_NORMAL_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// The probability of a value below x, accurate in the lower tail. It is SciPy's `ndtr`.
SDVariable NormalCdf(const Input& x);
// Its logarithm, whose value and derivatives are accurate in both tails, also where `NormalCdf`
// rounds to 0 or 1. It is SciPy's `log_ndtr`.
SDVariable LogNormalCdf(const Input& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_NORMAL_H_
