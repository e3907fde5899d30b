// Copies the elements of a broadcast or strided input into a dense tile.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_GATHER_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_GATHER_H_

#include <cstddef>
#include <cstdint>

#include "cotangent/core/storage/layout.h"

namespace cotangent::cpu {

// Gathers store whole vectors, so they may write this many bytes past the end of a tile.
inline constexpr int64_t kGatherOverrun = 64;

// A matrix in memory. The strides count elements.
struct StridedRows {
  const std::byte* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

class TileGather {
 public:
  // `layout` is coalesced, and its elements have `width` bytes.
  TileGather(Layout layout, int64_t width);

  const Layout& layout() const { return layout_; }

  void CopyRows(const StridedRows& from, std::byte* tile) const { copy_rows_(from, tile); }
  // Copies the elements [first, first + count), in C order, of the array at `data`.
  void CopyRange(const std::byte* data, int64_t first, int64_t count, std::byte* tile) const;

 private:
  // `data` is the address of a sub-array whose first axis is `axis`.
  void CopyPart(int axis, const std::byte* data, int64_t first, int64_t count,
                std::byte* tile) const;
  void CopyItems(int axis, const std::byte* data, int64_t items, std::byte* tile) const;

  Layout layout_;
  Strides item_sizes_;  // By axis: the elements that one index along it stands for.
  int64_t width_;
  void (*copy_rows_)(const StridedRows& from, std::byte* tile);
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_GATHER_H_
