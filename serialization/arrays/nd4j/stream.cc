// An array is two buffers: its shapeInfo, then its elements. A buffer is the name of an allocation
// mode, a count, the name of a type, and that many elements. A name follows its 16-bit length, and
// all numbers are big-endian.

#include "cotangent/serialization/arrays/nd4j/stream.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/nd4j/shape_info.h"
#include "cotangent/serialization/files/byte_order.h"

namespace cotangent::nd4j {
namespace {

struct NamedType {
  std::string_view name;
  DataType dtype;
};

// Each with the type of its count. The last is today's.
constexpr std::array<NamedType, 5> kModes = {{
    {"DIRECT", DataType::kInt32},
    {"HEAP", DataType::kInt32},
    {"JAVACPP", DataType::kInt32},
    {"LONG_SHAPE", DataType::kInt64},
    {"MIXED_DATA_TYPES", DataType::kInt64},
}};

constexpr std::array<NamedType, kArithmeticDataTypes.size()> kTypes = {{
    {"BOOL", DataType::kBool},
    {"BYTE", DataType::kInt8},
    {"SHORT", DataType::kInt16},
    {"INT", DataType::kInt32},
    {"LONG", DataType::kInt64},
    {"UBYTE", DataType::kUInt8},
    {"UINT16", DataType::kUInt16},
    {"UINT32", DataType::kUInt32},
    {"UINT64", DataType::kUInt64},
    {"HALF", DataType::kFloat16},
    {"BFLOAT16", DataType::kBFloat16},
    {"FLOAT", DataType::kFloat32},
    {"DOUBLE", DataType::kFloat64},
}};

NDArray ReadNumbers(ByteSource& source, const Shape& shape, DataType dtype) {
  NDArray numbers = source.ReadArray(shape, dtype);
  ConvertByteOrder(numbers, std::endian::big);
  return numbers;
}

int64_t ReadCount(ByteSource& source, DataType dtype) {
  if (std::cmp_less(source.remaining(), SizeOf(dtype))) {
    Fail(ErrorCode::kCorruptData, "it is cut off in the header of a buffer.");
  }
  const auto count = ReadNumbers(source, {}, dtype).Item<int64_t>();
  if (count < 0) Fail(ErrorCode::kCorruptData, "it is damaged: a buffer has ", count, " elements.");
  return count;
}

DataType ReadNameOf(std::span<const NamedType> known, std::string_view what, ByteSource& source) {
  constexpr size_t kLongestShown = 20;
  const std::string name = source.ReadString(ReadCount(source, DataType::kUInt16), what);
  const auto found = std::ranges::find(known, name, &NamedType::name);
  if (found != known.end()) return found->dtype;
  if (name == "COMPRESSED") {
    Fail(ErrorCode::kUnsupported, "the array is compressed. Have ND4J decompress it, and save it.");
  }
  Fail(name == "UTF8" ? ErrorCode::kUnsupported : ErrorCode::kCorruptData, what, " is ",
       Quoted(absl::CHexEscape(name.substr(0, kLongestShown))), ", which cannot be read.");
}

NDArray ReadBuffer(ByteSource& source) {
  const int64_t count = ReadCount(source, ReadNameOf(kModes, "a buffer's mode", source));
  return ReadNumbers(source, {count}, ReadNameOf(kTypes, "a buffer's type", source));
}

NDArray ReadOne(ByteSource& source) {
  const NDArray words = ReadBuffer(source);
  if (words.dtype() != DataType::kInt32 && words.dtype() != DataType::kInt64) {
    Fail(ErrorCode::kCorruptData, "it is damaged: an array's shape is given in ", words.dtype(),
         ".");
  }
  const std::vector<int64_t> shape_info = words.ToVector<int64_t>();
  if (const std::optional<DataType> dtype = TypeIfEmpty(shape_info);
      dtype && source.remaining() == 0) {
    return ToArray(shape_info, NDArray::Zeros({0}, *dtype));
  }
  return ToArray(shape_info, ReadBuffer(source));
}

void RequireEnd(const ByteSource& source) {
  if (source.remaining() > 0) {
    Fail(ErrorCode::kCorruptData, "it has ", source.remaining(), " bytes after the array.");
  }
}

void WriteNumbers(const NDArray& numbers, ByteSink sink) {
  constexpr int64_t kBlock = 1 << 16;  // Bounds the memory that swapping takes.
  const NDArray flat = numbers.Reshape({numbers.size()});
  for (int64_t first = 0; first < flat.size(); first += kBlock) {
    const NDArray block = flat.Slice(0, {first, first + kBlock}).Dup();
    ConvertByteOrder(block, std::endian::big);
    sink(BytesOf(block));
  }
}

// The elements go in C order.
void WriteBuffer(const NDArray& elements, ByteSink sink) {
  const auto write_name = [&](std::string_view name) {
    WriteNumbers(NDArray::Scalar<uint16_t>(name.size()), sink);
    sink(name);
  };
  write_name(kModes.back().name);
  WriteNumbers(NDArray::Scalar(elements.size()), sink);
  write_name(std::ranges::find(kTypes, elements.dtype(), &NamedType::dtype)->name);
  WriteNumbers(elements, sink);
}

}  // namespace

NDArray ReadStream(ByteSource& source) {
  NDArray array = ReadOne(source);
  RequireEnd(source);
  return array;
}

void WriteStream(const NDArray& array, ByteSink sink) {
  if (array.dtype() == DataType::kString) {
    Fail(ErrorCode::kUnsupported, "ND4J's streams cannot hold strings. Use .npy.");
  }
  const bool fortran = array.IsContiguous(Order::kF) && !array.IsContiguous();
  const NDArray dense = array.To(Device::kCpu).Contiguous(fortran ? Order::kF : Order::kC);
  const std::vector<int64_t> shape_info = ShapeInfoOf(dense);
  WriteBuffer(NDArray::From({std::ssize(shape_info)}, shape_info), sink);
  // ND4J writes no second buffer for an empty array, but its reader expects one.
  WriteBuffer(fortran ? dense.Transpose() : dense, sink);
}

NamedArrays ReadDataSet(ByteSource& source) {
  enum Flag : uint8_t {
    kFeatures = 1,
    kLabels = 2,
    kLabelsAreFeatures = 4,
    kFeaturesMask = 8,
    kLabelsMask = 16,
    kJavaObjects = 32 | 64,  // Metadata and the names of the labels, which follow the arrays.
  };
  const auto flags = source.ReadInteger<uint8_t>("the header");
  NamedArrays arrays;
  const auto read = [&](Flag flag, const char* name) {
    try {
      if (flags & flag) arrays.emplace(name, ReadOne(source));
    } catch (const Error& error) {
      throw error.In(Quoted(name));
    }
  };
  read(kFeatures, "features");
  read(kLabels, "labels");
  read(kFeaturesMask, "features_mask");
  read(kLabelsMask, "labels_mask");
  if ((flags & kLabelsAreFeatures) && (flags & kFeatures)) {
    arrays.emplace("labels", arrays.at("features").Dup());
  }
  if (!(flags & kJavaObjects)) RequireEnd(source);
  return arrays;
}

}  // namespace cotangent::nd4j
