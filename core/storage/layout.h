// Where the elements of an array lie in memory, and the views that only change that. Internal:
// `NDArray` and the compiler share this arithmetic.

#ifndef COTANGENT_CORE_STORAGE_LAYOUT_H_
#define COTANGENT_CORE_STORAGE_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cotangent/core/shape.h"

namespace cotangent {

// Throws if it is above `kMaxRank`.
void CheckRank(int64_t rank);

// Axes from the slowest-varying to the fastest.
using AxisOrder = std::vector<int64_t>;

AxisOrder AxesInOrder(int64_t rank, Order order = Order::kC);
// The axes in order, but with `axis` last.
AxisOrder AxisLast(int rank, int64_t axis);

// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ...
struct Layout {
  Shape shape;
  Strides strides;
  int64_t offset = 0;

  // Gap-free layouts.
  static Layout Dense(Shape shape, Order order = Order::kC);
  static Layout Dense(Shape shape, const AxisOrder& order);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return ElementCount(shape); }

  // Whether the elements fill one block with their axes in that order.
  bool IsDense(const AxisOrder& order) const;
  bool IsDense(Order order = Order::kC) const { return IsDense(AxesInOrder(rank(), order)); }
  // Whether some axis repeats one element.
  bool IsBroadcast() const;
  // The axes by falling stride. Those of size 1 or stride 0 keep their places.
  AxisOrder MemoryOrder() const;

  // Views. The caller has checked that the arguments fit the shape.
  Layout Permuted(std::span<const int64_t> axes) const;
  Layout Sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
  Layout BroadcastTo(const Shape& target) const;
  // The same elements in C order under another shape, if strides can express that.
  std::optional<Layout> Reshaped(const Shape& target) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

// Rewrites layouts of one shape with the fewest axes that visit the same elements in the same
// order: axes of size 1 go, and neighbours that every layout steps through evenly merge. At least
// one axis remains.
void Coalesce(std::span<Layout> layouts);

// The index of the element that is `position`-th in C order.
Shape Unravel(int64_t position, const Shape& shape);

// The offset of the element that is `index`-th in C order, counting over the first `rank` axes.
inline int64_t OffsetAt(const Layout& layout, int64_t index, int rank) {
  int64_t offset = layout.offset;
  for (int axis = rank - 1; axis > 0; --axis) {
    offset += index % layout.shape[axis] * layout.strides[axis];
    index /= layout.shape[axis];
  }
  return rank > 0 ? offset + index * layout.strides[0] : offset;
}

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_LAYOUT_H_
