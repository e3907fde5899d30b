#ifndef COTANGENT_CORE_NDARRAY_H_
#define COTANGENT_CORE_NDARRAY_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/core/device.h"
#include "cotangent/core/shape.h"

namespace cotangent {

struct Layout;
class Residency;

// Python's start:stop:step. Negative bounds count from the end, and bounds are clamped to the axis.
struct Interval {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

// Inserts an axis of size 1.
struct NewAxis {};

// What to take of one axis: a point, which drops the axis, or an interval. Or a new axis.
using Index = std::variant<int64_t, Interval, NewAxis>;

// Python's `:` and `None`.
inline constexpr Interval kAll;
inline constexpr NewAxis kNewAxis;

// A typed, strided view of shared memory. Copying an `NDArray` copies the view and not the
// elements; `Dup` copies the elements. As with `std::span`, `const` applies to the view alone.
//
// New arrays are on the host by default, and `To` copies one to the GPU. Its views, copies and
// casts stay there, and whatever reads or writes elements transfers them.
class NDArray {
 public:
  // A float32 array of shape [0].
  NDArray();

  // The elements are left uninitialised.
  static NDArray Empty(Shape shape, DataType dtype = DefaultFloatType(), Order order = Order::kC);
  static NDArray EmptyOn(Device device, Shape shape, DataType dtype = DefaultFloatType(),
                         Order order = Order::kC);
  // Filled with 0, with 1, or with `value`.
  static NDArray Zeros(Shape shape, DataType dtype = DefaultFloatType(), Order order = Order::kC);
  static NDArray Ones(Shape shape, DataType dtype = DefaultFloatType(), Order order = Order::kC);
  static NDArray Full(Shape shape, double value, DataType dtype = DefaultFloatType(),
                      Order order = Order::kC);
  // 0, 1, ..., count - 1.
  static NDArray Arange(int64_t count, DataType dtype = DataType::kInt64);

  // `count` evenly spaced values, from `first` to `last` inclusive.
  static NDArray Linspace(double first, double last, int64_t count,
                          DataType dtype = DefaultFloatType());

  // `values` are listed in C order.
  template <Element T>
  static NDArray From(Shape shape, const std::vector<T>& values) {
    CheckCount(shape, std::ssize(values));
    NDArray array = Empty(std::move(shape), DataTypeOf<T>());
    std::copy(values.begin(), values.end(), array.data<T>());
    return array;
  }

  // An array of rank 0.
  template <Element T>
  static NDArray Scalar(T value) {
    return From<T>({}, std::vector<T>(1, value));
  }

  // Each distinct string is stored once, and is freed with the last array that holds it.
  static NDArray FromStrings(Shape shape, const std::vector<std::string>& values);

  // A view of dense memory that the library did not allocate. `owner` is kept for as long as any
  // view lives; without one, the caller keeps the memory alive.
  static NDArray Wrap(void* data, Shape shape, DataType dtype, Order order = Order::kC,
                      std::shared_ptr<void> owner = nullptr);
  // The same for any layout, and for either device. `data` is element (0, 0, ...).
  static NDArray WrapStrided(void* data, Shape shape, Strides strides, DataType dtype,
                             std::shared_ptr<void> owner = nullptr, Device device = Device::kCpu);

  // The distributions of the next two functions.
  struct Normal {
    double mean;
    double stddev;
  };
  struct Uniform {
    double low;
    double high;  // Excluded.
  };
  // An element's value depends only on the seed and on its position in C order.
  static NDArray RandomNormal(Shape shape, uint64_t seed, Normal distribution = {0, 1},
                              DataType dtype = DefaultFloatType());
  // With an integer type, the whole numbers in [low, high).
  static NDArray RandomUniform(Shape shape, uint64_t seed, Uniform range = {0, 1},
                               DataType dtype = DefaultFloatType());

  DataType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  // The size of one axis.
  int64_t dim(int64_t axis) const { return shape_[NormalizeAxis(axis, rank())]; }
  // The number of elements, and the bytes that they take when dense.
  int64_t size() const { return ElementCount(shape_); }
  int64_t bytes() const { return size() * SizeOf(dtype_); }
  // Whether the elements fill one block of memory, in that order.
  bool IsContiguous(Order order = Order::kC) const;

  // `kCpu` or `kCuda`.
  Device device() const { return device_; }
  // This array if it is on that device, and otherwise a copy there, dense in C order.
  NDArray To(Device device) const;

  // The address of element (0, 0, ...). `T` must be the array's type, and the array on the host.
  template <Element T>
  T* data() const {
    CheckAccess(DataTypeOf<T>());
    return static_cast<T*>(raw_data());
  }
  // On the GPU, an address in its primary context.
  void* raw_data() const {
    if (residency_) HoldForGood();
    return data_;
  }

  // One element, converted to or from `T` as by `Cast`. Negative indices count from the end.
  template <Element T = double>
  T Get(const std::vector<int64_t>& index) const {
    return AtIndex(index).Item<T>();
  }
  template <Element T>
  void Set(const std::vector<int64_t>& index, T value) const {
    AtIndex(index).WriteItem(Scalar(value));
  }
  // The element of an array that has exactly one.
  template <Element T = double>
  T Item() const {
    T value{};
    ReadItem(&value, DataTypeOf<T>());
    return value;
  }
  // All elements in C order, converted to `T`.
  template <Element T>
  std::vector<T> ToVector() const {
    const NDArray dense = To(Device::kCpu).Cast(DataTypeOf<T>()).Contiguous();
    return std::vector<T>(dense.data<T>(), dense.data<T>() + size());
  }

  // The same for an array of strings.
  std::vector<std::string> ToStrings() const;

  // Views: they share this array's memory, and writes go through.

  // Part of one axis.
  NDArray Slice(int64_t axis, Interval interval) const;
  // The sub-array at one position of `axis`, without that axis.
  NDArray At(int64_t index, int64_t axis = 0) const;
  // NumPy's x[1, 2:, None] is x.View({1, Interval{2}, kNewAxis}). Further axes are taken whole.
  NDArray View(const std::vector<Index>& indices) const;

  // One of the sub-arrays that span `axes`, numbered in C order over the other axes: of a matrix,
  // `TensorAlong(i, {1})` is row i. The axes keep their order, however they are listed.
  NDArray TensorAlong(int64_t index, const std::vector<int64_t>& axes) const;
  // How many of those there are.
  int64_t TensorCount(const std::vector<int64_t>& axes) const;

  // Axis i of the result is axis `axes[i]` of this array.
  NDArray Permute(const std::vector<int64_t>& axes) const;
  // Reverses the axes.
  NDArray Transpose() const;
  // Inserts an axis of size 1, or removes one.
  NDArray ExpandDims(int64_t axis) const;
  NDArray Squeeze(int64_t axis) const;
  // Cannot be assigned to where it repeats elements.
  NDArray BroadcastTo(const Shape& shape) const;

  // Likewise, with axis i of this array as axis `axes[i]` of the result. So
  // `matrix += v.BroadcastAlong(matrix.shape(), {0})` adds a column vector to each column.
  NDArray BroadcastAlong(const Shape& shape, const std::vector<int64_t>& axes) const;
  // A view where the strides allow it, and a copy otherwise. One size may be -1.
  NDArray Reshape(Shape shape) const;

  // A dense copy.
  NDArray Dup(Order order = Order::kC) const;
  // This array if it is dense in that order, and a copy otherwise.
  NDArray Contiguous(Order order = Order::kC) const;
  // This array if it has that type, and a converted copy otherwise. Floats round to nearest.
  // Float to integer drops the fraction, saturates, and turns NaN into 0. Integers wrap.
  // Anything but zero is true.
  NDArray Cast(DataType dtype) const;

  // Overwrites the elements with those of `source`, which has the same type and broadcasts to
  // this shape. The two may overlap, or be on different devices.
  void Assign(const NDArray& source) const;

  // `Assign` to a `View`.
  void Put(const std::vector<Index>& indices, const NDArray& source) const;

  // Strings can be filled only with 0, which stands for the empty one. An integer type must hold a
  // finite value, here as in `Set`, `Full`, `Arange`, `Linspace` and `RandomUniform`.
  void Fill(double value) const;

  // For the library's own use: whether nothing else shares this array's memory. Of wrapped memory
  // that cannot be known.
  bool IsSoleOwner() const { return !is_wrapped_ && owner_.use_count() == 1; }

 private:
  friend Residency;

  NDArray(std::shared_ptr<void> owner, void* base, DataType dtype, Layout layout);

  static void CheckCount(const Shape& shape, int64_t count);
  void CheckAccess(DataType expected) const;
  void HoldForGood() const;
  // `Assign` from the other device.
  void Transfer(const NDArray& source) const;
  void ReadItem(void* item, DataType dtype) const;
  void WriteItem(const NDArray& scalar) const;
  NDArray AtIndex(const std::vector<int64_t>& index) const;
  Layout layout() const;
  NDArray WithLayout(Layout layout) const;

  std::shared_ptr<void> owner_;
  std::byte* data_;
  Residency* residency_ = nullptr;  // Of a graph's own large arrays. `owner_` keeps it alive.
  DataType dtype_;
  Device device_ = Device::kCpu;
  bool is_wrapped_ = false;
  Shape shape_;
  Strides strides_;
};

// Copies arrays of one type and shape into one, along a new first axis. It is on the host.
NDArray Pile(const std::vector<NDArray>& arrays);

// Every `TensorAlong` those axes, as views. `Tear(Pile(matrices), {1, 2})` gives the matrices back.
std::vector<NDArray> Tear(const NDArray& array, const std::vector<int64_t>& axes);

// Prints nested rows as NumPy does, leaving out the middle of arrays of over 1000 elements.
std::ostream& operator<<(std::ostream& out, const NDArray& array);

}  // namespace cotangent

#endif  // COTANGENT_CORE_NDARRAY_H_
