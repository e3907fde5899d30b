#include "cotangent/serialization/onnx/tensor.h"

#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

NamedTensor ReadTensor(ByteSource& source) {
  proto::TensorProto tensor;
  Parse(source, tensor, "an ONNX tensor");
  return {tensor.name(), ArrayFrom(tensor)};
}

void WriteTensor(const NDArray& array, std::string_view name, ByteSink sink) {
  sink(Serialized(TensorFrom(array, name)));
}

}  // namespace cotangent::onnx
