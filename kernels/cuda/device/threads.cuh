// Dividing work among threads. Any grid is large enough, since threads loop over what is left.
// A block's size is a power of two, from a warp up.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_THREADS_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_THREADS_CUH_

#include "scalar.cuh"

namespace cotangent::cuda {

// start, start + step, ... below stop, for a range-based loop.
struct Range {
  struct End {};

  Int start;
  Int stop;
  Int step;

  __device__ Range begin() const { return *this; }
  __device__ End end() const { return {}; }
  __device__ bool operator!=(End) const { return start < stop; }
  __device__ Int operator*() const { return start; }
  __device__ void operator++() { start += step; }
};

// This thread's part of [0, count).
__device__ inline Range ThreadsShare(Int count) {
  const Int threads = blockDim.x;
  return {blockIdx.x * threads + threadIdx.x, count, gridDim.x * threads};
}

// The first of each run of `run` items that falls to this block.
__device__ inline Range BlocksShare(Int count, Int run) {
  return {blockIdx.x * run, count, gridDim.x * run};
}

// Splits the last digit, in base `size`, off `index`. Division in 32 bits is several times faster.
__device__ inline Int TakeDigit(Int& index, Int size) {
  const Int whole = index;
  index = (index | size) >> 32 == 0 ? static_cast<unsigned>(index) / static_cast<unsigned>(size)
                                    : index / size;
  return whole - index * size;
}

// The threads that work on one row. They are neighbours, and their number is a power of two.
struct Team {
  Int row;
  Int offset;  // Of the row's first element.
  Range columns;
  bool has_row;

  __device__ bool leads() const { return has_row && columns.start == 0; }

  // Gives every member the combination of all their values. The whole block has to call it.
  template <typename T, T (*kCombine)(T, T)>
  __device__ T Share(T value) const {
    const auto size = static_cast<unsigned>(columns.step);
    for (unsigned gap = 1; gap < size && gap < kWarpSize; gap *= 2) {
      value = kCombine(value, __shfl_xor_sync(~0U, value, gap));
    }
    if (size <= kWarpSize) return value;

    T* of_warps = static_cast<T*>(SharedMemory());
    if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = value;
    __syncthreads();
    of_warps += (threadIdx.x & ~(size - 1)) / kWarpSize;
    value = of_warps[0];
    for (unsigned warp = 1; warp < size / kWarpSize; ++warp)
      value = kCombine(value, of_warps[warp]);
    __syncthreads();
    return value;
  }

  // Over the row, of `term(column)`.
  template <typename Term>
  __device__ auto Sum(Term term) const {
    decltype(term(0)) sum = 0;
#pragma unroll 4
    for (const Int column : columns) sum += term(column);
    return Share<decltype(sum), Add>(sum);
  }

  template <typename Term>
  __device__ auto Max(Term term) const {
    decltype(term(0)) peak = -Infinity();
#pragma unroll 4
    for (const Int column : columns) peak = Maximum(peak, term(column));
    return Share<decltype(peak), Maximum>(peak);
  }
};

// Calls `body(team)`. A team that is left over gets row 0 with no columns, so that it still takes
// part in the block's barriers.
template <typename Body>
__device__ void ForEachRow(const Rows& rows, Body body) {
  const auto size = static_cast<unsigned>(rows.team);
  for (const Int first : BlocksShare(rows.count, blockDim.x / size)) {
    const bool has_row = first + threadIdx.x / size < rows.count;
    const Int row = has_row ? first + threadIdx.x / size : 0;
    const Range columns = {threadIdx.x & (size - 1), has_row ? rows.columns : 0, size};
    body(Team{row, row * rows.columns, columns, has_row});
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_THREADS_CUH_
