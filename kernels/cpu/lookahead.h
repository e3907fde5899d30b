// Memory that will be needed soon, and that the microkernel fetches into the L2 cache a few lines
// at a time while it multiplies. Operands that come from main memory then cost no waiting.

#ifndef COTANGENT_KERNELS_CPU_LOOKAHEAD_H_
#define COTANGENT_KERNELS_CPU_LOOKAHEAD_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {

// `rows` runs of consecutive bytes, whose starts are `stride` bytes apart.
struct MemoryBlock {
  const void* first = nullptr;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t stride = 0;

  template <typename T>
  static MemoryBlock Of(const T* first, int64_t rows, int64_t columns, int64_t stride) {
    constexpr int64_t kSize = sizeof(T);
    return {first, rows, columns * kSize, stride * kSize};
  }
  template <typename T>
  static MemoryBlock Of(const T* first, int64_t count) {
    return Of(first, 1, count, 0);
  }

  // Part `index` of `count` even parts.
  MemoryBlock Part(int64_t index, int64_t count) const {
    const auto* const bytes = static_cast<const char*>(first);
    const int64_t size = rows == 1 ? row_bytes : rows;
    const int64_t begin = size * index / count;
    const int64_t length = size * (index + 1) / count - begin;
    if (rows == 1) return {bytes + begin, 1, length, 0};
    return {bytes + begin * stride, length, row_bytes, stride};
  }
};

class Lookahead {
 public:
  // A single run of memory needs no bookkeeping: each step of the loop fetches a few bytes further.
  struct Stream {
    uintptr_t next = 0;
    int64_t bytes_per_step = 0;
  };

  [[gnu::always_inline]] static void Fetch(uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside its array.
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }

  // Blocks are fetched in the order in which they are added. Any past the first few are ignored.
  void Add(MemoryBlock block) {
    if (block.rows <= 0 || block.row_bytes <= 0 || count_ == kMostBlocks) return;
    if (block.stride == block.row_bytes) block = {block.first, 1, block.rows * block.row_bytes, 0};
    if (block.rows == 1 && stream_bytes_ == 0) {
      stream_.next = reinterpret_cast<uintptr_t>(block.first);
      stream_bytes_ = block.row_bytes;
      return;
    }
    blocks_[count_++] = block;
    // A row that starts anywhere in a cache line reaches into one more.
    const bool aligned =
        (reinterpret_cast<uintptr_t>(block.first) | block.stride) % kAlignment == 0;
    lines_ += block.rows * (CeilDiv(block.row_bytes, kAlignment) + (aligned ? 0 : 1));
  }

  // Spreads the fetching over so many steps of the microkernel's loop. Products that get through
  // memory much faster than a line a step are left to the processor's own prefetcher.
  void SpreadOver(int64_t steps) {
    rate_ = lines_ > 2 * steps ? 0 : std::min(CeilDiv(lines_ * kLine, steps), kLine);
    const int64_t pace = CeilDiv(stream_bytes_, steps);
    stream_.bytes_per_step = pace > 2 * kAlignment ? 0 : std::min(pace, kAlignment);
  }

  Stream& stream() { return stream_; }
  // Whether there is more to fetch than the stream, and so `Advance` has work to do.
  bool has_blocks() const { return rate_ > 0; }

  // Fetches the blocks' share of so many steps. A call would spill the microkernel's registers.
  [[gnu::always_inline]] void Advance(int64_t steps) {
    for (credit_ += steps * rate_; credit_ >= kLine; credit_ -= kLine) {
      if (next_ >= row_end_ && !StartRow()) return;
      Fetch(next_);
      next_ += kAlignment;
    }
  }

 private:
  static constexpr int kMostBlocks = 6;
  static constexpr int64_t kLine = 1024;  // The credit that fetching one cache line costs.

  [[gnu::always_inline]] bool StartRow() {
    if (current_ == count_) {
      rate_ = credit_ = 0;
      return false;
    }
    const MemoryBlock& block = blocks_[current_];
    const uintptr_t start = reinterpret_cast<uintptr_t>(block.first) + row_ * block.stride;
    next_ = start / kAlignment * kAlignment;
    row_end_ = start + block.row_bytes;
    if (++row_ == block.rows) {
      row_ = 0;
      ++current_;
    }
    return true;
  }

  Stream stream_;
  int64_t stream_bytes_ = 0;
  std::array<MemoryBlock, kMostBlocks> blocks_;
  int64_t count_ = 0;
  int64_t lines_ = 0;
  int64_t rate_ = 0;  // The credit that one step earns.
  int64_t credit_ = 0;
  // The next row to start, and what is left of the one before it.
  int64_t current_ = 0;
  int64_t row_ = 0;
  uintptr_t next_ = 0;
  uintptr_t row_end_ = 0;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_LOOKAHEAD_H_
