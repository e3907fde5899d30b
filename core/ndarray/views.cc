#include <algorithm>
#include <ranges>

#include "cotangent/core/message.h"
#include "cotangent/core/ndarray.h"
#include "cotangent/core/storage/layout.h"

namespace cotangent {
namespace {

// The axes counted from the start. Throws if one is named twice.
AxisOrder Distinct(const std::vector<int64_t>& axes, int64_t rank) {
  AxisOrder distinct;
  for (const int64_t axis : axes) {
    if (std::ranges::find(distinct, NormalizeAxis(axis, rank)) != distinct.end()) {
      Fail(ErrorCode::kInvalidArgument, Bracketed(axes), " names an axis twice.");
    }
    distinct.push_back(NormalizeAxis(axis, rank));
  }
  return distinct;
}

}  // namespace

NDArray NDArray::WithLayout(Layout layout) const {
  NDArray view(owner_, data_, dtype_, std::move(layout));
  view.residency_ = residency_;
  view.device_ = device_;
  view.is_wrapped_ = is_wrapped_;
  return view;
}

NDArray NDArray::Slice(int64_t axis, Interval interval) const {
  const int along = NormalizeAxis(axis, rank());
  const int64_t size = shape_[along];
  if (interval.step == 0) Fail(ErrorCode::kInvalidArgument, "the step of a slice cannot be 0.");
  const int64_t step = std::clamp(interval.step, -size - 1, size + 1);

  // Going backwards, the positions run from size - 1 down to the one before the first.
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto position = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : otherwise;
  };
  const int64_t start = position(interval.start, step > 0 ? lowest : highest);
  const int64_t stop = position(interval.stop, step > 0 ? highest : lowest);
  const int64_t count = (stop - start + step - (step > 0 ? 1 : -1)) / step;
  return WithLayout(layout().Sliced(along, start, std::max<int64_t>(count, 0), step));
}

NDArray NDArray::At(int64_t index, int64_t axis) const {
  const int along = NormalizeAxis(axis, rank());
  const int64_t size = shape_[along];
  if (index < -size || index >= size) {
    Fail(ErrorCode::kOutOfRange, "index ", index, " is out of range for axis ", along, " of ",
         Bracketed(shape_), ".");
  }
  return WithLayout(layout().Sliced(along, index < 0 ? index + size : index, 1)).Squeeze(along);
}

NDArray NDArray::AtIndex(const std::vector<int64_t>& index) const {
  if (std::ssize(index) != rank()) {
    Fail(ErrorCode::kShapeMismatch, "the index ", Bracketed(index),
         " needs one entry for each axis of ", Bracketed(shape_), ".");
  }
  NDArray element = *this;
  for (int axis = rank() - 1; axis >= 0; --axis) element = element.At(index[axis], axis);
  return element;
}

NDArray NDArray::View(const std::vector<Index>& indices) const {
  const auto taken = std::ranges::count_if(
      indices, [](const Index& index) { return !std::holds_alternative<NewAxis>(index); });
  if (taken > rank()) {
    Fail(ErrorCode::kShapeMismatch, taken, " indices are too many for the shape ",
         Bracketed(shape_), ".");
  }
  // From the last to the first, so that the axes still to come keep their numbers.
  NDArray view = *this;
  int64_t axis = taken;
  for (const Index& index : std::views::reverse(indices)) {
    if (const auto* point = std::get_if<int64_t>(&index)) {
      view = view.At(*point, --axis);
    } else if (const auto* interval = std::get_if<Interval>(&index)) {
      view = view.Slice(--axis, *interval);
    } else {
      view = view.ExpandDims(axis);
    }
  }
  return view;
}

int64_t NDArray::TensorCount(const std::vector<int64_t>& axes) const {
  Shape others = shape_;
  for (const int64_t axis : Distinct(axes, rank())) others[axis] = 1;
  return ElementCount(others);
}

NDArray NDArray::TensorAlong(int64_t index, const std::vector<int64_t>& axes) const {
  if (index < 0 || index >= TensorCount(axes)) {
    Fail(ErrorCode::kOutOfRange, "there is no tensor ", index, " among the ", TensorCount(axes),
         " that span the axes ", Bracketed(axes), " of ", Bracketed(shape_), ".");
  }
  const AxisOrder spanned = Distinct(axes, rank());
  NDArray view = *this;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (std::ranges::find(spanned, axis) != spanned.end()) continue;
    view = view.At(index % shape_[axis], axis);
    index /= shape_[axis];
  }
  return view;
}

NDArray NDArray::Permute(const std::vector<int64_t>& axes) const {
  AxisOrder order;
  for (const int64_t axis : axes) order.push_back(NormalizeAxis(axis, rank()));
  if (!std::ranges::is_permutation(order, AxesInOrder(rank()))) {
    Fail(ErrorCode::kInvalidArgument, Bracketed(axes), " does not name each axis of ",
         Bracketed(shape_), " once.");
  }
  return WithLayout(layout().Permuted(order));
}

NDArray NDArray::Transpose() const { return Permute(AxesInOrder(rank(), Order::kF)); }

NDArray NDArray::ExpandDims(int64_t axis) const {
  const int at = NormalizeAxis(axis, rank() + 1);
  Layout view = layout();
  view.shape.insert(view.shape.begin() + at, 1);
  view.strides.insert(view.strides.begin() + at, 1);
  return WithLayout(std::move(view));
}

NDArray NDArray::Squeeze(int64_t axis) const {
  const int at = NormalizeAxis(axis, rank());
  if (shape_[at] != 1) {
    Fail(ErrorCode::kShapeMismatch, "cannot squeeze axis ", axis, " of ", Bracketed(shape_),
         ": its size is not 1.");
  }
  Layout view = layout();
  view.shape.erase(view.shape.begin() + at);
  view.strides.erase(view.strides.begin() + at);
  return WithLayout(std::move(view));
}

NDArray NDArray::BroadcastTo(const Shape& shape) const {
  ElementCount(shape);  // Refuses negative sizes.
  const auto fits = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (shape.size() < shape_.size() ||
      !std::equal(shape_.rbegin(), shape_.rend(), shape.rbegin(), fits)) {
    Fail(ErrorCode::kShapeMismatch, "cannot broadcast ", Bracketed(shape_), " to ",
         Bracketed(shape), ".");
  }
  return WithLayout(layout().BroadcastTo(shape));
}

NDArray NDArray::BroadcastAlong(const Shape& shape, const std::vector<int64_t>& axes) const {
  const AxisOrder places = Distinct(axes, std::ssize(shape));
  Layout view = {shape, Strides(shape.size())};
  ElementCount(shape);  // Refuses negative sizes.
  bool fits = std::ssize(places) == rank();
  for (int i = 0; fits && i < rank(); ++i) {
    fits = shape_[i] == shape[places[i]] || shape_[i] == 1;
    if (shape_[i] != 1) view.strides[places[i]] = strides_[i];
  }
  if (!fits) {
    Fail(ErrorCode::kShapeMismatch, "cannot broadcast ", Bracketed(shape_), " along the axes ",
         Bracketed(axes), " of ", Bracketed(shape), ".");
  }
  return WithLayout(std::move(view));
}

NDArray NDArray::Reshape(Shape shape) const {
  const Shape asked = shape;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    if (std::ranges::find(shape, -1) != shape.end()) {
      Fail(ErrorCode::kInvalidArgument, "only one size of ", Bracketed(asked), " can be -1.");
    }
    *open = size() / std::max<int64_t>(ElementCount(shape), 1);
  }
  if (ElementCount(shape) != size()) {
    Fail(ErrorCode::kShapeMismatch, "cannot reshape the ", size(), " elements of ",
         Bracketed(shape_), " to ", Bracketed(asked), ".");
  }
  std::optional<Layout> view = layout().Reshaped(shape);
  return view ? WithLayout(*std::move(view)) : Dup().Reshape(shape);
}

std::vector<NDArray> Tear(const NDArray& array, const std::vector<int64_t>& axes) {
  std::vector<NDArray> tensors(array.TensorCount(axes));
  for (int64_t i = 0; i < std::ssize(tensors); ++i) tensors[i] = array.TensorAlong(i, axes);
  return tensors;
}

}  // namespace cotangent
