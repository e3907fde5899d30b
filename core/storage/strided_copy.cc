#include "cotangent/core/storage/strided_copy.h"

#include <algorithm>
#include <array>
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
void CopyTile(const Word* from, Steps in, Word* to, Steps out, int64_t rows, int64_t columns) {
  const bool transposes = sizeof(Word) == 4 && in.row == 1 && out.column == 1 && columns >= 4;
  const int64_t block_rows = transposes ? rows / 4 * 4 : 0;
  const int64_t block_columns = columns / 4 * 4;
  if constexpr (sizeof(Word) == 4) {
    for (int64_t i = 0; i < block_rows; i += 4) {
      for (int64_t j = 0; j < block_columns; j += 4)
        TransposeBlock(from + i + j * in.column, in.column, to + i * out.row + j, out.row);
    }
  }
  for (int64_t i = block_columns == columns ? block_rows : 0; i < rows; ++i) {
    const int64_t j = i < block_rows ? block_columns : 0;
    CopyRow(from + i * in.row + j * in.column, in.column, to + i * out.row + j * out.column,
            out.column, columns - j);
  }
}

}  // namespace

StridedCopy::StridedCopy(const Layout& from, const Layout& to, int64_t element_size)
    : element_size_(element_size) {
  const AxisOrder order = to.MemoryOrder();
  std::array sides = {from.Permuted(order), to.Permuted(order)};
  Coalesce(sides);
  if (sides[0].rank() == 1) {
    for (Layout& side : sides) side = {{1, side.shape[0]}, {0, side.strides[0]}, side.offset};
  }

  // The source's fastest axis comes second to last, so that a tile is compact on both sides.
  AxisOrder axes = AxesInOrder(sides[0].rank());
  const auto fastest = std::min_element(axes.begin(), axes.end() - 1, [&](int64_t a, int64_t b) {
    return std::abs(sides[0].strides[a]) < std::abs(sides[0].strides[b]);
  });
  if (std::abs(sides[0].strides.back()) > 1) std::rotate(fastest, fastest + 1, axes.end() - 1);
  from_ = sides[0].Permuted(axes);
  to_ = sides[1].Permuted(axes);
}

template <typename Word>
void StridedCopy::CopyWords(const Word* from, Word* to) const {
  const int outer = to_.rank() - 2;
  const int64_t rows = to_.shape[outer];
  const int64_t columns = to_.shape[outer + 1];
  const int64_t tile_width =
      std::min<int64_t>(columns, std::abs(from_.strides.back()) > 1 ? 64 : 8192);
  const int64_t tile_height = std::min<int64_t>(rows, 32);
  const int64_t across = CeilDiv(columns, tile_width);
  const int64_t tiles = across * CeilDiv(rows, tile_height);
  const int64_t planes = to_.size() / (rows * columns);
  const Steps in = {from_.strides[outer], from_.strides.back()};
  const Steps out = {to_.strides[outer], to_.strides.back()};

  ParallelFor(planes * tiles, tile_width * tile_height, [&](Share share) {
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t top = item % tiles / across * tile_height;
      const int64_t left = item % across * tile_width;
      const Word* source =
          from + OffsetAt(from_, item / tiles, outer) + left * from_.strides.back();
      Word* target = to + OffsetAt(to_, item / tiles, outer) + left * to_.strides.back();
      CopyTile(source + top * in.row, in, target + top * out.row, out,
               std::min(tile_height, rows - top), std::min(tile_width, columns - left));
    }
  });
}

void StridedCopy::operator()(const void* from, void* to) const {
  if (to_.size() == 0) return;
  const auto copy_as = [&]<typename Bits>(Bits) {
    CopyWords(static_cast<const Opaque<Bits>*>(from), static_cast<Opaque<Bits>*>(to));
  };
  switch (element_size_) {
    case 1:
      return copy_as(uint8_t{});
    case 2:
      return copy_as(uint16_t{});
    case 4:
      return copy_as(uint32_t{});
    default:
      return copy_as(uint64_t{});
  }
}

}  // namespace cotangent
