#include "cotangent/tests/onnx/onnx_tools.h"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>

#include <fstream>
#include <stdexcept>

namespace cotangent {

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
  ::onnx::ModelProto message;
  std::ifstream file(model, std::ios::binary);
  if (!message.ParseFromIstream(&file)) throw std::invalid_argument("not a model");
  std::vector<std::string> ops;
  for (const auto& node : message.graph().node()) ops.push_back(node.op_type());
  return ops;
}

}  // namespace cotangent
