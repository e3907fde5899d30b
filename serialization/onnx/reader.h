// ONNX models as graphs. docs/onnx.md is the manual. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_READER_H_
#define COTANGENT_SERIALIZATION_ONNX_READER_H_

#include <filesystem>
#include <optional>

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::onnx {

// External data is looked for beside `path`.
Graph Read(ByteSource& source, const std::optional<std::filesystem::path>& path);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_READER_H_
