#include "cotangent/tests/onnx/onnx_tools.h"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

namespace cotangent {
namespace {

::onnx::GraphProto GraphIn(const std::filesystem::path& model) {
  ::onnx::ModelProto message;
  std::ifstream file(model, std::ios::binary);
  if (!message.ParseFromIstream(&file)) throw std::invalid_argument("not a model");
  return message.graph();
}

}  // namespace

std::string OnnxBytes(const std::string& text, int opset, const std::string& producer) {
  const std::string whole = R"(<ir_version: 10, producer_name: ")" + producer +
                            R"(", opset_import: ["": )" + std::to_string(opset) +
                            R"(, "local": 1]>)" + text;
  ::onnx::ModelProto model;
  if (const auto status = ::onnx::OnnxParser::Parse(model, whole.c_str()); !status.IsOK()) {
    throw std::invalid_argument(status.ErrorMessage());
  }
  return model.SerializeAsString();
}

std::string MarkedOnnxBytes(const std::string& text, const PyTorchMarks& marks) {
  ::onnx::ModelProto model;
  if (!model.ParseFromString(OnnxBytes(text, 20, "pytorch"))) return "";
  const auto note = [](auto& message, const std::string& key, const std::string& value) {
    auto& entry = *message.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  };
  ::onnx::GraphProto& graph = *model.mutable_graph();
  std::string signature = "\n# inputs\n";
  for (const auto& [target, kind] : marks.kinds) {
    std::string argument = target;
    std::ranges::replace(argument, '.', '_');
    signature += argument + ": " + kind + " target='" + target + "'\n";
  }
  note(graph, "pkg.torch.export.ExportedProgram.graph_signature", signature);
  for (const auto& [name, list] : marks.folded_from) {
    ::onnx::ValueInfoProto& info = *graph.add_value_info();
    info.set_name(name);
    note(info, "pkg.onnxscript.optimizer.folded_from", list);
  }
  for (::onnx::NodeProto& node : *graph.mutable_node()) {
    const auto& [module, arguments] = marks.calls.at(node.output(0));
    note(node, "pkg.torch.onnx.name_scopes", "['', '" + module + "', 'op']");
    note(node, "pkg.torch.onnx.fx_node",
         "%" + node.output(0) + " : [num_users=1] = call_function[target=op](args = (" + arguments +
             "), kwargs = {})");
  }
  return model.SerializeAsString();
}

std::string SparseModelBytes(int64_t size) {
  ::onnx::ModelProto model;
  if (!model.ParseFromString(OnnxBytes("g () => (float[n] y) { y = Identity(w) }"))) return "";
  ::onnx::SparseTensorProto& w = *model.mutable_graph()->add_sparse_initializer();
  w.add_dims(size);
  w.mutable_values()->set_name("w");
  w.mutable_values()->set_data_type(::onnx::TensorProto::FLOAT);
  w.mutable_values()->add_dims(1);
  w.mutable_values()->add_float_data(5);
  w.mutable_indices()->set_data_type(::onnx::TensorProto::INT64);
  w.mutable_indices()->add_dims(1);
  w.mutable_indices()->add_int64_data(1);
  return model.SerializeAsString();
}

std::string OnnxObjection(const std::filesystem::path& model) {
  try {
    ::onnx::checker::check_model(model.string(), /*full_check=*/true);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

std::vector<std::string> OnnxOpsOf(const std::filesystem::path& model) {
  const ::onnx::GraphProto graph = GraphIn(model);
  std::vector<std::string> ops;
  for (const auto& node : graph.node()) ops.push_back(node.op_type());
  return ops;
}

std::vector<std::string> OnnxInputsOf(const std::filesystem::path& model) {
  const ::onnx::GraphProto graph = GraphIn(model);
  std::vector<std::string> names;
  for (const auto& input : graph.input()) names.push_back(input.name());
  return names;
}

}  // namespace cotangent
