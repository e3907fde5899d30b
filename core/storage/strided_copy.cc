#include "cotangent/core/storage/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent {
namespace {

// An unsigned integer through which elements of any type of its width may be moved.
template <typename Bits>
struct [[gnu::may_alias]] Opaque {
  Bits bits;
};

template <typename Word>
void CopyRow(const Word* from, int64_t from_step, Word* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, count * sizeof(Word));
  } else if (from_step == 0 && to_step == 1) {
    // In blocks of a fixed size, which the compiler turns into vector stores.
    constexpr int64_t kBlock = kAlignment / sizeof(Word);
    const Word word = *from;
    for (; count >= kBlock; count -= kBlock) to = std::fill_n(to, kBlock, word);
    std::fill_n(to, count, word);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

// to[i][j] = from[j][i], for a block of 4 x 4 words of four bytes.
template <typename Word>
void TransposeBlock(const Word* from, int64_t from_step, Word* to, int64_t to_step) {
  using Quad [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = uint32_t;
  const auto in = [&](int i) { return *reinterpret_cast<const Quad*>(from + i * from_step); };
  const Quad low01 = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5);
  const Quad low23 = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7);
  const Quad high23 = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
  const auto out = [&](int i, Quad row) { std::memcpy(to + i * to_step, &row, sizeof row); };
  out(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  out(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  out(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  out(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

// How far the next row and the next column are.
struct Steps {
  int64_t row;
  int64_t column;
};

template <typename Word>
void CopyPlane(const Word* from, Steps in, Word* to, Steps out, int64_t rows, int64_t columns) {
  const bool transposes = sizeof(Word) == 4 && in.row == 1 && out.column == 1 && columns >= 4;
  const int64_t block_rows = transposes ? rows / 4 * 4 : 0;
  const int64_t block_columns = columns / 4 * 4;
  if constexpr (sizeof(Word) == 4) {
    // A band uses up each cache line of the source at once. With strides that are powers of two,
    // the lines share a few sets of the cache, and would be gone by a second visit.
    constexpr int64_t kBand = kAlignment / sizeof(Word);
    for (int64_t top = 0; top < block_rows; top += kBand) {
      for (int64_t j = 0; j < block_columns; j += 4) {
        for (int64_t i = top; i < std::min(block_rows, top + kBand); i += 4)
          TransposeBlock(from + i + j * in.column, in.column, to + i * out.row + j, out.row);
      }
    }
  }
  for (int64_t i = block_columns == columns ? block_rows : 0; i < rows; ++i) {
    const int64_t j = i < block_rows ? block_columns : 0;
    CopyRow(from + i * in.row + j * in.column, in.column, to + i * out.row + j * out.column,
            out.column, columns - j);
  }
}

template <typename Bits>
void CopyPlanes(const CopyTile& tile, const void* from, void* to) {
  const Steps in = {tile.rows.steps[0], tile.columns.steps[0]};
  const Steps out = {tile.rows.steps[1], tile.columns.steps[1]};
  for (int64_t plane = 0; plane < tile.planes.count; ++plane) {
    CopyPlane(static_cast<const Opaque<Bits>*>(from) + plane * tile.planes.steps[0], in,
              static_cast<Opaque<Bits>*>(to) + plane * tile.planes.steps[1], out, tile.rows.count,
              tile.columns.count);
  }
}

}  // namespace

StridedCopy::StridedCopy(const Layout& from, const Layout& to, int64_t element_size,
                         TileCopier copier)
    : element_size_(element_size),
      from_offset_(from.offset),
      to_offset_(to.offset),
      copier_(copier) {
  const AxisOrder order = to.MemoryOrder();
  planes_ = LoopsOver<2>({from.Permuted(order), to.Permuted(order)}, 3);
  // Each loop runs in the direction that takes the destination forwards.
  for (StridedLoop<2>& loop : planes_) {
    if (loop.steps[1] >= 0) continue;
    from_offset_ += (loop.count - 1) * loop.steps[0];
    to_offset_ += (loop.count - 1) * loop.steps[1];
    loop.steps = {-loop.steps[0], -loop.steps[1]};
  }
  columns_ = planes_.back();
  planes_.pop_back();
  // The source's fastest axis gives the rows, so that a tile is compact on both sides.
  auto rows = planes_.end() - 1;
  if (std::abs(columns_.steps[0]) > 1) {
    for (auto loop = planes_.begin(); loop != planes_.end(); ++loop) {
      if (loop->steps[0] != 0 && std::abs(loop->steps[0]) < std::abs(rows->steps[0])) rows = loop;
    }
  }
  rows_ = *rows;
  planes_.erase(rows);
}

void StridedCopy::Copy(const CopyTile& tile, const void* from, int64_t from_offset, void* to,
                       int64_t to_offset) const {
  from = static_cast<const std::byte*>(from) + (from_offset_ + from_offset) * element_size_;
  to = static_cast<std::byte*>(to) + (to_offset_ + to_offset) * element_size_;
  if (copier_ && copier_(tile, from, to)) return;
  if (element_size_ == 1) return CopyPlanes<uint8_t>(tile, from, to);
  if (element_size_ == 2) return CopyPlanes<uint16_t>(tile, from, to);
  if (element_size_ == 4) return CopyPlanes<uint32_t>(tile, from, to);
  CopyPlanes<uint64_t>(tile, from, to);
}

void StridedCopy::operator()(const void* from, void* to) const {
  const int64_t planes = IterationCount(planes_);
  if (planes * rows_.count * columns_.count == 0) return;
  // A tile that is transposed is about square, unless its plane is too narrow for that.
  constexpr int64_t kTileSize = 8192;
  constexpr int64_t kSide = 64;
  const int64_t least_height = std::abs(columns_.steps[0]) > 1 ? std::min(rows_.count, kSide) : 1;
  const int64_t width = std::min(columns_.count, kTileSize / least_height / kSide * kSide);
  const int64_t height = std::min(rows_.count, RoundUp(kTileSize / width, least_height));
  const int64_t across = CeilDiv(columns_.count, width);
  const int64_t tiles = across * CeilDiv(rows_.count, height);

  ParallelFor(planes * tiles, rows_.count * columns_.count / tiles, [&](Share share) {
    CopyTile tile = {element_size_, planes_.back(), rows_, columns_};
    if (tiles == 1) {
      ForEachRun(planes_, share.begin, share.end, [&](const auto& offsets, int64_t count) {
        tile.planes.count = count;
        Copy(tile, from, offsets[0], to, offsets[1]);
      });
      return;
    }
    tile.planes.count = 1;
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t top = item % tiles / across * height;
      const int64_t left = item % across * width;
      tile.rows.count = std::min(height, rows_.count - top);
      tile.columns.count = std::min(width, columns_.count - left);
      ForEachRun(planes_, item / tiles, item / tiles + 1, [&](const auto& offsets, int64_t) {
        Copy(tile, from, offsets[0] + top * rows_.steps[0] + left * columns_.steps[0], to,
             offsets[1] + top * rows_.steps[1] + left * columns_.steps[1]);
      });
    }
  });
}

}  // namespace cotangent
