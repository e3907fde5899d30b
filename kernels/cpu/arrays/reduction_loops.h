// The vector loops behind `Reduce`, for one thread.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_REDUCTION_LOOPS_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_REDUCTION_LOOPS_H_

#include <cstdint>

#include "cotangent/kernels/cpu/reduce.h"

namespace cotangent::cpu {

// The most columns in a block. Their running results stay in the L1 cache.
inline constexpr int64_t kMostReducedColumns = 1024;

// A part of a `ReduceProblem`: consecutive slabs [length, inner], and a range of columns in each.
struct ReductionBlock {
  const void* x;  // At the first column of the first slab.
  void* y;        // Likewise.
  int64_t slabs;
  int64_t length;
  int64_t inner;
  int64_t columns;
};

void ReduceBlock(Reducer reducer, DataType dtype, const ReductionBlock& block);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_REDUCTION_LOOPS_H_
