// The op that computes the gradient of `Prod`. Internal.

#ifndef COTANGENT_OPS_REDUCTIONS_PRODUCT_GRADIENT_H_
#define COTANGENT_OPS_REDUCTIONS_PRODUCT_GRADIENT_H_

#include "cotangent/graph/op_descriptor.h"

namespace cotangent::ops {

inline constexpr OpHandle kProdGrad{"prod_grad"};

}  // namespace cotangent::ops

#endif  // COTANGENT_OPS_REDUCTIONS_PRODUCT_GRADIENT_H_
