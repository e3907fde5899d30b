#ifndef COTANGENT_KERNELS_CPU_INTEGER_PRODUCTS_H_
#define COTANGENT_KERNELS_CPU_INTEGER_PRODUCTS_H_

#include <cstdint>

#include "cotangent/kernels/cpu/gemm.h"

namespace cotangent::cpu {

// The products of matrices of integers that are so many bytes wide. They wrap around, so signed and
// unsigned types have the same bits. The rows of b are dense, and so is all of c.
void MultiplyIntegers(const BatchedProduct& product, int64_t element_bytes, const void* a,
                      const void* b, void* c);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_INTEGER_PRODUCTS_H_
