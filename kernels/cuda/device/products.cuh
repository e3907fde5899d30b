// Matrix products of integers, which cuBLAS does not offer.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_PRODUCTS_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_PRODUCTS_CUH_

#include "indexing.cuh"

namespace cotangent::cuda {

// `shape` is that of c: [matrices, rows, columns].
template <typename T>
__global__ void IntegerProduct(const T* a, const T* b, T* c, const Lines shape, const Int depth) {
  ForEachElement(shape, [&](Int element, Int matrix, Int row, Int column) {
    const T* left = a + (matrix * shape.length + row) * depth;
    const T* right = b + matrix * depth * shape.inner + column;
    UInt sum = 0;
    for (Int k = 0; k < depth; ++k) sum += Mul(Widen(left[k]), Widen(right[k * shape.inner]));
    c[element] = Narrow<T>(sum);
  });
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_PRODUCTS_CUH_
