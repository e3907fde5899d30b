#include "cotangent/training/data/sequences.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/files/file_mapping.h"

namespace cotangent {
namespace {

Shape WithFirstSizes(Shape first, const Shape& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

NDArray JoinRows(const std::vector<NDArray>& rows) {
  if (rows.empty()) Fail(ErrorCode::kInvalidArgument, "the sequences need at least one row.");
  const NDArray& first = rows.front();
  int64_t total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const NDArray& row = rows[i];
    if (row.rank() == 0)
      Fail(ErrorCode::kShapeMismatch, "a sequence needs an axis of steps, but row ", i,
           " has none.");
    if (row.dtype() != first.dtype() || !std::ranges::equal(std::span(row.shape()).subspan(1),
                                                            std::span(first.shape()).subspan(1))) {
      Fail(row.dtype() != first.dtype() ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch,
           "sequences may differ only in their first size, but row 0 is ", TypeOf(first),
           " and row ", i, " is ", TypeOf(row), ".");
    }
    total += row.dim(0);
  }
  Shape shape = first.shape();
  shape[0] = total;
  NDArray steps = NDArray::Empty(std::move(shape), first.dtype());
  auto* to = static_cast<std::byte*>(steps.raw_data());
  for (const NDArray& row : rows) {
    if (row.size() == 0) continue;
    ReadPossiblyMapped(
        row, [&] { std::memcpy(to, row.To(Device::kCpu).Contiguous().raw_data(), row.bytes()); });
    to += row.bytes();
  }
  KeepStrings(steps);
  return steps;
}

NDArray LengthsOf(const std::vector<NDArray>& rows) {
  NDArray lengths = NDArray::Empty({std::ssize(rows)}, DataType::kInt64);
  std::ranges::transform(rows, lengths.data<int64_t>(),
                         [](const NDArray& row) { return row.rank() > 0 ? row.dim(0) : 0; });
  return lengths;
}

// A bound of an `Interval`, as a position from 0 to `length`.
int64_t Clamped(int64_t bound, int64_t length) {
  return std::clamp<int64_t>(bound < 0 ? bound + length : bound, 0, length);
}

}  // namespace

Sequences::Sequences(const std::vector<NDArray>& rows)
    : Sequences(JoinRows(rows), LengthsOf(rows)) {}

Sequences::Sequences(const NDArray& steps, const NDArray& lengths) {
  if (steps.rank() == 0) Fail(ErrorCode::kShapeMismatch, "the steps need a first axis.");
  if (!IsInteger(lengths.dtype()) || lengths.rank() != 1) {
    Fail(IsInteger(lengths.dtype()) ? ErrorCode::kShapeMismatch : ErrorCode::kTypeMismatch,
         "the lengths must be a vector of integers, not ", TypeOf(lengths), ".");
  }
  ReadPossiblyMapped(steps, [&] { steps_ = steps.To(Device::kCpu).Contiguous(); });
  ReadPossiblyMapped(lengths,
                     [&] { lengths_ = lengths.To(Device::kCpu).Cast(DataType::kInt64).Dup(); });
  step_bytes_ = ElementCount(step_shape()) * SizeOf(dtype());
  starts_ = NDArray::Empty({size()}, DataType::kInt64);
  const int64_t available = steps.dim(0);
  int64_t total = 0;
  for (int64_t row = 0; row < size(); ++row) {
    const int64_t count = length(row);
    if (count < 0) Fail(ErrorCode::kOutOfRange, "row ", row, " has the length ", count, ".");
    if (count > available - total) {
      Fail(ErrorCode::kShapeMismatch, "there are ", available,
           " steps, but the lengths add up to more, from row ", row, " on.");
    }
    starts_.data<int64_t>()[row] = total;
    total += count;
  }
  if (total != available) {
    Fail(ErrorCode::kShapeMismatch, "there are ", available, " steps, but the lengths add up to ",
         total, ".");
  }
}

int64_t Sequences::length(int64_t row) const {
  if (row < 0 || row >= size())
    Fail(ErrorCode::kOutOfRange, "there is no row ", row, " among ", size(), ".");
  return lengths_.data<int64_t>()[row];
}

NDArray Sequences::operator[](int64_t row) const {
  const int64_t count = length(row);
  const int64_t start = starts_.data<int64_t>()[row];
  return steps_.Slice(0, {start, start + count});
}

Sequences Sequences::Slice(Interval rows) const {
  Sequences part = *this;
  part.starts_ = starts_.Slice(0, rows).Contiguous();
  part.lengths_ = lengths_.Slice(0, rows).Contiguous();
  return part;
}

Sequences Sequences::SliceSteps(Interval steps) const {
  if (steps.step != 1)
    Fail(ErrorCode::kInvalidArgument, "a part of each row has the step 1, not ", steps.step, ".");
  Sequences part = *this;
  part.starts_ = starts_.Dup();
  part.lengths_ = lengths_.Dup();
  auto* starts = part.starts_.data<int64_t>();
  auto* lengths = part.lengths_.data<int64_t>();
  for (int64_t row = 0, rows = size(); row < rows; ++row) {
    const int64_t start = Clamped(steps.start.value_or(0), lengths[row]);
    const int64_t stop = Clamped(steps.stop.value_or(lengths[row]), lengths[row]);
    starts[row] += start;
    lengths[row] = std::max<int64_t>(stop - start, 0);
  }
  return part;
}

void Sequences::CopyRow(int64_t row, const NDArray& to, int64_t step) const {
  const int64_t bytes = length(row) * step_bytes_;
  if (bytes == 0) return;
  const int64_t start = starts_.data<int64_t>()[row];
  std::memcpy(static_cast<std::byte*>(to.raw_data()) + step * step_bytes_,
              static_cast<const std::byte*>(steps_.raw_data()) + start * step_bytes_, bytes);
}

NDArray Sequences::Joined() const {
  const auto* lengths = lengths_.data<int64_t>();
  const int64_t total = std::reduce(lengths, lengths + size());
  NDArray joined = NDArray::Empty(WithFirstSizes({total}, step_shape()), dtype());
  ReadPossiblyMapped(steps_, [&] {
    int64_t step = 0;
    for (int64_t row = 0; row < size(); step += lengths[row++]) CopyRow(row, joined, step);
  });
  KeepStrings(joined);
  return joined;
}

NDArray Sequences::Padded(std::span<const int64_t> rows, int64_t width, double fill,
                          bool left) const {
  for (const int64_t row : rows) {
    if (length(row) <= width) continue;
    Fail(ErrorCode::kShapeMismatch, "row ", row, " has ", length(row),
         " steps, which do not fit in ", width, ".");
  }
  NDArray batch =
      NDArray::Full(WithFirstSizes({std::ssize(rows), width}, step_shape()), fill, dtype());
  ReadPossiblyMapped(steps_, [&] {
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      CopyRow(rows[i], batch, i * width + (left ? width - length(rows[i]) : 0));
  });
  KeepStrings(batch);
  return batch;
}

}  // namespace cotangent
