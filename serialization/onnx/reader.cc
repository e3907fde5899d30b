#include "cotangent/serialization/onnx/reader.h"

#include "cotangent/core/message.h"
#include "cotangent/serialization/onnx_file.h"

namespace cotangent {

Graph onnx::Read(ByteSource& /*source*/, const std::optional<std::filesystem::path>& /*path*/) {
  Fail(ErrorCode::kUnsupported, "ONNX models cannot be loaded.");
}

void SaveOnnx(const Graph& /*graph*/, const std::filesystem::path& /*path*/,
              const SaveOnnxOptions& /*options*/) {
  Fail(ErrorCode::kUnsupported, "ONNX models cannot be saved.");
}

}  // namespace cotangent
