// Files that hold one ONNX TensorProto (.pb). Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_TENSOR_H_
#define COTANGENT_SERIALIZATION_ONNX_TENSOR_H_

#include <string>
#include <string_view>

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::onnx {

struct NamedTensor {
  std::string name;  // Often empty.
  NDArray array;
};

NamedTensor ReadTensor(ByteSource& source);
void WriteTensor(const NDArray& array, std::string_view name, ByteSink sink);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_TENSOR_H_
