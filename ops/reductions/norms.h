// Norms of the sub-arrays that the given axes span, each taken as one vector.

#ifndef COTANGENT_OPS_REDUCTIONS_NORMS_H_
#define COTANGENT_OPS_REDUCTIONS_NORMS_H_

#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

struct NormOptions {
  // As in NumPy, infinity gives max |x|, minus infinity min |x|, and 0 counts what is not zero.
  double p = 2;
  bool keep_dims = false;
};

// sum(|x|^p)^(1 / p), of floats, even where the powers would overflow or underflow. Where the norm
// is 0, so is its gradient.
SDVariable Norm(const Input& x, const Axes& axes = {}, NormOptions options = {});

// sum(x^2).
SDVariable SquaredNorm(const Input& x, const Axes& axes = {}, ReduceOptions options = {});

struct NormalizeOptions {
  double p = 2;
};

// x divided by its norm. Where that is 0, the result and its gradient are 0.
SDVariable Normalize(const Input& x, const Axes& axes = {}, NormalizeOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_REDUCTIONS_NORMS_H_
