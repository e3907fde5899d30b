// The unscaled discrete Fourier transform of many rows, in their own precision.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_BATCHED_FFT_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_BATCHED_FFT_H_

#include <cstdint>
#include <functional>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// Of a dense float32 or float64 array [rows, length, 2] that is not empty.
struct FftProblem {
  DataType dtype;
  int64_t rows;
  int64_t length;
  bool inverse;

  // The length at which the passes run. It is `length` if that has no prime factor above 7, and
  // otherwise the power of two that Bluestein's algorithm needs.
  int64_t padded_length() const;
  // The rows that a thread transforms together, one in each lane.
  int64_t group() const;
  int64_t scratch_bytes() const;
  // The most that preparing it takes.
  int64_t table_bytes() const;
};

using BatchedFft = std::function<void(const void* x, void* y, void* scratch)>;

// The result holds the tables, and runs without allocating.
BatchedFft PrepareFft(const FftProblem& problem);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_BATCHED_FFT_H_
