#include "cotangent/kernels/cpu/arrays/indexing.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {
namespace {

// Moves elements of `kWidth` bytes out of the table, or into it.
template <int64_t kWidth, bool kGathers>
void MoveTile(const IndexedTile& tile, void* table, const int64_t* indices, void* values) {
  // Copies, which no store can change.
  const auto [axis, rows, columns] = tile;
  const auto move = [&](int64_t element, int64_t value, int64_t count) {
    std::byte* in_table = static_cast<std::byte*>(table) + element * kWidth;
    std::byte* in_values = static_cast<std::byte*>(values) + value * kWidth;
    std::memcpy(kGathers ? in_values : in_table, kGathers ? in_table : in_values, count * kWidth);
  };
  const auto [table_step, index_step, value_step] = columns.steps;
  const bool moves_rows = tile.HasDenseRows() && columns.count > 4;
  const bool within_rows = tile.ChoosesWithinRows();
  const IndexedAxis dense_axis = {axis.size, 1, axis.kind};
  for (int64_t row = 0; row < rows.count; ++row) {
    const int64_t element = row * rows.steps[0];
    const int64_t* index = indices + row * rows.steps[1];
    const int64_t value = row * rows.steps[2];
    if (moves_rows) {
      move(element + axis.Offset(*index), value, columns.count);
    } else if (within_rows) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns.count; ++i)
        move(element + dense_axis.Offset(index[i]), value + i, 1);
    } else {
      for (int64_t i = 0; i < columns.count; ++i)
        move(element + i * table_step + axis.Offset(index[i * index_step]), value + i * value_step,
             1);
    }
  }
}

template <bool kGathers>
IndexedLoop MovingLoop(int64_t width) {
  if (width == 1) return MoveTile<1, kGathers>;
  if (width == 2) return MoveTile<2, kGathers>;
  return width == 4 ? MoveTile<4, kGathers> : MoveTile<8, kGathers>;
}

IndexedLoop LoopFor(Access access, DataType dtype) {
  if (access == Access::kGather) return MovingLoop<true>(SizeOf(dtype));
  if (access == Access::kReplace) return MovingLoop<false>(SizeOf(dtype));
  return CombiningLoop(access, dtype);
}

}  // namespace

void RefuseIndex(int64_t index, int64_t size, IndexKind kind) {
  if (kind == IndexKind::kSegmentId)
    Fail(ErrorCode::kOutOfRange, "an id is outside [0, ", size, "): ", index, ".");
  const std::string number = kind == IndexKind::kSigned
                                 ? std::to_string(index)
                                 : std::to_string(static_cast<uint64_t>(index));
  Fail(ErrorCode::kOutOfRange, "index ", number, " is out of range for an axis of size ", size,
       ".");
}

IndexedAccess::IndexedAccess(Access access, DataType dtype, IndexedAxis axis, const Layout& table,
                             const Layout& indices, const Layout& values)
    : loop_(LoopFor(access, dtype)),
      element_size_(SizeOf(dtype)),
      axis_(axis),
      rows_(LoopsOver<3>({table, indices, values}, 2)),
      columns_(rows_.back()) {
  rows_.pop_back();
  const int64_t rows = IterationCount(rows_);
  if (access == Access::kGather) {
    shares_columns_ = rows < 4 * int64_t{ThreadCount()};
    return;
  }
  // Threads that write must not meet, so they share out a loop that steps through the table.
  const auto disjoint_parts = [](const StridedLoop<3>& loop) {
    return loop.steps[0] == 0 ? 1 : std::min<int64_t>(loop.count, 4 * int64_t{ThreadCount()});
  };
  const auto shared = std::ranges::max_element(rows_, {}, disjoint_parts);
  shares_columns_ = columns_.steps[0] != 0 && disjoint_parts(*shared) < ThreadCount();
  group_ = rows;
  if (disjoint_parts(*shared) > 1) {
    group_ = rows / shared->count;
    std::rotate(rows_.begin(), shared, shared + 1);
  }
}

void IndexedAccess::operator()(void* table, const int64_t* indices, void* values) const {
  const auto run = [&](int64_t top, int64_t bottom, int64_t left, int64_t right) {
    IndexedTile tile = {axis_, rows_.back(), {right - left, columns_.steps}};
    ForEachRun(rows_, top, bottom, [&](const auto& offsets, int64_t count) {
      const auto start = [&](int i) { return offsets[i] + left * columns_.steps[i]; };
      tile.rows.count = count;
      loop_(tile, static_cast<std::byte*>(table) + start(0) * element_size_, indices + start(1),
            static_cast<std::byte*>(values) + start(2) * element_size_);
    });
  };
  const int64_t rows = IterationCount(rows_);
  if (shares_columns_) {
    const int64_t line = kAlignment / element_size_;
    ParallelFor(CeilDiv(columns_.count, line), rows * line, [&](Share share) {
      run(0, rows, share.begin * line, std::min(share.end * line, columns_.count));
    });
  } else {
    ParallelFor(rows / group_, group_ * columns_.count, [&](Share share) {
      run(share.begin * group_, share.end * group_, 0, columns_.count);
    });
  }
}

void FindNonZero(std::span<const uint8_t> flags, int64_t count, int64_t* positions) {
  int64_t found = 0;
  // Every position is written, and a miss is overwritten by the next: a branch would be
  // mispredicted.
  for (int64_t i = 0; i < std::ssize(flags) && found < count; ++i) {
    positions[found] = i;
    found += flags[i] != 0 ? 1 : 0;
  }
  std::fill(positions + found, positions + count, 0);
}

}  // namespace cotangent::cpu
