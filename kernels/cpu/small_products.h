// Products of matrices so small that packing them would cost more than multiplying them.

#ifndef COTANGENT_KERNELS_CPU_SMALL_PRODUCTS_H_
#define COTANGENT_KERNELS_CPU_SMALL_PRODUCTS_H_

#include "cotangent/kernels/cpu/gemm.h"

namespace cotangent::cpu {

bool IsSmall(ProductShape shape);
// Whether a product of any number of rows has a tiny right operand, as a transform of points has.
bool IsThin(ProductShape shape);

// As the batched `Gemm`, for a shape that is small or thin.
template <typename T>
void MultiplySmall(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c,
                   Epilogue epilogue = {});

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SMALL_PRODUCTS_H_
