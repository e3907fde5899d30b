// Kernels that find positions by the order of the elements. They take floats and integers of 32 and
// 64 bits. The two zeros are equal, and of equal elements the earlier comes first.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_ORDERING_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_ORDERING_H_

#include <cstdint>
#include <limits>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// The longest line of 32-bit elements, whose positions are counted in as many bits.
inline constexpr int64_t kLongestNarrowLine = std::numeric_limits<int32_t>::max();

// Along the middle axis of a dense array [outer, length, inner].
struct ArgExtremeProblem {
  DataType dtype;
  bool greatest;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// The position of each line's first NaN, or else of its greatest or least element.
void ArgExtreme(const ArgExtremeProblem& problem, const void* x, int64_t* positions);

// Of a dense array [rows, length], in which NaN counts as the greatest value.
struct ArgSortProblem {
  DataType dtype;
  bool descending;
  int64_t rows;
  int64_t length;
  int64_t count;

  int64_t scratch_bytes() const;
};

// The positions [rows, count] of the elements that come first in each row, in their order.
void ArgSort(const ArgSortProblem& problem, const void* x, int64_t* positions, void* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_ORDERING_H_
