// Gathers and scatters. One form serves them all: each element of an array of values belongs to the
// element of a table that has the same index, except along one axis, where an array of indices
// gives it. Indices that are broadcast move whole rows, and no operand has to be dense.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_INDEXING_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_INDEXING_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/loop_nest.h"

namespace cotangent::cpu {

// What the 64 bits of an index mean. Only a signed index may count from the end.
enum class IndexKind : uint8_t { kSigned, kUnsigned, kSegmentId };

[[noreturn]] void RefuseIndex(int64_t index, int64_t size, IndexKind kind);

// The table's axis along which the indices choose.
struct IndexedAxis {
  int64_t size;
  int64_t stride;
  IndexKind kind;

  // Throws if the index is out of range.
  int64_t Offset(int64_t index) const {
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) [[likely]]
      return index * stride;
    if (kind != IndexKind::kSigned || index >= 0 || index < -size) RefuseIndex(index, size, kind);
    return (index + size) * stride;
  }
};

// What happens between a value and its element of the table.
enum class Access : uint8_t {
  kGather,    // The value is read from the table. For any type.
  kReplace,   // For any type.
  kAdd,       // For numbers of 32 and 64 bits.
  kMultiply,  // For numbers of 64 bits.
  kMax,       // For float32 and numbers of 64 bits. NaN wins, and of equal elements the earlier.
  kMin,
};

// The two innermost loops, which step through the table, the indices and the values.
struct IndexedTile {
  IndexedAxis axis;
  StridedLoop<3> rows;
  StridedLoop<3> columns;

  // Whether one index serves a row, which is dense on both sides.
  bool HasDenseRows() const { return columns.steps == std::array<int64_t, 3>{1, 0, 1}; }
  // Whether a row's indices choose within one row of the table, and everything is dense.
  bool ChoosesWithinRows() const {
    return axis.stride == 1 && columns.steps == std::array<int64_t, 3>{0, 1, 1};
  }
};

using IndexedLoop = void (*)(const IndexedTile& tile, void* table, const int64_t* indices,
                             void* values);

// Prepared once, and run any number of times without allocating.
class IndexedAccess {
 public:
  // The three layouts have the shape of the values, which is not empty. The table's has a stride of
  // 0 where the indices take the place of `axis`. Values that meet in one element of the table
  // reach it in C order, on any number of threads.
  IndexedAccess(Access access, DataType dtype, IndexedAxis axis, const Layout& table,
                const Layout& indices, const Layout& values);

  // A gather writes only the values, and the others only the table.
  void operator()(void* table, const int64_t* indices, void* values) const;

 private:
  IndexedLoop loop_;
  int64_t element_size_;
  IndexedAxis axis_;
  std::vector<StridedLoop<3>> rows_;
  StridedLoop<3> columns_;
  // Threads share out either the columns, or the rows in groups of this many.
  bool shares_columns_;
  int64_t group_ = 1;
};

// The positions of the first `count` bytes that are not zero. If there are fewer, zeros follow.
void FindNonZero(std::span<const uint8_t> flags, int64_t count, int64_t* positions);

// The loop of an access that computes.
IndexedLoop CombiningLoop(Access access, DataType dtype);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_INDEXING_H_
