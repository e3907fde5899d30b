// Rotary embeddings, in float32 or float64.

#ifndef COTANGENT_KERNELS_CPU_NN_ROTARY_H_
#define COTANGENT_KERNELS_CPU_NN_ROTARY_H_

#include <cstdint>

#include "cotangent/core/data_type.h"
#include "cotangent/core/storage/layout.h"

namespace cotangent::cpu {

// Each row is contiguous and has an even width. Its pairs are neighbours if they are interleaved,
// and otherwise half a row apart. A pair (a, b) becomes (a cos - b sin, b cos + a sin), where each
// element has a cosine and a sine of its own.
struct RotaryProblem {
  DataType dtype;
  int64_t width;
  bool interleaved;
  // Where the rows start. These have one shape, and y's rows are dense in C order.
  Layout x;
  Layout cos;
  Layout sin;
};

void Rotary(const RotaryProblem& problem, const void* x, const void* cos, const void* sin, void* y);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_ROTARY_H_
