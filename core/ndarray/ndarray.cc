// Making, reading, copying and converting arrays. The views are in views.cc.

#include "cotangent/core/ndarray.h"

#include <cstring>
#include <numeric>
#include <span>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/storage/strided_copy.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/core/workspace.h"

namespace cotangent {
namespace {

// The addresses of the lowest byte of a non-empty array and of the one past its highest.
std::pair<uintptr_t, uintptr_t> Extent(const NDArray& array) {
  const int64_t width = SizeOf(array.dtype());
  int64_t low = 0;
  int64_t high = width;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int64_t reach = (array.shape()[axis] - 1) * array.strides()[axis] * width;
    (reach < 0 ? low : high) += reach;
  }
  const auto first = reinterpret_cast<uintptr_t>(array.raw_data());
  return {first + low, first + high};
}

bool MayOverlap(const NDArray& a, const NDArray& b) {
  const auto [a_low, a_high] = Extent(a);
  const auto [b_low, b_high] = Extent(b);
  return a_low < b_high && b_low < a_high;
}

}  // namespace

NDArray::NDArray() {
  static float nothing;
  static const NDArray* const kNothing = new NDArray(Wrap(&nothing, {0}, DataType::kFloat32));
  *this = *kNothing;
}

NDArray::NDArray(std::shared_ptr<void> owner, void* base, DataType dtype, Layout layout)
    : owner_(std::move(owner)),
      data_(static_cast<std::byte*>(base) + layout.offset * SizeOf(dtype)),
      dtype_(dtype),
      shape_(std::move(layout.shape)),
      strides_(std::move(layout.strides)) {}

NDArray NDArray::Empty(Shape shape, DataType dtype, Order order) {
  const int64_t bytes = ElementCount(shape) * SizeOf(dtype);
  std::shared_ptr<std::byte> memory = Workspace::Allocate(bytes);
  std::byte* data = memory.get();
  if (dtype == DataType::kString) {
    std::memset(data, 0, bytes);
    memory = AsStringMemory(std::move(memory), bytes, Device::kCpu);
  }
  return {std::move(memory), data, dtype, Layout::Dense(std::move(shape), order)};
}

NDArray NDArray::EmptyOn(Device device, Shape shape, DataType dtype, Order order) {
  if (device != Device::kCuda) return Empty(std::move(shape), dtype, order);
  const int64_t bytes = ElementCount(shape) * SizeOf(dtype);
  std::shared_ptr<std::byte> memory = Accelerator::Get().Allocate(bytes);
  if (dtype == DataType::kString) memory = AsStringMemory(std::move(memory), bytes, device);
  NDArray array(memory, memory.get(), dtype, Layout::Dense(std::move(shape), order));
  array.device_ = device;
  if (dtype == DataType::kString) array.Fill(0);
  return array;
}

NDArray NDArray::Wrap(void* data, Shape shape, DataType dtype, Order order,
                      std::shared_ptr<void> owner) {
  Layout dense = Layout::Dense(std::move(shape), order);
  return WrapStrided(data, std::move(dense.shape), std::move(dense.strides), dtype,
                     std::move(owner));
}

NDArray NDArray::WrapStrided(void* data, Shape shape, Strides strides, DataType dtype,
                             std::shared_ptr<void> owner, Device device) {
  if (strides.size() != shape.size()) {
    Fail(ErrorCode::kShapeMismatch, "each axis needs a stride, but the shape is ", Bracketed(shape),
         " and the strides are ", Bracketed(strides), ".");
  }
  ElementCount(shape);
  NDArray array(std::move(owner), data, dtype, {std::move(shape), std::move(strides)});
  array.device_ = device == Device::kCuda ? device : Device::kCpu;
  array.is_wrapped_ = true;
  return array;
}

NDArray NDArray::Zeros(Shape shape, DataType dtype, Order order) {
  NDArray array = Empty(std::move(shape), dtype, order);
  std::memset(array.data_, 0, array.bytes());
  return array;
}

NDArray NDArray::Ones(Shape shape, DataType dtype, Order order) {
  return Full(std::move(shape), 1, dtype, order);
}

NDArray NDArray::Full(Shape shape, double value, DataType dtype, Order order) {
  NDArray array = Empty(std::move(shape), dtype, order);
  array.Fill(value);
  return array;
}

NDArray NDArray::Arange(int64_t count, DataType dtype) {
  if (count > 0)
    RequireFits(static_cast<double>(count - 1), dtype, "the last element of the range");
  const NDArray array = Empty({count}, DataType::kInt64);
  std::iota(array.data<int64_t>(), array.data<int64_t>() + count, int64_t{0});
  return array.Cast(dtype);
}

NDArray NDArray::Linspace(double first, double last, int64_t count, DataType dtype) {
  for (const double end : {first, last}) RequireFits(end, dtype, "an end of the range");
  const NDArray array = Empty({count}, DataType::kFloat64);
  const double step = (last - first) / static_cast<double>(std::max<int64_t>(count - 1, 1));
  auto* values = array.data<double>();
  for (int64_t i = 0; i < count; ++i) values[i] = first + step * static_cast<double>(i);
  if (count > 1) values[count - 1] = last;
  return array.Cast(dtype);
}

NDArray NDArray::FromStrings(Shape shape, const std::vector<std::string>& values) {
  CheckCount(shape, std::ssize(values));
  NDArray array = Empty(std::move(shape), DataType::kString);
  StoreStrings(values, static_cast<StringId*>(array.raw_data()));
  return array;
}

std::vector<std::string> NDArray::ToStrings() const {
  if (dtype_ != DataType::kString) {
    Fail(ErrorCode::kTypeMismatch, "the array holds ", dtype_, ", not strings.");
  }
  const NDArray dense = To(Device::kCpu).Contiguous();
  const std::span ids(static_cast<const StringId*>(dense.raw_data()), size());
  std::vector<std::string> strings(ids.size());
  std::ranges::transform(ids, strings.begin(), StringWithId);
  return strings;
}

void NDArray::CheckCount(const Shape& shape, int64_t count) {
  if (count != ElementCount(shape)) {
    Fail(ErrorCode::kShapeMismatch, "the shape ", Bracketed(shape), " holds ", ElementCount(shape),
         " elements, but ", count, " were given.");
  }
}

void NDArray::CheckAccess(DataType expected) const {
  if (device_ != Device::kCpu) {
    Fail(ErrorCode::kInvalidArgument, "the array is on the GPU. Copy it with To(Device::kCpu).");
  }
  if (dtype_ != expected) {
    Fail(ErrorCode::kTypeMismatch, "the array holds ", dtype_, ", not ", expected,
         ". Convert it with Cast.");
  }
}

void NDArray::HoldForGood() const { residency_->HoldForGood(); }

void NDArray::ReadItem(void* item, DataType dtype) const {
  if (size() != 1) {
    Fail(ErrorCode::kShapeMismatch, "Item needs an array of one element, but the shape is ",
         Bracketed(shape_), ". Use Get with an index.");
  }
  if (device_ != Device::kCpu) return To(Device::kCpu).ReadItem(item, dtype);
  Convert(raw_data(), dtype_, item, dtype, 1);
}

void NDArray::WriteItem(const NDArray& scalar) const {
  RequireFits(scalar.Item<double>(), dtype_, "the value");
  Assign(scalar.Cast(dtype_));
}

Layout NDArray::layout() const { return {shape_, strides_}; }

bool NDArray::IsContiguous(Order order) const {
  int64_t expected = 1;
  for (int i = 0; i < rank(); ++i) {
    const int axis = order == Order::kC ? rank() - 1 - i : i;
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected *= shape_[axis];
  }
  return true;
}

NDArray NDArray::To(Device device) const {
  if ((device == Device::kCuda) == (device_ == Device::kCuda)) return *this;
  NDArray copy = EmptyOn(device, shape_, dtype_);
  copy.Assign(*this);
  return copy;
}

NDArray NDArray::Dup(Order order) const {
  NDArray copy = EmptyOn(device_, shape_, dtype_, order);
  copy.Assign(*this);
  return copy;
}

NDArray NDArray::Contiguous(Order order) const { return IsContiguous(order) ? *this : Dup(order); }

NDArray NDArray::Cast(DataType dtype) const {
  if (dtype == dtype_) return *this;
  if (residency_) return Residency::Borrowed(*this).Cast(dtype);
  const Order order = IsContiguous(Order::kF) && !IsContiguous() ? Order::kF : Order::kC;
  NDArray result = EmptyOn(device_, shape_, dtype, order);
  if (device_ == Device::kCpu) {
    Convert(Contiguous(order).data_, dtype_, result.data_, dtype, size());
  } else {
    CheckConvertible(dtype_, dtype);
    Accelerator::Get().Copy(*this, result);
  }
  return result;
}

void NDArray::Assign(const NDArray& source) const {
  if (source.dtype_ != dtype_) {
    Fail(ErrorCode::kTypeMismatch, "cannot assign ", source.dtype_, " elements to a ", dtype_,
         " array. Convert them with Cast.");
  }
  if (residency_) return Residency::Held(*this).Assign(source);
  if (source.residency_) return Assign(Residency::Borrowed(source));
  NDArray from = source.BroadcastTo(shape_);
  if (size() == 0) return;
  if (layout().IsBroadcast()) {
    Fail(ErrorCode::kInvalidArgument,
         "cannot assign to a broadcast view, whose elements share memory. Dup it first.");
  }
  if (source.device_ == device_ && MayOverlap(from, *this)) from = source.Dup().BroadcastTo(shape_);
  if (source.device_ != device_) {
    Transfer(source);
  } else if (device_ == Device::kCuda) {
    Accelerator::Get().Copy(from, *this);
  } else {
    StridedCopy(from.layout(), layout(), SizeOf(dtype_))(from.data_, data_);
  }
  KeepStrings(*this);
}

void NDArray::Transfer(const NDArray& source) const {
  if (!IsContiguous() || source.size() != size()) return Assign(source.To(device_));
  const NDArray dense = source.Contiguous();
  device_ == Device::kCuda ? Accelerator::Get().Upload(data_, dense.data_, bytes())
                           : Accelerator::Get().Download(data_, dense.data_, bytes());
}

void NDArray::Put(const std::vector<Index>& indices, const NDArray& source) const {
  View(indices).Assign(source);
}

void NDArray::Fill(double value) const {
  RequireFits(value, dtype_, "the value");
  Assign(dtype_ == DataType::kString && value == 0 ? Empty({}, dtype_)
                                                   : Scalar(value).Cast(dtype_));
}

NDArray Pile(const std::vector<NDArray>& arrays) {
  if (arrays.empty()) Fail(ErrorCode::kInvalidArgument, "Pile needs at least one array.");
  Shape shape = arrays[0].shape();
  shape.insert(shape.begin(), std::ssize(arrays));
  NDArray pile = NDArray::Empty(shape, arrays[0].dtype());
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (arrays[i].shape() != arrays[0].shape()) {
      Fail(ErrorCode::kShapeMismatch, "cannot pile the shapes ", Bracketed(arrays[0].shape()),
           " and ", Bracketed(arrays[i].shape()), ".");
    }
    pile.At(i).Assign(arrays[i]);
  }
  return pile;
}

}  // namespace cotangent
