// The right operand of a float32 product, laid out for the microkernel. Its columns are cut into
// panels as wide as a row of accumulators, and each panel is dense, row after row.

#ifndef COTANGENT_KERNELS_CPU_PANELS_H_
#define COTANGENT_KERNELS_CPU_PANELS_H_

#include <cstdint>

#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {

// Any strides will do, zero and negative ones too.
struct Matrix {
  const float* data = nullptr;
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
};

// A multiple of the panels' width on every processor.
inline constexpr int64_t kPanelColumns = 64;

// How some number of columns is cut into panels on this processor. The last may be narrower than
// the others, or one vector wider: a panel of a single vector would wait on its loads.
class PanelGrid {
 public:
  explicit PanelGrid(int64_t columns);

  int64_t width() const { return width_; }
  int64_t count() const { return count_; }
  Interval ColumnsOf(Interval panels) const {
    return {panels.begin * width_, panels.end >= count_ ? columns_ : panels.end * width_};
  }

 private:
  int64_t columns_;
  int64_t width_;
  int64_t count_;
};

struct Panels {
  const float* data;
  // As packed. A product may use fewer of either.
  int64_t depth;
  int64_t columns;

  static int64_t Floats(int64_t depth, int64_t columns) {
    return depth * RoundUp(columns, kAlignment / sizeof(float));
  }

  // `part` comes from `PanelGrid::ColumnsOf`.
  Panels Columns(Interval part) const { return {data + part.begin * depth, depth, part.size()}; }
};

// `storage` holds `Panels::Floats(depth, columns)`.
Panels Pack(Matrix b, int64_t depth, int64_t columns, float* storage);
// Packs only `rows` of such panels, from the first rows of `b`.
void PackRows(Matrix b, Interval rows, int64_t depth, int64_t columns, float* storage);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_PANELS_H_
