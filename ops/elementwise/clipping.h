// Ops that limit the size of elements or of sub-arrays.

#ifndef COTANGENT_OPS_ELEMENTWISE_CLIPPING_H_
#define COTANGENT_OPS_ELEMENTWISE_CLIPPING_H_

#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// min(max(x, low), high). Shapes broadcast, and NaN stays NaN. On a bound, x gets the whole
// gradient.
SDVariable Clip(const Input& x, const Operand& low, const Operand& high);

struct ClipByNormOptions {
  // Limits the norm divided by the number of elements.
  bool average = false;
};

// Scales down each sub-array that `axes` span to the 2-norm `limit`, if its own is greater.
SDVariable ClipByNorm(const Input& x, double limit, const Axes& axes = {},
                      ClipByNormOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_CLIPPING_H_
