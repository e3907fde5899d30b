#include "cotangent/kernels/cpu/elementwise/tile_gather.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/tile_gather.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Copies as many short rows at a time as one shuffle can, and returns how many it has copied.
template <typename T>
int64_t ShuffleShortRows(const StridedRows& matrix, T* tile) {
  constexpr int64_t kLeastRows = 32;  // To pay for making the indices.
  const auto [data, rows, columns, row_stride, stride] = matrix;
  const int64_t span = (columns - 1) * stride + 1;
  if (rows < kLeastRows || row_stride <= 0 || stride < 0 || span > kLanes<T>) return 0;
  const int64_t group = std::min(kLanes<T> / columns, (kLanes<T> - span) / row_stride + 1);
  if (group < 2) return 0;
  std::array<T, kLanes<T>> sources = {};
  for (int64_t row = 0; row < group; ++row) {
    for (int64_t i = 0; i < columns; ++i)
      sources[row * columns + i] = row * row_stride + i * stride;
  }
  const Tag<T> tag;
  const auto indices = hn::SetTableIndices(tag, sources.data());
  const int64_t last_start = (rows - 1) * row_stride + span - kLanes<T>;
  int64_t row = 0;
  for (; row * row_stride <= last_start; row += group) {
    const Vector<T> elements = hn::LoadU(tag, reinterpret_cast<const T*>(data) + row * row_stride);
    hn::StoreU(hn::TableLookupLanes(elements, indices), tag, tile + row * columns);
  }
  return row;
}

// Each row's last vector spills into the next row, which then overwrites the excess.
template <typename T>
void CopyRowsOf(const StridedRows& matrix, std::byte* tile) {
  const Tag<T> tag;
  const int64_t columns = matrix.columns;
  const int64_t stride = matrix.column_stride;
  int64_t done = 0;
  if constexpr (sizeof(T) >= 4) done = ShuffleShortRows(matrix, reinterpret_cast<T*>(tile));
  const auto for_each_row = [matrix, tile, done](const auto& copy) HWY_ATTR {
    for (int64_t row = done; row < matrix.rows; ++row) {
      copy(reinterpret_cast<const T*>(matrix.data) + row * matrix.row_stride,
           reinterpret_cast<T*>(tile) + row * matrix.columns);
    }
  };
  if (stride == 0) {
    return for_each_row([=](const T* from, T* to) HWY_ATTR {
      const Vector<T> value = Splat(*from);
      for (int64_t i = 0; i < columns; i += kLanes<T>) hn::StoreU(value, tag, to + i);
    });
  }
  if (stride == 1) {
    return for_each_row([=](const T* from, T* to) HWY_ATTR {
      ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
        hn::StoreU(lanes.Load(from), tag, to + lanes.index);
      });
    });
  }
  for_each_row([=](const T* from, T* to) HWY_ATTR {
    int64_t i = 0;
    for (; stride == -1 && i + kLanes<T> <= columns; i += kLanes<T>)
      hn::StoreU(hn::Reverse(tag, hn::LoadU(tag, from - i - (kLanes<T> - 1))), tag, to + i);
    // The row's last element may be the array's, so the pair of vectors has to end before it.
    for (; stride == 2 && i + kLanes<T> < columns; i += kLanes<T>) {
      const T* const pair = from + 2 * i;
      hn::StoreU(hn::ConcatEven(tag, hn::LoadU(tag, pair + kLanes<T>), hn::LoadU(tag, pair)), tag,
                 to + i);
    }
    for (; i < columns; ++i) to[i] = from[i * stride];
  });
}

using RowCopier = void (*)(const StridedRows&, std::byte*);

RowCopier FindRowCopier(int64_t width) {
  if (width <= 2) return width == 1 ? CopyRowsOf<uint8_t> : CopyRowsOf<uint16_t>;
  return width == 4 ? CopyRowsOf<uint32_t> : CopyRowsOf<uint64_t>;
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(FindRowCopier);

TileGather::TileGather(Layout layout, int64_t width)
    : layout_(std::move(layout)),
      item_sizes_(Layout::Dense(layout_.shape).strides),
      width_(width),
      copy_rows_(HWY_DYNAMIC_DISPATCH(FindRowCopier)(width)) {}

void TileGather::CopyRange(const std::byte* data, int64_t first, int64_t count,
                           std::byte* tile) const {
  CopyPart(0, data, first, count, tile);
}

// A range is the end of one item, some whole items, and the start of another.
void TileGather::CopyPart(int axis, const std::byte* data, int64_t first, int64_t count,
                          std::byte* tile) const {
  const int64_t size = item_sizes_[axis];
  const int64_t step = layout_.strides[axis] * width_;
  int64_t item = first / size;
  if (const int64_t skipped = first % size; skipped > 0) {
    const int64_t head = std::min(count, size - skipped);
    CopyPart(axis + 1, data + item++ * step, skipped, head, tile);
    tile += head * width_;
    count -= head;
  }
  const int64_t items = count / size;
  if (items > 0) CopyItems(axis, data + item * step, items, tile);
  if (const int64_t tail = count % size; tail > 0)
    CopyPart(axis + 1, data + (item + items) * step, 0, tail, tile + items * size * width_);
}

void TileGather::CopyItems(int axis, const std::byte* data, int64_t items, std::byte* tile) const {
  constexpr int64_t kManyRepeats = 32;
  const int inner_axes = layout_.rank() - 1 - axis;
  const int64_t stride = layout_.strides[axis];
  const int64_t bytes = item_sizes_[axis] * width_;
  if (inner_axes == 0) return copy_rows_({data, 1, items, 0, stride}, tile);
  if (stride == 0 && items > kManyRepeats) {
    CopyItems(axis, data, kManyRepeats, tile);
    for (int64_t done = kManyRepeats; done < items; done *= 2)
      std::memcpy(tile + done * bytes, tile, std::min(done, items - done) * bytes);
    return;
  }
  if (inner_axes == 1)
    return copy_rows_({data, items, layout_.shape.back(), stride, layout_.strides.back()}, tile);
  for (int64_t item = 0; item < items; ++item)
    CopyItems(axis + 1, data + item * stride * width_, layout_.shape[axis + 1],
              tile + item * bytes);
}

}  // namespace cotangent::cpu
#endif
