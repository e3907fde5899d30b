#include "cotangent/compiler/op_layouts.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {

std::vector<int64_t> OffsetsOf(const Layout& layout) {
  std::vector<int64_t> offsets(layout.size());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) offsets[i] = OffsetAt(layout, i, layout.rank());
  return offsets;
}

Layout GridView(const NodeView& op, Layout large, const Shape& small) {
  const Shape starts = op.Ints("starts");
  const Shape steps = op.Ints("steps");
  for (int axis = 0; axis < large.rank(); ++axis)
    large = large.Sliced(axis, starts[axis], small[axis], steps[axis]);
  return large;
}

AxisOrder ReducedAxesLast(const NodeView& op) {
  const int rank = op.input().rank();
  std::vector<bool> reduced(rank);
  for (const int64_t axis : op.Ints("axes")) reduced[NormalizeAxis(axis, rank)] = true;
  AxisOrder order = AxesInOrder(rank);
  std::ranges::stable_partition(order, [&](int64_t axis) { return !reduced[axis]; });
  return order;
}

std::pair<Layout, Layout> SpreadOver(const Shape& shape, Layout table, int axis,
                                     const Layout& indices) {
  table.shape = shape;
  table.strides.insert(table.strides.erase(table.strides.begin() + axis), indices.rank(), 0);
  Layout spread = {shape, Strides(shape.size())};
  std::ranges::copy(indices.strides, spread.strides.begin() + axis);
  return {table, spread};
}

ProductTerms::ProductTerms(const Layout& left, const Layout& right, const Layout& result) {
  Shape shape = result.shape;
  shape.insert(shape.end() - 1, left.shape.back() == 1 ? right.shape.end()[-2] : left.shape.back());
  const auto with_new_axis = [&](Layout x, int from_end) {
    x.shape.insert(x.shape.end() - from_end, 1);
    x.strides.insert(x.strides.end() - from_end, 0);
    return x.BroadcastTo(shape);
  };
  a = with_new_axis(left, 0);
  b = with_new_axis(right, 2);
  sums = with_new_axis(result, 1);
}

PaddedImage::PaddedImage(const NodeView& op, const Shape& image) : shape(image) {
  const Window window = Window::Of(op);
  for (int i = 0; i < window.rank(); ++i)
    shape[2 + i] += (window.before[i] + window.after[i]).value();
  const Layout whole = inside = taps = Layout::Dense(shape);
  const Shape positions = ToShape(window.Positions(ToDims(Part(image, 2))));
  for (int i = 0; i < window.rank(); ++i) {
    inside = inside.Sliced(2 + i, window.before[i].value(), image[2 + i]);
    taps.shape[2 + i] = window.size[i].value();
    taps.strides[2 + i] *= window.dilations[i].value();
    taps.shape.push_back(positions[i]);
    taps.strides.push_back(whole.strides[2 + i] * window.strides[i].value());
  }
}

ConvolutionTerms::ConvolutionTerms(const NodeView& op, const Layout& taps, const Layout& filters,
                                   const Layout& result) {
  const int64_t groups = op.Get<int64_t>("groups");
  const int64_t group_filters = filters.shape[0] / groups;
  const int64_t group_channels = filters.shape[1];
  const Shape shape =
      Joined({taps.shape[0], groups, group_filters, group_channels}, Part(taps.shape, 2));
  const Strides none(filters.rank() - 2);
  const Strides& a = taps.strides;
  const Strides& b = filters.strides;
  const Strides& c = result.strides;
  x = {shape, Joined({a[0], group_channels * a[1], 0, a[1]}, Part(a, 2))};
  w = {shape, Joined(Joined({0, group_filters * b[0]}, b), none)};
  y = {shape, Joined(Joined({c[0], group_filters * c[1], c[1], 0}, none), Part(c, 2))};
}

}  // namespace cotangent
