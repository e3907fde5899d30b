#include "cotangent/serialization/arrays/nd4j/shape_info.h"

#include <algorithm>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/strided_copy.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/serialization/files/byte_order.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::nd4j {
namespace {

constexpr int64_t kSparse = 1 << 1;
constexpr int64_t kCompressed = 1 << 2;
constexpr int64_t kEmpty = 1 << 3;

int64_t TypeFlags(DataType dtype) {
  constexpr int64_t kInt8 = 1 << 15;  // The next three bits are the wider integers.
  constexpr int64_t kUnsigned = 1 << 23;
  switch (dtype) {
    case DataType::kBFloat16:
      return 1 << 11;
    case DataType::kFloat16:
      return 1 << 12;
    case DataType::kFloat32:
      return 1 << 13;
    case DataType::kFloat64:
      return 1 << 14;
    case DataType::kBool:
      return 1 << 19;
    default:
      return kInt8 * SizeOf(dtype) | (IsUnsigned(dtype) ? kUnsigned : 0);
  }
}

struct ShapeInfo {
  Layout layout;
  int64_t flags;
};

ShapeInfo Parse(std::span<const int64_t> words) {
  const int64_t rank = words.empty() ? 0 : words[0];
  if (rank < 0 || rank > std::ssize(words) || std::ssize(words) != 2 * rank + 4) {
    Fail(ErrorCode::kCorruptData, "an array's shape information is damaged: it has ", words.size(),
         " numbers, for the rank ", rank, ".");
  }
  CheckAxisCount(rank);
  const auto sizes = words.subspan(1, rank);
  const auto strides = words.subspan(1 + rank, rank);
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    Fail(ErrorCode::kCorruptData, "an array has the shape ", Bracketed(sizes), ".");
  }
  return {{{sizes.begin(), sizes.end()}, {strides.begin(), strides.end()}}, words[1 + 2 * rank]};
}

// Counting the elements as well keeps a stride of zero from standing for any amount of memory.
bool LiesWithin(const Layout& layout, int64_t count) {
  if (layout.size() > count) return false;
  int64_t room = count - 1;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t steps = layout.shape[axis] - 1;
    if (steps == 0) continue;
    if (layout.strides[axis] < 0 || layout.strides[axis] > room / steps) return false;
    room -= steps * layout.strides[axis];
  }
  return true;
}

NDArray ReadStrings(ByteSource& source, std::endian byte_order) {
  const auto read_words = [&](int64_t count) {
    const NDArray words = source.ReadArray({count}, DataType::kUInt64);
    ConvertByteOrder(words, byte_order);
    return words.ToVector<uint64_t>();
  };
  const uint64_t count = read_words(1)[0];
  const std::vector<uint64_t> offsets =
      count < source.remaining() ? read_words(count + 1) : std::vector<uint64_t>();
  if (offsets.empty() || offsets[0] != 0 || !std::ranges::is_sorted(offsets)) {
    Fail(ErrorCode::kCorruptData, "an array of strings is damaged, or has an unknown layout.");
  }
  std::vector<std::string> strings(count);
  for (size_t i = 0; i < count; ++i) {
    strings[i] = source.ReadString(offsets[i + 1] - offsets[i], "a string");
  }
  return NDArray::FromStrings({std::ssize(strings)}, strings);
}

}  // namespace

void CheckAxisCount(int64_t rank) {
  if (rank > kMostAxes) {
    Fail(ErrorCode::kLimitExceeded, "ND4J's arrays may have ", kMostAxes, " axes, and not ", rank,
         ".");
  }
}

NDArray ToArray(std::span<const int64_t> shape_info, const NDArray& buffer) {
  auto [layout, flags] = Parse(shape_info);
  const DataType dtype = buffer.dtype();
  if (flags & (kSparse | kCompressed)) {
    Fail(ErrorCode::kUnsupported, "an array is ", flags & kSparse ? "sparse" : "compressed",
         ". Have ND4J save it as a plain one.");
  }
  if (layout.size() == 0) return NDArray::Zeros(layout.shape, dtype);
  if (flags & kEmpty) return NDArray::Zeros({0}, dtype);
  if (!LiesWithin(layout, buffer.size())) {
    Fail(ErrorCode::kCorruptData, "an array of the shape ", Bracketed(layout.shape),
         " with the strides ", Bracketed(layout.strides), " does not lie within its ",
         buffer.size(), " elements.");
  }
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) layout.strides[axis] = 1;  // ND4J leaves anything there.
  }

  const NDArray first = buffer.Slice(0, {.stop = layout.size()});
  if (layout.IsDense(Order::kC)) return first.Reshape(layout.shape);
  if (layout.IsDense(Order::kF)) {
    return first.Reshape({layout.shape.rbegin(), layout.shape.rend()}).Transpose();
  }
  NDArray array = NDArray::Zeros(layout.shape, dtype);
  StridedCopy(layout, Layout::Dense(layout.shape), SizeOf(dtype))(buffer.Contiguous().raw_data(),
                                                                  array.raw_data());
  KeepStrings(array);
  return array;
}

NDArray ToArray(std::span<const int64_t> shape_info, std::string_view bytes, DataType dtype,
                std::endian byte_order) {
  if (bytes.empty()) return ToArray(shape_info, NDArray::Zeros({0}, dtype));
  MemorySource source(bytes);
  if (dtype == DataType::kString) return ToArray(shape_info, ReadStrings(source, byte_order));
  if (bytes.size() % SizeOf(dtype) != 0) {
    Fail(ErrorCode::kCorruptData, "an array of ", dtype, " cannot have ", bytes.size(), " bytes.");
  }
  const NDArray buffer = source.ReadArray({std::ssize(bytes) / SizeOf(dtype)}, dtype);
  ConvertByteOrder(buffer, byte_order);
  return ToArray(shape_info, buffer);
}

std::vector<int64_t> ShapeInfoOf(const NDArray& dense) {
  CheckAxisCount(dense.rank());
  const Order order = dense.IsContiguous() ? Order::kC : Order::kF;
  const Layout layout = Layout::Dense(dense.shape(), order);
  std::vector<int64_t> words = {dense.rank()};
  for (const int64_t size : layout.shape) words.push_back(size);
  for (const int64_t stride : layout.strides) words.push_back(stride);
  words.push_back(TypeFlags(dense.dtype()) | (dense.size() == 0 ? kEmpty : 0));
  words.push_back(1);
  words.push_back(order == Order::kC ? 'c' : 'f');
  return words;
}

std::optional<DataType> TypeIfEmpty(std::span<const int64_t> shape_info) {
  constexpr int64_t kTypeBits = (1 << 24) - (1 << 11);
  const int64_t flags = Parse(shape_info).flags;
  const auto found = std::ranges::find(kArithmeticDataTypes, flags & kTypeBits, TypeFlags);
  if (!(flags & kEmpty) || found == kArithmeticDataTypes.end()) return std::nullopt;
  return *found;
}

}  // namespace cotangent::nd4j
