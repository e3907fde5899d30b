// Arrays to and from ONNX's messages. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_PROTOS_H_
#define COTANGENT_SERIALIZATION_ONNX_PROTOS_H_

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/files/byte_source.h"
#include "cotangent/serialization/onnx/element_types.h"

namespace cotangent::onnx {

namespace proto = ::onnx;

// External data is a `CompanionFile` of the message's `file`. Without one, it is refused.
NDArray ArrayFrom(const proto::TensorProto& tensor,
                  const std::optional<std::filesystem::path>& file = std::nullopt);
NDArray ArrayFrom(const proto::SparseTensorProto& tensor,
                  const std::optional<std::filesystem::path>& file = std::nullopt);
proto::TensorProto TensorFrom(const NDArray& array, std::string_view name = "");

// Parses all that remains of `source`. `what` names the message, for the error.
void Parse(ByteSource& source, google::protobuf::MessageLite& message, std::string_view what);
std::string Serialized(const google::protobuf::MessageLite& message);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_PROTOS_H_
