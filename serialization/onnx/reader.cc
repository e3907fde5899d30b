#include "cotangent/serialization/onnx/reader.h"

#include "cotangent/core/workspace.h"
#include "cotangent/serialization/onnx/import/importer.h"
#include "cotangent/serialization/onnx/metadata.h"

namespace cotangent::onnx {

Graph Read(ByteSource& source, const std::optional<std::filesystem::path>& path) {
  const Workspace::Pause on_the_heap;
  proto::ModelProto model;
  Parse(source, model, "an ONNX model");
  Graph graph = Import(model, path);
  ReadMetadata(model, graph.ir());
  return graph;
}

}  // namespace cotangent::onnx
