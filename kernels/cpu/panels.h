// The right operand of a product, laid out for the microkernel. Its columns are cut into panels as
// wide as a row of accumulators, and each panel is dense, row after row. `T` is float or double.

#ifndef COTANGENT_KERNELS_CPU_PANELS_H_
#define COTANGENT_KERNELS_CPU_PANELS_H_

#include <cstdint>

#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {

// Any strides will do, zero and negative ones too.
template <typename T>
struct Matrix {
  const T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix Transposed() const { return {data, column_stride, row_stride}; }
  // The part whose first element is (row, column). A null matrix stays null.
  Matrix From(int64_t row, int64_t column) const {
    return {data ? data + row * row_stride + column * column_stride : nullptr, row_stride,
            column_stride};
  }
};

// The indices from `begin` up to `end`.
struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  // Part `index` of `count` even parts.
  Interval Part(int64_t index, int64_t count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
};

// Some whole rows of a matrix, or some whole columns, dense and one after another.
struct MatrixLines {
  Interval rows;
  Interval columns;
  bool are_columns;

  int64_t length() const { return are_columns ? rows.size() : columns.size(); }
  int64_t OffsetOf(int64_t row, int64_t column) const {
    return are_columns ? (column - columns.begin) * length() + row
                       : (row - rows.begin) * length() + column;
  }
};

// The size of the fewest even blocks that cover `size` and are no larger than `most`.
constexpr int64_t EvenBlock(int64_t size, int64_t most) {
  return CeilDiv(size, CeilDiv(size, most));
}

// The elements in a cache line.
template <typename T>
inline constexpr int64_t kLineSize = kAlignment / sizeof(T);

// A multiple of the panels' width, for both types and on every processor.
inline constexpr int64_t kPanelColumns = 64;

// How some number of columns is cut into panels on this processor. The last may be narrower than
// the others, or one vector wider: a panel of a single vector would wait on its loads.
template <typename T>
class PanelGrid {
 public:
  explicit PanelGrid(int64_t columns);

  int64_t width() const { return width_; }
  int64_t count() const { return count_; }
  // The length of the rows of a panel of so many columns: whole vectors.
  int64_t PitchOf(int64_t columns) const { return RoundUp(columns, lanes_); }
  Interval ColumnsOf(Interval panels) const {
    return {panels.begin * width_, panels.end >= count_ ? columns_ : panels.end * width_};
  }

 private:
  int64_t columns_;
  int64_t lanes_;
  int64_t width_;
  int64_t count_;
};

// What an element of both operands of a product holds. The narrow formats are for `T` = float,
// which then only stands for 32 bits: consecutive terms of a sum share an element, so operands are
// copied, packed and addressed as floats are, and one step of the microkernel takes several terms.
enum class LaneFormat : uint8_t {
  kNumber,
  // Two bfloat16s, with float32 sums. It needs `HasFastBFloat16Products()`.
  kBFloat16Pair,
  // Four uint8s on the left and four int8s on the right. The sums and the addend are int32.
  kByteQuad,
};

template <typename T>
struct Panels {
  const T* data;
  // As packed. A product may use fewer of either.
  int64_t depth;
  int64_t columns;
  LaneFormat format = LaneFormat::kNumber;

  // The elements of storage that such panels take.
  static int64_t Size(int64_t depth, int64_t columns) {
    return depth * RoundUp(columns, kLineSize<T>);
  }

  // `part` comes from `PanelGrid::ColumnsOf`.
  Panels Columns(Interval part) const {
    return {data + part.begin * depth, depth, part.size(), format};
  }
};

// Copies a matrix to one with dense rows. It is fast if the columns of `from` are dense.
template <typename T>
void CopyMatrix(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride);
// The same for rows of one panel, which it fills up to whole vectors with zeros.
template <typename T>
void PackPanel(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t to_stride);

// Packs only `rows` of panels of `depth` rows, from the first rows of `b`.
template <typename T>
void PackRows(Matrix<T> b, Interval rows, int64_t depth, int64_t columns, T* storage);

// `storage` holds `Panels<T>::Size(depth, columns)` elements.
template <typename T>
Panels<T> Pack(Matrix<T> b, int64_t depth, int64_t columns, T* storage) {
  PackRows(b, {0, depth}, depth, columns, storage);
  return {storage, depth, columns};
}

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_PANELS_H_
