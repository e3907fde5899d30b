// Running sums and products. The gradients of products never divide, so they hold at zeros, to any
// order.

#ifndef COTANGENT_OPS_REDUCTIONS_CUMULATIVE_H_
#define COTANGENT_OPS_REDUCTIONS_CUMULATIVE_H_

#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

struct CumulativeOptions {
  // Leaves each element out of its own result, so that the first is 0 for a sum and 1 for a
  // product.
  bool exclusive = false;
  // Runs from the last element to the first.
  bool reverse = false;
};

// The sum, or the product, of each element and those before it along `axis`.
SDVariable CumSum(const Input& x, const Dim& axis, CumulativeOptions options = {});
SDVariable CumProd(const Input& x, const Dim& axis, CumulativeOptions options = {});

// The product along axes, which is 1 if there are no elements.
SDVariable Prod(const Input& x, const Axes& axes = {}, ReduceOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_REDUCTIONS_CUMULATIVE_H_
