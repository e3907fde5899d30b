#include "cotangent/serialization/onnx/reader.h"

#include <utility>

#include "cotangent/core/workspace.h"
#include "cotangent/serialization/onnx/import/importer.h"
#include "cotangent/serialization/onnx/input_annotations.h"

namespace cotangent::onnx {

Graph Read(ByteSource& source, const std::optional<std::filesystem::path>& path) {
  const Workspace::Pause on_the_heap;
  proto::ModelProto model;
  Parse(source, model, "an ONNX model");
  const Metadata metadata = model.metadata_props();
  std::optional<std::filesystem::path> folder;
  if (path) folder = std::filesystem::absolute(*path).parent_path();
  Graph graph = Import(std::move(model), folder);
  ReadInputAnnotations(metadata, graph.ir());
  return graph;
}

}  // namespace cotangent::onnx
