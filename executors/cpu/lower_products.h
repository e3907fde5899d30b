// Matrix products, for the lowerings that come down to one. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_LOWER_PRODUCTS_H_
#define COTANGENT_EXECUTORS_CPU_LOWER_PRODUCTS_H_

#include <optional>

#include "cotangent/compiler/plan/plan_builder.h"

namespace cotangent {

// result = a b + bias, in float32 or float64. With a float32 result, `a` and `b` may have 16 bits.
// They are stacks of matrices with the same leading axes, and any strides. The bias is dense, and
// so is the result, whatever its shape.
struct ProductTensors {
  Tensor a;
  Tensor b;
  std::optional<Tensor> bias;
  Tensor result;
};

// Adds the step of the cluster's anchor.
void AddProductStep(PlanBuilder& plan, const ProductTensors& tensors);
// The part of that for operands of 16 bits.
void AddMixedProductStep(PlanBuilder& plan, ProductTensors tensors);

// A product's kernel has three operands to read, with or without a bias.
Tensors ReadsOf(PlanBuilder& plan, const ProductTensors& t);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_LOWER_PRODUCTS_H_
