// An array of float or double that is the sum of one term from each tile. Each thread adds up the
// terms of its own tiles, and the threads' sums are merged in order.

#ifndef COTANGENT_KERNELS_CPU_TILE_SUM_H_
#define COTANGENT_KERNELS_CPU_TILE_SUM_H_

#include <cstddef>
#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// A thread's `state` holds a term, the sum of a run of terms and, if there are many tiles, the
// total of the earlier runs in double. `done` counts the tiles that the thread has finished.
class TileSum {
 public:
  TileSum(DataType dtype, int64_t size, int64_t tiles);

  int64_t state_bytes() const { return (has_total_ ? 4 : 2) * array_bytes_; }

  // Where the next tile has to write its term, which `AddTerm` then takes.
  void* PlaceOfTerm(std::byte* state, int64_t done) const;
  void AddTerm(std::byte* state, int64_t done) const;

  // The threads' states are `stride` bytes apart, and each has had a term.
  void Merge(std::byte* states, int64_t stride, int threads, void* result) const;

 private:
  bool StartsRun(int64_t done) const;

  bool is_double_;
  bool has_total_;
  int64_t size_;
  int64_t array_bytes_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_TILE_SUM_H_
