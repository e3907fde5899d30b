#include "cotangent/kernels/cpu/arrays/copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/copy.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Calls `body(start)` for blocks of `size` that cover `count`, which is at least as much. The last
// block overlaps the one before it, so nothing needs a mask.
template <typename Body>
HWY_INLINE void ForEachBlock(int64_t count, int64_t size, const Body& body) {
  for (int64_t start = 0; start < count; start += size) body(std::min(start, count - size));
}

template <typename T, typename Body>
HWY_INLINE bool ForEachPlane(const CopyTile& tile, const T* from, T* to, const Body& body) {
  const StridedLoop<2> planes = tile.planes;
  for (int64_t i = 0; i < planes.count; ++i)
    body(from + i * planes.steps[0], to + i * planes.steps[1]);
  return true;
}

template <typename T, typename Body>
HWY_INLINE bool ForEachRow(const CopyTile& tile, const T* from, T* to, const Body& body) {
  const StridedLoop<2> rows = tile.rows;
  return ForEachPlane(tile, from, to, [&](const T* source, T* target) HWY_ATTR {
    for (int64_t i = 0; i < rows.count; ++i)
      body(source + i * rows.steps[0], target + i * rows.steps[1]);
  });
}

// A perfect shuffle of a square's elements, done once for each bit of its side, transposes it.
template <typename AnyTag, typename T = hn::TFromD<AnyTag>>
HWY_INLINE void TransposeSquare(AnyTag tag, const T* from, int64_t from_step, T* to,
                                int64_t to_step) {
  constexpr int64_t kSide = hn::MaxLanes(AnyTag());
  std::array<hn::Vec<AnyTag>, kSide> rows;
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) rows[i] = hn::LoadU(tag, from + i * from_step);
#pragma GCC unroll 4
  for (int64_t bit = 1; bit < kSide; bit *= 2) {
    std::array<hn::Vec<AnyTag>, kSide> shuffled;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSide / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(tag, rows[i], rows[i + kSide / 2]);
      shuffled[2 * i + 1] = hn::InterleaveWholeUpper(tag, rows[i], rows[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) rows[i] = shuffled[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) hn::StoreU(rows[i], tag, to + i * to_step);
}

// In the largest squares that fit.
template <typename T, int64_t kSide = std::min<int64_t>(kLanes<T>, 16)>
HWY_NOINLINE bool Transpose(const CopyTile& tile, const T* from, T* to) {
  const int64_t rows = tile.rows.count;
  const int64_t columns = tile.columns.count;
  if (std::min(rows, columns) < kSide) {
    if constexpr (kSide > 4) return Transpose<T, kSide / 2>(tile, from, to);
    return false;
  }
  const int64_t from_step = tile.columns.steps[0];
  const int64_t to_step = tile.rows.steps[1];
  return ForEachPlane(tile, from, to, [&](const T* source, T* target) HWY_ATTR {
    ForEachBlock(rows, kSide, [&](int64_t i) HWY_ATTR {
      ForEachBlock(columns, kSide, [&](int64_t j) HWY_ATTR {
        TransposeSquare(hn::CappedTag<T, kSide>(), source + i + j * from_step, from_step,
                        target + i * to_step + j, to_step);
      });
    });
  });
}

// Rows of images are often short, so narrow elements use only part of a vector.
template <typename T>
using ShortTag = hn::CappedTag<T, 16>;
template <typename T>
constexpr int64_t kShortLanes = hn::MaxLanes(ShortTag<T>());

// The destination is dense, and has from two to four columns.
template <typename T>
HWY_NOINLINE bool Interleave(const CopyTile& tile, const T* from, T* to) {
  const ShortTag<T> tag;
  const int64_t rows = tile.rows.count;
  const int64_t columns = tile.columns.count;
  const int64_t step = tile.columns.steps[0];
  return ForEachPlane(tile, from, to, [&](const T* source, T* target) HWY_ATTR {
    ForEachBlock(rows, kShortLanes<T>, [&](int64_t i) HWY_ATTR {
      const auto column = [&](int j) HWY_ATTR { return hn::LoadU(tag, source + i + j * step); };
      T* out = target + i * columns;
      if (columns == 2) return hn::StoreInterleaved2(column(0), column(1), tag, out);
      if (columns == 3) return hn::StoreInterleaved3(column(0), column(1), column(2), tag, out);
      hn::StoreInterleaved4(column(0), column(1), column(2), column(3), tag, out);
    });
  });
}

// The source is dense, and has from two to four rows.
template <typename T>
HWY_NOINLINE bool Deinterleave(const CopyTile& tile, const T* from, T* to) {
  const ShortTag<T> tag;
  const int64_t rows = tile.rows.count;
  const int64_t columns = tile.columns.count;
  const int64_t step = tile.rows.steps[1];
  return ForEachPlane(tile, from, to, [&](const T* source, T* target) HWY_ATTR {
    ForEachBlock(columns, kShortLanes<T>, [&](int64_t j) HWY_ATTR {
      hn::Vec<ShortTag<T>> first, second, third, fourth;  // NOLINT(readability-isolate-declaration)
      if (rows == 2) {
        hn::LoadInterleaved2(tag, source + 2 * j, first, second);
      } else if (rows == 3) {
        hn::LoadInterleaved3(tag, source + 3 * j, first, second, third);
        hn::StoreU(third, tag, target + 2 * step + j);
      } else {
        hn::LoadInterleaved4(tag, source + 4 * j, first, second, third, fourth);
        hn::StoreU(third, tag, target + 2 * step + j);
        hn::StoreU(fourth, tag, target + 3 * step + j);
      }
      hn::StoreU(first, tag, target + j);
      hn::StoreU(second, tag, target + step + j);
    });
  });
}

// For a source whose step along a row is from -1 to 2, in the widest vectors that fit.
template <typename T, int64_t kCount = kLanes<T>>
HWY_NOINLINE bool CopyRows(const CopyTile& tile, const T* from, T* to) {
  const hn::CappedTag<T, kCount> tag;
  const int64_t columns = tile.columns.count;
  if (columns < kCount) {
    if constexpr (kCount > 2 && kCount * sizeof(T) > 8)
      return CopyRows<T, kCount / 2>(tile, from, to);
    return false;
  }
  const auto copy = [&](const auto& load) HWY_ATTR {
    return ForEachRow(tile, from, to, [&](const T* source, T* target) HWY_ATTR {
      ForEachBlock(columns, kCount,
                   [&](int64_t j) HWY_ATTR { hn::StoreU(load(source, j), tag, target + j); });
    });
  };
  switch (tile.columns.steps[0]) {
    case -1:
      return copy([&](const T* row, int64_t j) HWY_ATTR {
        return hn::Reverse(tag, hn::LoadU(tag, row - j - (kCount - 1)));
      });
    case 0:
      return copy([&](const T* row, int64_t /*j*/) HWY_ATTR {
        T value;
        std::memcpy(&value, row, sizeof value);
        return hn::Set(tag, value);
      });
    case 1:
      return copy([&](const T* row, int64_t j) HWY_ATTR { return hn::LoadU(tag, row + j); });
    default:
      // The upper vector is read one element early, so that it ends on an element of the row.
      return copy([&](const T* row, int64_t j) HWY_ATTR {
        const auto upper = hn::Reverse2(tag, hn::LoadU(tag, row + 2 * j + kCount - 1));
        return hn::ConcatEven(tag, upper, hn::LoadU(tag, row + 2 * j));
      });
  }
}

template <typename T>
HWY_INLINE bool CopyWords(const CopyTile& tile, const void* source, void* target) {
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  const auto& [rows, row_steps] = tile.rows;
  const auto& [columns, column_steps] = tile.columns;
  if (column_steps[1] != 1) return false;
  const auto is_few = [](int64_t count) { return count >= 2 && count <= 4; };
  if (row_steps[0] == 1) {
    if (is_few(columns) && row_steps[1] == columns && rows >= kShortLanes<T>)
      return Interleave(tile, from, to);
    if (is_few(rows) && column_steps[0] == rows && columns >= kShortLanes<T>)
      return Deinterleave(tile, from, to);
  }
  if (column_steps[0] >= -1 && column_steps[0] <= 2) return CopyRows(tile, from, to);
  return row_steps[0] == 1 && Transpose(tile, from, to);
}

bool CopyTileImpl(const CopyTile& tile, const void* from, void* to) {
  if (tile.element_size == 1) return CopyWords<uint8_t>(tile, from, to);
  if (tile.element_size == 2) return CopyWords<uint16_t>(tile, from, to);
  if (tile.element_size == 4) return CopyWords<uint32_t>(tile, from, to);
  return CopyWords<uint64_t>(tile, from, to);
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(CopyTileImpl);

bool CopyTileInVectors(const CopyTile& tile, const void* from, void* to) {
  return HWY_DYNAMIC_DISPATCH(CopyTileImpl)(tile, from, to);
}

}  // namespace cotangent::cpu
#endif
