#include "cotangent/kernels/cpu/panels.h"

#include <algorithm>
#include <cstdlib>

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

// For a matrix whose columns are dense, and which holds at least one block. The last blocks overlap
// the ones before them.
template <typename T>
void Transpose(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  // Memory is fast only in a few long streams. If the rows of the copy are close together, those
  // streams are whole columns of `from`, and otherwise they are a few rows of the copy.
  const int64_t strip = std::abs(to_stride) <= 2 * kPanelColumns ? rows : kLineSize<T>;
  for (int64_t top = 0; top < rows; top += strip) {
    for (int64_t left = 0; left < columns; left += kLanes<T>) {
      const int64_t j = std::min(left, columns - kLanes<T>);
      for (int64_t row = top; row < std::min(rows, top + strip); row += kBlockLanes<T>) {
        const int64_t i = std::min(row, rows - kBlockLanes<T>);
        TransposeBlock(from.data + i + j * from.column_stride, from.column_stride,
                       to + i * to_stride + j, to_stride);
      }
    }
  }
}

template <typename T>
void CopyMatrixImpl(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  if (from.row_stride == 1 && rows >= kBlockLanes<T> && columns >= kLanes<T>)
    return Transpose(from, rows, columns, to, to_stride);
  for (int64_t i = 0; i < rows; ++i) {
    const T* row = from.data + i * from.row_stride;
    for (int64_t j = 0; j < columns; ++j) to[i * to_stride + j] = row[j * from.column_stride];
  }
}

template <typename T>
HWY_INLINE void PackDenseRows(Matrix<T> from, int64_t rows, int64_t columns, T* to,
                              int64_t to_stride) {
  for (int64_t i = 0; i < rows; ++i) {
    ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
      hn::StoreU(lanes.Load(from.data + i * from.row_stride), Tag<T>(),
                 to + i * to_stride + lanes.index);
    });
  }
}

template <typename T>
void PackPanelImpl(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  if (from.column_stride == 1) return PackDenseRows(from, rows, columns, to, to_stride);
  for (int64_t i = 0; columns % kLanes<T> != 0 && i < rows; ++i)
    hn::StoreU(Splat<T>(0), Tag<T>(), to + i * to_stride + columns / kLanes<T> * kLanes<T>);
  CopyMatrixImpl(from, rows, columns, to, to_stride);
}

template <typename T>
void PackRowsImpl(Matrix<T> b, Interval rows, int64_t depth, int64_t columns, T* storage) {
  // A few dense rows at a time, from end to end, are streams that the processor can prefetch.
  const bool dense = b.column_stride == 1;
  const int64_t strip = dense && columns > kPanelColumns ? 8 : rows.size();
  for (int64_t top = 0; top < rows.size(); top += strip) {
    for (int64_t j = 0, width = 0; j < columns; j += width) {
      width = NextPanel<T>(columns - j);
      const int64_t pitch = VectorsFor<T>(width) * kLanes<T>;
      const int64_t count = std::min(strip, rows.size() - top);
      T* const to = storage + j * depth + (rows.begin + top) * pitch;
      if (dense) {
        PackDenseRows(b.From(top, j), count, width, to, pitch);
      } else {
        PackPanelImpl(b.From(top, j), count, width, to, pitch);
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
PanelGrid<T>::PanelGrid(int64_t columns)
    : columns_(columns),
      lanes_(HWY_DYNAMIC_DISPATCH(VectorBytes)() / int64_t{sizeof(T)}),
      width_(HWY_DYNAMIC_DISPATCH(PanelVectors)() * lanes_),
      count_(std::max<int64_t>(CeilDiv(columns - lanes_, width_), 1)) {}

template <typename T>
void CopyMatrix(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(CopyMatrixImpl<T>)(from, rows, columns, to, to_stride);
}

template <typename T>
void PackPanel(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(PackPanelImpl<T>)(from, rows, columns, to, to_stride);
}

template <typename T>
void PackRows(Matrix<T> b, Interval rows, int64_t depth, int64_t columns, T* storage) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(PackRowsImpl<T>)(b, rows, depth, columns, storage);
}

template class PanelGrid<float>;
template class PanelGrid<double>;
template void CopyMatrix(Matrix<float>, int64_t, int64_t, float*, int64_t);
template void CopyMatrix(Matrix<double>, int64_t, int64_t, double*, int64_t);
template void PackPanel(Matrix<float>, int64_t, int64_t, float*, int64_t);
template void PackPanel(Matrix<double>, int64_t, int64_t, double*, int64_t);
template void PackRows(Matrix<float>, Interval, int64_t, int64_t, float*);
template void PackRows(Matrix<double>, Interval, int64_t, int64_t, double*);

}  // namespace cotangent::cpu
#endif
