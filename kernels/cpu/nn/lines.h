// The shape of the work of a kernel that takes a statistic along some axes.

#ifndef COTANGENT_KERNELS_CPU_NN_LINES_H_
#define COTANGENT_KERNELS_CPU_NN_LINES_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// A dense [outer, length, inner] array of float32 or float64. A line is the `length` elements at
// one outer and one inner index, so lines are rows if `inner` is 1. An array with one element for
// each line is dense and [outer, inner].
struct Lines {
  DataType dtype;
  int64_t outer;
  int64_t length;
  int64_t inner = 1;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_LINES_H_
