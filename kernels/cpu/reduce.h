#ifndef COTANGENT_KERNELS_CPU_REDUCE_H_
#define COTANGENT_KERNELS_CPU_REDUCE_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// Max and min give the first of equal elements, and NaN if there is one. Integers wrap.
enum class Reducer : uint8_t { kSum, kMax, kMin, kProduct, kSumOfSquares };

// Reduces the middle axis of a dense array [outer, length, inner] that is not empty. Max and min
// take any type but strings, sums take any number, and products take float32, float64 and the
// 64-bit integers. A sum of squares takes float32.
struct ReduceProblem {
  Reducer reducer;
  DataType dtype;
  int64_t outer;
  int64_t length;
  int64_t inner;

  // The type that the work is done in, and that the result has. It is `dtype`, except that 16-bit
  // floats become float32, and a product of floats or a sum of squares is a float64.
  DataType result_type() const;
  // What combines partial results.
  Reducer merger() const { return reducer == Reducer::kSumOfSquares ? Reducer::kSum : reducer; }
  int64_t scratch_bytes() const;
};

// Inside a parallel region it stays on the calling thread, and `scratch` may be null.
void Reduce(const ReduceProblem& problem, const void* x, void* y, void* scratch);

// Whether no element of a dense float32 or float64 array is NaN or above `limit` in magnitude.
bool AllWithin(DataType dtype, const void* x, int64_t count, double limit);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_REDUCE_H_
