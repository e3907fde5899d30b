// Products of a matrix and a vector, in float or double. They read each element of the matrix once,
// in the order in which it lies, and are bound by memory.

#ifndef COTANGENT_KERNELS_CPU_VECTOR_PRODUCTS_H_
#define COTANGENT_KERNELS_CPU_VECTOR_PRODUCTS_H_

#include <cstdint>

#include "cotangent/kernels/cpu/gemm.h"

namespace cotangent::cpu {

// The elements of scratch memory that the next function needs.
int64_t VectorProductScratchSize(const BatchedProduct& product);

// As the batched `Gemm`, for products of one row or one column. Each vector is dense, and so are
// the rows or the columns of each matrix.
template <typename T>
void MultiplyWithVectors(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c,
                         T* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_VECTOR_PRODUCTS_H_
