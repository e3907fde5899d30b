// The cardinal sine of floats, whose derivatives are accurate at and near 0.

#ifndef COTANGENT_OPS_SPECIAL_SINC_H_
#define COTANGENT_OPS_SPECIAL_SINC_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

struct SincOptions {
  // Whether x is multiplied by pi, as in NumPy, SciPy, PyTorch and JAX.
  bool normalized = true;
};

// sin(pi x) / (pi x), or sin(x) / x if not normalised. It is 1 at 0, and 0 at the infinities.
SDVariable Sinc(const Input& x, SincOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_SINC_H_
