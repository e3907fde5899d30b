#ifndef COTANGENT_KERNELS_CPU_REDUCE_H_
#define COTANGENT_KERNELS_CPU_REDUCE_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

enum class Reducer : uint8_t { kSum, kMax, kMin };

// Reduces the middle axis of a dense array [outer, length, inner] of float32 or float64.
struct ReduceProblem {
  Reducer reducer;
  DataType dtype;
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t scratch_bytes() const;
};

void Reduce(const ReduceProblem& problem, const void* x, void* y, void* scratch);

// Whether no element of a dense float32 or float64 array is NaN or above `limit` in magnitude.
bool AllWithin(DataType dtype, const void* x, int64_t count, double limit);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_REDUCE_H_
