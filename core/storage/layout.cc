#include "cotangent/core/storage/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>
#include <utility>

#include "cotangent/core/message.h"

namespace cotangent {

void CheckRank(int64_t rank) {
  if (rank > kMaxRank)
    Fail(ErrorCode::kLimitExceeded, "an array may have ", kMaxRank, " axes, and not ", rank, ".");
}

AxisOrder AxesInOrder(int64_t rank, Order order) {
  AxisOrder axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (order == Order::kF) std::ranges::reverse(axes);
  return axes;
}

AxisOrder AxisLast(int rank, int64_t axis) {
  AxisOrder order = AxesInOrder(rank);
  const auto moved = order.begin() + NormalizeAxis(axis, rank);
  std::rotate(moved, moved + 1, order.end());
  return order;
}

Layout Layout::Dense(Shape shape, Order order) {
  const AxisOrder axes = AxesInOrder(std::ssize(shape), order);
  return Dense(std::move(shape), axes);
}

Layout Layout::Dense(Shape shape, const AxisOrder& order) {
  ElementCount(shape);  // Refuses sizes whose strides would overflow.
  Strides strides(shape.size());
  int64_t stride = 1;
  for (const int64_t axis : std::views::reverse(order)) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return {std::move(shape), std::move(strides)};
}

bool Layout::IsDense(const AxisOrder& order) const {
  if (size() == 0) return true;
  int64_t expected = 1;
  for (const int64_t axis : std::views::reverse(order)) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

bool Layout::IsBroadcast() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

AxisOrder Layout::MemoryOrder() const {
  AxisOrder places;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != 0) places.push_back(axis);
  }
  AxisOrder sorted = places;
  std::ranges::stable_sort(sorted, {}, [&](int64_t axis) { return -std::abs(strides[axis]); });
  AxisOrder order = AxesInOrder(rank());
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

Layout Layout::Permuted(std::span<const int64_t> axes) const {
  Layout view{.offset = offset};
  for (const int64_t axis : axes) {
    view.shape.push_back(shape[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

Layout Layout::Sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  Layout view = *this;
  view.shape[axis] = count;
  if (count > 0) view.offset += start * strides[axis];
  if (count > 1) view.strides[axis] *= step;
  return view;
}

Layout Layout::BroadcastTo(const Shape& target) const {
  Layout view{target, Strides(target.size(), 0), offset};
  const int added = view.rank() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == target[added + axis]) view.strides[added + axis] = strides[axis];
  }
  return view;
}

std::optional<Layout> Layout::Reshaped(const Shape& target) const {
  Layout view = Dense(target);
  view.offset = offset;
  if (size() == 0) return view;

  // Every new axis has to fall within one evenly strided run of old axes.
  Layout runs = *this;
  Coalesce({&runs, 1});
  int run = runs.rank() - 1;
  int64_t covered = 1;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (covered == runs.shape[run] && target[axis] != 1) {
      --run;
      covered = 1;
    }
    view.strides[axis] = runs.strides[run] * covered;
    covered *= target[axis];
    if (runs.shape[run] % covered != 0) return std::nullopt;
  }
  return view;
}

void Coalesce(std::span<Layout> layouts) {
  const Shape shape = layouts.front().shape;
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(layouts, [&](const Layout& layout) {
                          return layout.strides[kept - 1] == layout.strides[axis] * shape[axis];
                        });
    if (!merges) ++kept;
    for (Layout& layout : layouts) {
      layout.shape[kept - 1] = merges ? layout.shape[kept - 1] * shape[axis] : shape[axis];
      layout.strides[kept - 1] = layout.strides[axis];
    }
  }
  for (Layout& layout : layouts) {
    layout.shape.resize(kept);
    layout.strides.resize(kept);
    if (kept == 0) layout.shape = layout.strides = {1};
  }
}

Shape Unravel(int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

}  // namespace cotangent
