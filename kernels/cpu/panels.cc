#include "cotangent/kernels/cpu/panels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panels.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// to[i][j] = from[j][i], for i below 4 and as many j as `tag` has lanes, which is 4 or 8.
template <typename BlockTag>
HWY_INLINE void TransposeBlock(BlockTag tag, const float* from, int64_t from_stride, float* to,
                               int64_t to_stride) {
  const auto load = [&](int64_t row) HWY_ATTR {
    const hn::Full128<float> quad;
    const auto low = hn::LoadU(quad, from + row * from_stride);
    if constexpr (hn::MaxLanes(BlockTag()) == 4) {
      return low;
    } else {
      return hn::Combine(tag, hn::LoadU(quad, from + (row + 4) * from_stride), low);
    }
  };
  const auto r0 = load(0);
  const auto r1 = load(1);
  const auto r2 = load(2);
  const auto r3 = load(3);
  const auto low02 = hn::InterleaveLower(tag, r0, r2);
  const auto low13 = hn::InterleaveLower(tag, r1, r3);
  const auto high02 = hn::InterleaveUpper(tag, r0, r2);
  const auto high13 = hn::InterleaveUpper(tag, r1, r3);
  hn::StoreU(hn::InterleaveLower(tag, low02, low13), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, low02, low13), tag, to + to_stride);
  hn::StoreU(hn::InterleaveLower(tag, high02, high13), tag, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(tag, high02, high13), tag, to + 3 * to_stride);
}

// One panel of a matrix whose rows are not dense.
void PackStrided(Matrix b, int64_t rows, int64_t columns, float* panel) {
  const hn::CappedTag<float, 8> tag;
  constexpr auto kBlock = static_cast<int64_t>(hn::MaxLanes(tag));
  const int64_t pitch = VectorsFor(columns) * kLanes<float>;
  for (int64_t k = 0; columns < pitch && k < rows; ++k) {
    hn::StoreU(Splat(0.0F), Tag<float>(), panel + (k + 1) * pitch - kLanes<float>);
  }
  const int64_t block_rows = b.row_stride == 1 ? rows / 4 * 4 : 0;
  const int64_t block_columns = columns / kBlock * kBlock;
  constexpr int64_t kStrip = 64;  // Rows whose part of the panel stays in the L1 cache.
  for (int64_t top = 0; top < rows; top += kStrip) {
    const int64_t bottom = std::min(rows, top + kStrip);
    const int64_t blocks_end = std::clamp(block_rows, top, bottom);
    for (int64_t j = 0; j < block_columns; j += kBlock) {
      for (int64_t k = top; k < blocks_end; k += 4) {
        TransposeBlock(tag, b.From(k, j).data, b.column_stride, panel + k * pitch + j, pitch);
      }
    }
    for (int64_t j = blocks_end == bottom ? block_columns : 0; j < columns; ++j) {
      const float* column = b.data + j * b.column_stride;
      for (int64_t k = j < block_columns ? blocks_end : top; k < bottom; ++k) {
        panel[k * pitch + j] = column[k * b.row_stride];
      }
    }
  }
}

void PackDense(Matrix b, int64_t rows, int64_t columns, float* panel) {
  const int64_t pitch = VectorsFor(columns) * kLanes<float>;
  for (int64_t k = 0; k < rows; ++k) {
    ForEachVector(columns, [&](auto lanes) HWY_ATTR {
      hn::StoreU(lanes.Load(b.data + k * b.row_stride), Tag<float>(),
                 panel + k * pitch + lanes.index);
    });
  }
}

void PackRowsImpl(Matrix b, Interval rows, int64_t depth, int64_t columns, float* storage) {
  // A few dense rows at a time, from end to end, are streams that the processor can prefetch.
  const bool dense = b.column_stride == 1;
  const int64_t strip = dense && columns > kPanelColumns ? 8 : rows.size();
  for (int64_t top = 0; top < rows.size(); top += strip) {
    for (int64_t j = 0, width = 0; j < columns; j += width) {
      width = NextPanel(columns - j);
      float* to = storage + j * depth + (rows.begin + top) * VectorsFor(width) * kLanes<float>;
      const int64_t count = std::min(strip, rows.size() - top);
      dense ? PackDense(b.From(top, j), count, width, to)
            : PackStrided(b.From(top, j), count, width, to);
    }
  }
}

int64_t PanelWidth() { return kPanelWidth; }
int64_t PanelCount(int64_t columns) {
  return std::max<int64_t>(CeilDiv(columns - kLanes<float>, kPanelWidth), 1);
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(PackRowsImpl);
HWY_EXPORT(PanelWidth);
HWY_EXPORT(PanelCount);

PanelGrid::PanelGrid(int64_t columns)
    : columns_(columns),
      width_(HWY_DYNAMIC_DISPATCH(PanelWidth)()),
      count_(HWY_DYNAMIC_DISPATCH(PanelCount)(columns)) {}

Panels Pack(Matrix b, int64_t depth, int64_t columns, float* storage) {
  PackRows(b, {0, depth}, depth, columns, storage);
  return {storage, depth, columns};
}

void PackRows(Matrix b, Interval rows, int64_t depth, int64_t columns, float* storage) {
  HWY_DYNAMIC_DISPATCH(PackRowsImpl)(b, rows, depth, columns, storage);
}

}  // namespace cotangent::cpu
#endif
