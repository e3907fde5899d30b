#include "cotangent/serialization/onnx/protos.h"

#include <algorithm>
#include <exception>
#include <limits>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/onnx/external_data.h"
#include "cotangent/serialization/onnx/storage_types.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace cotangent::onnx {
namespace {

using Tensor = proto::TensorProto;

constexpr uint64_t kLargestMessage = std::numeric_limits<int32_t>::max();

// A body lies three messages below its graph, so protobuf's default of 100 would stop at 33 bodies.
// This leaves it to the importer to refuse those that nest too deeply, up to 100 of them.
constexpr int kMostMessageDepth = 3 * 100 + 16;

// Protobuf is not safe for exceptions, so an error waits until the parser has returned.
class SourceStream final : public google::protobuf::io::CopyingInputStream {
 public:
  explicit SourceStream(ByteSource& source) : source_(source) {}

  int Read(void* buffer, int size) override try {
    const uint64_t count = std::min<uint64_t>(size, source_.remaining());
    source_.Read(buffer, count, "a message");
    return static_cast<int>(count);
  } catch (const Error&) {
    error_ = std::current_exception();
    return -1;
  }
  void RethrowError() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  ByteSource& source_;
  std::exception_ptr error_;
};

void CheckCount(const Shape& shape, int64_t count) {
  if (count == ElementCount(shape)) return;
  Fail(ErrorCode::kCorruptData, "its shape is ", Bracketed(shape), ", but it has ", count,
       " elements.");
}

template <typename T>
NDArray FromField(const Shape& shape, const google::protobuf::RepeatedField<T>& field) {
  CheckCount(shape, field.size());
  return NDArray::From<T>(shape, {field.begin(), field.end()});
}

NDArray FromFields(const Tensor& tensor, const Shape& shape, DataType dtype) {
  switch (dtype) {
    case DataType::kString:
      CheckCount(shape, tensor.string_data_size());
      return NDArray::FromStrings(shape,
                                  {tensor.string_data().begin(), tensor.string_data().end()});
    case DataType::kFloat32:
      return FromField(shape, tensor.float_data());
    case DataType::kFloat64:
      return FromField(shape, tensor.double_data());
    case DataType::kInt64:
      return FromField(shape, tensor.int64_data());
    case DataType::kUInt32:
    case DataType::kUInt64:
      return FromField(shape, tensor.uint64_data()).Cast(dtype);
    case DataType::kFloat16:
    case DataType::kBFloat16: {
      const NDArray bits = FromField(shape, tensor.int32_data()).Cast(DataType::kUInt16);
      return MemorySource(BytesOf(bits)).ReadArray(shape, dtype);
    }
    default:
      return FromField(shape, tensor.int32_data()).Cast(dtype);
  }
}

Shape ShapeOf(const Tensor& tensor) {
  CheckRank(tensor.dims_size());
  return {tensor.dims().begin(), tensor.dims().end()};
}

NDArray ReadAs(const Tensor& tensor, const std::optional<std::filesystem::path>& file,
               const Shape& shape, DataType dtype) {
  const bool external = tensor.data_location() == Tensor::EXTERNAL;
  if (!external && !tensor.has_raw_data()) return FromFields(tensor, shape, dtype);
  if (dtype == DataType::kString) Fail(ErrorCode::kCorruptData, "strings cannot be raw bytes.");
  if (external) {
    ExternalEntries entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    return ReadExternalData(entries, file, shape, dtype);
  }
  MemorySource bytes(tensor.raw_data());
  NDArray array = bytes.ReadArray(shape, dtype);
  CheckCount(shape, array.size() + (static_cast<int64_t>(bytes.remaining()) / SizeOf(dtype)));
  return array;
}

}  // namespace

NDArray StoredBytesFrom(const Tensor& tensor, const std::optional<std::filesystem::path>& file) {
  const int64_t per_byte = 8 / FindStorageType(tensor.data_type())->bits;
  const int64_t count = ElementCount(ShapeOf(tensor));
  const int64_t bytes = (count / per_byte) + (count % per_byte == 0 ? 0 : 1);
  try {
    return ReadAs(tensor, file, {bytes}, DataType::kUInt8);
  } catch (const Error& error) {
    throw error.In(Text("the bytes of its ", count, " elements"));
  }
}

NDArray ArrayFrom(const Tensor& tensor, const std::optional<std::filesystem::path>& file) {
  if (const StorageType* type = FindStorageType(tensor.data_type()))
    return Decoded(StoredBytesFrom(tensor, file), *type, ShapeOf(tensor), type->held_as);
  return ReadAs(tensor, file, ShapeOf(tensor), DataTypeFrom(tensor.data_type()));
}

NDArray ArrayFrom(const proto::SparseTensorProto& tensor,
                  const std::optional<std::filesystem::path>& file) {
  const NDArray values = ArrayFrom(tensor.values(), file);
  const NDArray indices = ArrayFrom(tensor.indices(), file);
  if (values.rank() != 1 || indices.rank() < 1 || indices.dim(0) != values.size()) {
    Fail(ErrorCode::kCorruptData, "a sparse tensor needs one index for each value.");
  }
  // It is made dense, so the size of the file does not bound it.
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  CheckRank(std::ssize(shape));
  if (ElementCount(shape) > int64_t{1} << 28) {
    Fail(ErrorCode::kLimitExceeded,
         "a sparse tensor may stand for 2^28 elements, but its shape is ", Bracketed(shape), ".");
  }
  NDArray dense = NDArray::Zeros(shape, values.dtype());
  // An index is a position in C order, or a row of coordinates.
  const NDArray target = indices.rank() == 1 ? dense.Reshape({-1}) : dense;
  for (int64_t i = 0; i < values.size(); ++i) {
    const Shape position = indices.At(i).ToVector<int64_t>();
    target.Put({position.begin(), position.end()}, values.At(i));
  }
  return dense;
}

Tensor TensorFrom(const NDArray& array, std::string_view name) {
  CheckRank(array.rank());
  Tensor tensor;
  if (!name.empty()) tensor.set_name(name);
  tensor.set_data_type(ElementTypeOf(array.dtype()));
  tensor.mutable_dims()->Add(array.shape().begin(), array.shape().end());
  if (array.dtype() == DataType::kString) {
    for (std::string& text : array.ToStrings()) tensor.add_string_data(std::move(text));
  } else {
    tensor.set_raw_data(BytesOf(Residency::Borrowed(array).To(Device::kCpu).Contiguous()));
  }
  return tensor;
}

void Parse(ByteSource& source, google::protobuf::MessageLite& message, std::string_view what) {
  if (source.remaining() > kLargestMessage) {
    Fail(ErrorCode::kLimitExceeded, what, " cannot reach 2 GiB. Larger ones have external data.");
  }
  // The file goes through a small buffer, so that it is never in memory beside its message.
  SourceStream input(source);
  google::protobuf::io::CopyingInputStreamAdaptor buffered(&input, 1 << 16);
  google::protobuf::io::CodedInputStream stream(&buffered);
  stream.SetRecursionLimit(kMostMessageDepth);
  const bool is_whole = message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
  input.RethrowError();
  if (!is_whole)
    Fail(ErrorCode::kCorruptData, "it starts like ", what, ", but is cut off or damaged.");
}

std::string Serialized(const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() > kLargestMessage) {
    Fail(ErrorCode::kLimitExceeded, "an ONNX file cannot reach 2 GiB.");
  }
  return message.SerializeAsString();
}

}  // namespace cotangent::onnx
