// A sparse linear map along one axis, which is known when a plan is made: one axis of a resize or
// of its adjoint, or the gradient of a gather at constant positions.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_RESAMPLING_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_RESAMPLING_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// y[to] += weight * x[from]. A weight of zero wins over NaN and infinity.
struct ResamplingTerm {
  int64_t to;
  int64_t from;
  double weight;
};

// From a dense float32 or float64 array [outer, old_size, inner] to one [outer, new_size, inner].
struct ResamplingProblem {
  DataType dtype;
  int64_t outer;
  int64_t old_size;
  int64_t new_size;
  int64_t inner;
  // Whether each new position has one term. Its zero then keeps its sign, which a sum's would not.
  bool copies = false;
};

using Resampling = std::function<void(const void* x, void* y)>;

// The result holds the tables, and runs without allocating.
Resampling PrepareResampling(const ResamplingProblem& problem, std::vector<ResamplingTerm> terms);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_RESAMPLING_H_
