#include "cotangent/training/data/data_source.h"

#include <cstring>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/serialization/arrays/numpy/npy.h"
#include "cotangent/serialization/files/file_mapping.h"

namespace cotangent {
namespace {

NDArray RowsOf(const NDArray& array, std::span<const int64_t> rows) {
  Shape shape = array.shape();
  shape[0] = std::ssize(rows);
  NDArray batch = NDArray::Empty(std::move(shape), array.dtype());
  if (batch.size() == 0) return batch;
  if (!array.At(0).IsContiguous()) {
    for (int64_t i = 0; i < batch.dim(0); ++i) batch.At(i).Assign(array.At(rows[i]));
    return batch;
  }
  const int64_t width = batch.bytes() / batch.dim(0);
  const int64_t stride = array.strides()[0] * SizeOf(array.dtype());
  const auto* from = static_cast<const std::byte*>(array.raw_data());
  auto* to = static_cast<std::byte*>(batch.raw_data());
  for (size_t i = 0; i < rows.size(); ++i)
    std::memcpy(to + i * width, from + rows[i] * stride, width);
  KeepStrings(batch);
  return batch;
}

}  // namespace

ArrayData::ArrayData(const NamedArrays& arrays, NamedArrays whole) : whole_(std::move(whole)) {
  const std::string* first = nullptr;
  for (const auto& [name, array] : arrays) {
    if (!(array.rank() == 0 ? whole_ : arrays_).emplace(name, array.To(Device::kCpu)).second ||
        (array.rank() > 0 && whole_.contains(name))) {
      Fail(ErrorCode::kAlreadyExists, "the data has two arrays named ", Quoted(name), ".");
    }
    if (array.rank() == 0) continue;
    if (first && array.dim(0) != size_) {
      Fail(ErrorCode::kShapeMismatch, "the arrays need equally many rows, but ", Quoted(*first),
           " has ", size_, " and ", Quoted(name), " has ", array.dim(0), ".");
    }
    first = &name;
    size_ = array.dim(0);
  }
  if (!first) Fail(ErrorCode::kInvalidArgument, "the data needs an array with an axis of rows.");
}

ArrayData ArrayData::Map(const std::map<std::string, std::filesystem::path>& files) {
  NamedArrays arrays;
  for (const auto& [name, file] : files) arrays.emplace(name, MapNpy(file));
  return ArrayData(arrays);
}

Feeds ArrayData::Read(std::span<const int64_t> rows, int64_t /*epoch*/) const {
  for (const int64_t row : rows) {
    if (row < 0 || row >= size_)
      Fail(ErrorCode::kOutOfRange, "there is no row ", row, " among ", size_, ".");
  }
  Feeds batch = whole_;
  for (const auto& [name, array] : arrays_)
    ReadPossiblyMapped(array, [&] { batch.emplace(name, RowsOf(array, rows)); });
  return batch;
}

ArrayData ArrayData::Slice(Interval rows) const {
  NamedArrays views = arrays_;
  for (auto& [name, array] : views) array = array.Slice(0, rows);
  return ArrayData(views, whole_);
}

}  // namespace cotangent
