#include "cotangent/serialization/onnx/data_files.h"

#include <string>

#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {
namespace {

// Visits every tensor of a model. The parser has limited how deeply the messages nest.
struct LocationFinder {
  void Visit(const proto::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") locations.emplace(entry.value());
    }
  }

  void Visit(const proto::SparseTensorProto& tensor) {
    Visit(tensor.values());
    Visit(tensor.indices());
  }

  void Visit(const proto::AttributeProto& attribute) {
    Visit(attribute.t());
    Visit(attribute.sparse_tensor());
    Visit(attribute.g());
    VisitAll(attribute.tensors());
    VisitAll(attribute.sparse_tensors());
    VisitAll(attribute.graphs());
  }

  void Visit(const proto::NodeProto& node) { VisitAll(node.attribute()); }

  void Visit(const proto::GraphProto& graph) {
    VisitAll(graph.initializer());
    VisitAll(graph.sparse_initializer());
    VisitAll(graph.node());
  }

  void Visit(const proto::FunctionProto& function) {
    VisitAll(function.attribute_proto());
    VisitAll(function.node());
  }

  template <typename Messages>
  void VisitAll(const Messages& messages) {
    for (const auto& message : messages) Visit(message);
  }

  std::set<std::string> locations;
};

}  // namespace

std::set<std::filesystem::path> DataFilesOf(const std::filesystem::path& model) {
  proto::ModelProto message;
  ReadFile(model, [&](FileSource& file) { Parse(file, message, "an ONNX model"); });
  LocationFinder finder;
  finder.Visit(message.graph());
  finder.VisitAll(message.functions());
  std::set<std::filesystem::path> files;
  for (const std::string& location : finder.locations) files.insert(model.parent_path() / location);
  return files;
}

}  // namespace cotangent::onnx
