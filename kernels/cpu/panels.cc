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

// The elements in 128 bits, within which vectors interleave cheaply.
template <typename T>
constexpr int64_t kBlockLanes = 16 / sizeof(T);

// A vector whose 128-bit blocks lie `stride` elements apart in memory.
template <typename AnyTag, typename T>
HWY_INLINE hn::Vec<AnyTag> LoadBlocks(AnyTag tag, const T* from, int64_t stride) {
  constexpr auto kBlocks = static_cast<int64_t>(hn::MaxLanes(AnyTag())) / kBlockLanes<T>;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<AnyTag> half;
    return hn::Combine(tag, LoadBlocks(half, from + kBlocks / 2 * stride, stride),
                       LoadBlocks(half, from, stride));
  }
}

// to[i][j] = from[j][i], for i below `kBlockLanes` and as many j as a vector has lanes.
template <typename T>
HWY_INLINE void TransposeBlock(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  const Tag<T> tag;
  const auto load = [&](int64_t row) HWY_ATTR {
    return LoadBlocks(tag, from + row * from_stride, kBlockLanes<T> * from_stride);
  };
  const auto store_interleaved = [&](Vector<T> even, Vector<T> odd, int64_t row) HWY_ATTR {
    hn::StoreU(hn::InterleaveLower(tag, even, odd), tag, to + row * to_stride);
    hn::StoreU(hn::InterleaveUpper(tag, even, odd), tag, to + (row + 1) * to_stride);
  };
  if constexpr (kBlockLanes<T> == 2) {
    store_interleaved(load(0), load(1), 0);
  } else {
    const Vector<T> r0 = load(0);
    const Vector<T> r1 = load(1);
    const Vector<T> r2 = load(2);
    const Vector<T> r3 = load(3);
    store_interleaved(hn::InterleaveLower(tag, r0, r2), hn::InterleaveLower(tag, r1, r3), 0);
    store_interleaved(hn::InterleaveUpper(tag, r0, r2), hn::InterleaveUpper(tag, r1, r3), 2);
  }
}

// One panel of a matrix whose rows are not dense.
template <typename T>
void PackStrided(Matrix<T> b, int64_t rows, int64_t columns, T* panel) {
  const int64_t pitch = VectorsFor<T>(columns) * kLanes<T>;
  for (int64_t k = 0; columns < pitch && k < rows; ++k)
    hn::StoreU(Splat<T>(0), Tag<T>(), panel + (k + 1) * pitch - kLanes<T>);
  const int64_t block_rows = b.row_stride == 1 ? rows / kBlockLanes<T> * kBlockLanes<T> : 0;
  const int64_t block_columns = columns / kLanes<T> * kLanes<T>;
  constexpr int64_t kStrip = 64;  // Rows whose part of the panel stays in the L1 cache.
  for (int64_t top = 0; top < rows; top += kStrip) {
    const int64_t bottom = std::min(rows, top + kStrip);
    const int64_t blocks_end = std::clamp(block_rows, top, bottom);
    for (int64_t j = 0; j < block_columns; j += kLanes<T>) {
      for (int64_t k = top; k < blocks_end; k += kBlockLanes<T>)
        TransposeBlock(b.From(k, j).data, b.column_stride, panel + k * pitch + j, pitch);
    }
    for (int64_t j = blocks_end == bottom ? block_columns : 0; j < columns; ++j) {
      const T* column = b.data + j * b.column_stride;
      for (int64_t k = j < block_columns ? blocks_end : top; k < bottom; ++k)
        panel[k * pitch + j] = column[k * b.row_stride];
    }
  }
}

template <typename T>
void PackDense(Matrix<T> b, int64_t rows, int64_t columns, T* panel) {
  const int64_t pitch = VectorsFor<T>(columns) * kLanes<T>;
  for (int64_t k = 0; k < rows; ++k) {
    ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
      hn::StoreU(lanes.Load(b.data + k * b.row_stride), Tag<T>(), panel + k * pitch + lanes.index);
    });
  }
}

template <typename T>
void PackRowsImpl(Matrix<T> b, Interval rows, int64_t depth, int64_t columns, T* storage) {
  // A few dense rows at a time, from end to end, are streams that the processor can prefetch.
  const bool dense = b.column_stride == 1;
  const int64_t strip = dense && columns > kPanelColumns ? 8 : rows.size();
  for (int64_t top = 0; top < rows.size(); top += strip) {
    for (int64_t j = 0, width = 0; j < columns; j += width) {
      width = NextPanel<T>(columns - j);
      T* to = storage + j * depth + (rows.begin + top) * VectorsFor<T>(width) * kLanes<T>;
      const int64_t count = std::min(strip, rows.size() - top);
      if (dense) {
        PackDense(b.From(top, j), count, width, to);
      } else {
        PackStrided(b.From(top, j), count, width, to);
      }
    }
  }
}

int64_t VectorBytes() { return kLanes<uint8_t>; }
int64_t PanelVectors() { return kPanelVectors; }

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(VectorBytes);
HWY_EXPORT(PanelVectors);

template <typename T>
PanelGrid<T>::PanelGrid(int64_t columns) : columns_(columns) {
  const int64_t lanes = HWY_DYNAMIC_DISPATCH(VectorBytes)() / int64_t{sizeof(T)};
  width_ = HWY_DYNAMIC_DISPATCH(PanelVectors)() * lanes;
  count_ = std::max<int64_t>(CeilDiv(columns - lanes, width_), 1);
}

template <typename T>
void PackRows(Matrix<T> b, Interval rows, int64_t depth, int64_t columns, T* storage) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(PackRowsImpl<T>)(b, rows, depth, columns, storage);
}

template class PanelGrid<float>;
template class PanelGrid<double>;
template void PackRows(Matrix<float>, Interval, int64_t, int64_t, float*);
template void PackRows(Matrix<double>, Interval, int64_t, int64_t, double*);

}  // namespace cotangent::cpu
#endif
