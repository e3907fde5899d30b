// A stable merge sort of the places of each row, in which every element finds its own new place.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_SORTING_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_SORTING_CUH_

#include "indexing.cuh"

namespace cotangent::cuda {

// NaN counts as the greatest.
template <typename T>
__device__ bool SortsBefore(const T* row, Int i, Int j, bool descending) {
  const auto less = [](Wide<T> a, Wide<T> b) { return a < b || (IsNan(b) && !IsNan(a)); };
  if (less(Widen(row[i]), Widen(row[j]))) return !descending;
  return less(Widen(row[j]), Widen(row[i])) ? descending : i < j;
}

// With `run` 0, it makes sorted runs of `first_run` places, by counting. Otherwise it merges each
// pair of the runs in `before`.
template <typename T>
__global__ void SortPass(const T* x, const Int* before, Int* after, const Lines rows, const Int run,
                         const Int first_run, const Int descending) {
  ForEachElement(rows, [&](Int element, Int, Int place, Int) {
    const Int offset = element - place;
    const T* row = x + offset;
    if (run == 0) {
      const Int start = place - place % first_run;
      Int rank = start;
      for (Int j = start; j < Minimum(start + first_run, rows.length); ++j) {
        rank += SortsBefore(row, j, place, descending);
      }
      after[offset + rank] = place;
      return;
    }
    const Int own = place - place % run;
    const Int other = own ^ run;
    const Int passed = PartitionPoint(Minimum(rows.length - other, run), [&](Int j) {
      return SortsBefore(row, before[offset + other + j], before[element], descending);
    });
    after[offset + Minimum(own, other) + place - own + passed] = before[element];
  });
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_SORTING_CUH_
