#include "cotangent/serialization/onnx/import/microsoft/float16_conversion.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/core/message.h"

namespace cotangent::onnx {
namespace {

using ModelFile = std::optional<std::filesystem::path>;
using Tensor = proto::TensorProto;

// The converter gives these names to the values on the float16 side of its casts.
bool IsBoundaryCast(const proto::NodeProto& node) {
  return node.op_type() == "Cast" && node.input_size() == 1 && node.output_size() == 1 &&
         (node.output(0).starts_with("graph_input_cast_") ||
          node.input(0).starts_with("graph_output_cast_"));
}

bool IsFloat16(const proto::ValueInfoProto& port) {
  return port.type().tensor_type().elem_type() == Tensor::FLOAT16;
}

void Widen(Tensor& tensor, const ModelFile& file) try {
  if (tensor.data_type() != Tensor::FLOAT16) return;
  tensor = TensorFrom(ArrayFrom(tensor, file).Cast(DataType::kFloat32), tensor.name());
} catch (const Error& error) {
  throw error.In("the array " + Quoted(tensor.name()));
}

// Initializers of a higher rank than `most_rank` stay as they are.
void Widen(proto::GraphProto& graph, const ModelFile& file, int most_rank = INT32_MAX);

void Widen(proto::NodeProto& node, const ModelFile& file) {
  for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
    const bool is_type = attribute.name() == "to" || attribute.name() == "dtype";
    if (is_type && attribute.i() == Tensor::FLOAT16) attribute.set_i(Tensor::FLOAT);
    if (attribute.has_t()) Widen(*attribute.mutable_t(), file);
    if (attribute.has_g()) Widen(*attribute.mutable_g(), file);
  }
}

void Widen(proto::GraphProto& graph, const ModelFile& file, int most_rank) {
  for (Tensor& tensor : *graph.mutable_initializer()) {
    if (tensor.dims_size() <= most_rank) Widen(tensor, file);
  }
  for (auto& sparse : *graph.mutable_sparse_initializer()) Widen(*sparse.mutable_values(), file);
  for (proto::NodeProto& node : *graph.mutable_node()) Widen(node, file);
}

bool IsLayoutOp(const proto::NodeProto& node) {
  static const auto& kOps =
      *new std::set<std::string_view>{"Flatten", "Reshape", "Squeeze", "Transpose", "Unsqueeze"};
  return kOps.contains(node.op_type()) && node.input_size() > 0 && node.output_size() == 1;
}

void AddCast(proto::GraphProto& graph, const std::string& x, const std::string& y, int type) {
  proto::NodeProto& node = *graph.add_node();
  node.set_op_type("Cast");
  node.add_input(x);
  node.add_output(y);
  proto::AttributeProto& to = *node.add_attribute();
  to.set_name("to");
  to.set_type(proto::AttributeProto::INT);
  to.set_i(type);
}

// ONNX Runtime does have layout ops for float16, and uses them where one is next to another or to a
// cast. So a value is rounded as it enters such a run of nodes, and it is here too.
void RoundBeforeLayoutOps(proto::GraphProto& graph) {
  std::set<std::string> narrow;
  for (const proto::ValueInfoProto& info : graph.value_info()) {
    if (IsFloat16(info)) narrow.insert(info.name());
  }
  std::set<std::string> moved;
  std::set<std::string> cast;
  std::set<std::string> passed_on;
  for (const proto::NodeProto& node : graph.node()) {
    const bool is_cast = node.op_type() == "Cast";
    if (!is_cast && !IsLayoutOp(node)) continue;
    (is_cast ? cast : moved).insert(node.output().begin(), node.output().end());
    passed_on.insert(node.input().begin(), node.input().end());
  }
  std::vector<std::pair<std::string, std::string>> roundings;
  for (proto::NodeProto& node : *graph.mutable_node()) {
    if (!IsLayoutOp(node) || !narrow.contains(node.input(0))) continue;
    const bool starts_run = cast.contains(node.input(0)) ||
                            (!moved.contains(node.input(0)) && passed_on.contains(node.output(0)));
    if (!starts_run) continue;
    roundings.emplace_back(node.input(0), node.output(0) + "/rounded");
    node.set_input(0, roundings.back().second);
  }
  for (const auto& [x, rounded] : roundings) {
    AddCast(graph, x, rounded + "_float16", Tensor::FLOAT16);
    AddCast(graph, rounded + "_float16", rounded, Tensor::FLOAT);
  }
}

}  // namespace

bool UndoFloat16Conversion(proto::ModelProto& model, const ModelFile& file) {
  proto::GraphProto& graph = *model.mutable_graph();
  if (std::ranges::none_of(graph.node(), IsBoundaryCast) ||
      std::ranges::any_of(graph.input(), IsFloat16) ||
      std::ranges::any_of(graph.output(), IsFloat16)) {
    return false;
  }
  Widen(graph, file, /*most_rank=*/1);
  RoundBeforeLayoutOps(graph);
  for (proto::FunctionProto& function : *model.mutable_functions()) {
    for (proto::NodeProto& node : *function.mutable_node()) Widen(node, file);
  }
  return true;
}

}  // namespace cotangent::onnx
