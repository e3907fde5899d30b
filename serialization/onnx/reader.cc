#include "cotangent/serialization/onnx/reader.h"

#include <utility>

#include "cotangent/core/workspace.h"
#include "cotangent/serialization/onnx/import/importer.h"

namespace cotangent::onnx {

Graph Read(ByteSource& source, const std::optional<std::filesystem::path>& path) {
  const Workspace::Pause on_the_heap;
  proto::ModelProto model;
  Parse(source, model, "an ONNX model");
  if (!path) return Import(std::move(model), std::nullopt);
  return Import(std::move(model), std::filesystem::absolute(*path).parent_path());
}

}  // namespace cotangent::onnx
