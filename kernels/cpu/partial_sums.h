// Adds up the sums that threads have made over their own parts of a reduction, in a fixed order.

#ifndef COTANGENT_KERNELS_CPU_PARTIAL_SUMS_H_
#define COTANGENT_KERNELS_CPU_PARTIAL_SUMS_H_

#include <cstdint>

namespace cotangent::cpu {

template <typename Total, typename Term>
void AddTo(Total* totals, const Term* terms, int64_t size) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) totals[i] += terms[i];
}

// `sums` has `parts` arrays of `size` elements, `stride` apart. The first receives the totals.
template <typename T>
void AddPartialSums(T* sums, int64_t size, int64_t parts, int64_t stride) {
  for (int64_t part = 1; part < parts; ++part) AddTo(sums, sums + part * stride, size);
}

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_PARTIAL_SUMS_H_
