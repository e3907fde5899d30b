// `SaveOnnx`: an exported graph as ONNX's messages, and those in files.

#include <shared_mutex>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/serialization/atomic_file.h"
#include "cotangent/serialization/onnx/export/exporter.h"
#include "cotangent/serialization/onnx/input_annotations.h"
#include "cotangent/serialization/onnx/protos.h"
#include "cotangent/serialization/onnx_file.h"

namespace cotangent {
namespace onnx {
namespace {

// The version of the format that goes with `kExportedOpset`.
constexpr int kIrVersion = 9;
// Small arrays stay in the model, since shape inference may need them.
constexpr int64_t kLeastExternalBytes = 1024;
// So that runtimes can map the arrays.
constexpr int64_t kExternalAlignment = 4096;

// A size that is an expression is left open.
void Encode(const Port& port, proto::ValueInfoProto& info) {
  info.set_name(port.name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(ElementTypeOf(port.type.dtype));
  proto::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Dim& size : port.type.shape) {
    auto& entry = *shape.add_dim();
    if (size.is_constant()) entry.set_dim_value(size.value());
    if (const auto symbol = SymbolName(size); symbol && !IsValueSymbol(*symbol)) {
      entry.set_dim_param(*symbol);
    }
  }
}

void Encode(const PlainGraph& graph, proto::GraphProto& message);

void Encode(const PlainAttribute& attribute, proto::AttributeProto& message) {
  using Kind = proto::AttributeProto;
  if (const auto* integer = std::get_if<int64_t>(&attribute)) {
    message.set_type(Kind::INT);
    message.set_i(*integer);
  } else if (const auto* real = std::get_if<double>(&attribute)) {
    message.set_type(Kind::FLOAT);
    message.set_f(static_cast<float>(*real));
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    message.set_type(Kind::STRING);
    message.set_s(*text);
  } else if (const auto* list = std::get_if<Shape>(&attribute)) {
    message.set_type(Kind::INTS);
    message.mutable_ints()->Add(list->begin(), list->end());
  } else if (const auto* array = std::get_if<NDArray>(&attribute)) {
    message.set_type(Kind::TENSOR);
    *message.mutable_t() = TensorFrom(*array);
  } else {
    message.set_type(Kind::GRAPH);
    Encode(*std::get<std::shared_ptr<PlainGraph>>(attribute), *message.mutable_g());
  }
}

// Without the initializers.
void Encode(const PlainGraph& graph, proto::GraphProto& message) {
  message.set_name("graph");
  for (const Port& input : graph.inputs) Encode(input, *message.add_input());
  for (const Port& output : graph.outputs) Encode(output, *message.add_output());
  for (const PlainNode& node : graph.nodes) {
    proto::NodeProto& encoded = *message.add_node();
    encoded.set_op_type(node.op);
    encoded.set_name(node.outputs.front());
    encoded.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
    encoded.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, attribute] : node.attributes) {
      proto::AttributeProto& entry = *encoded.add_attribute();
      entry.set_name(name);
      Encode(attribute, entry);
    }
  }
}

// The arrays that go to the second file, in its order.
class ExternalArrays {
 public:
  explicit ExternalArrays(const std::filesystem::path& model) : path_(model) { path_ += ".data"; }

  proto::TensorProto Add(const NDArray& array, const Name& name) {
    proto::TensorProto tensor;
    tensor.set_name(name);
    tensor.set_data_type(ElementTypeOf(array.dtype()));
    tensor.mutable_dims()->Add(array.shape().begin(), array.shape().end());
    tensor.set_data_location(proto::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", path_.filename().string()), std::pair("offset", Text(bytes_)),
          std::pair("length", Text(array.bytes()))}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    bytes_ += array.bytes() + GapAfter(array);
    arrays_.push_back(array);
    return tensor;
  }

  void Write() const {
    if (arrays_.empty()) return;
    WriteAtomically(path_, [&](ByteSink sink) {
      for (const NDArray& array : arrays_) {
        sink(BytesOf(array));
        sink(std::string(GapAfter(array), '\0'));
      }
    });
  }

 private:
  static int64_t GapAfter(const NDArray& array) {
    return -array.bytes() & (kExternalAlignment - 1);
  }

  std::filesystem::path path_;
  std::vector<NDArray> arrays_;
  int64_t bytes_ = 0;
};

void Write(const Ir& ir, const PlainGraph& graph, const std::filesystem::path& path,
           int64_t max_inline_bytes) {
  proto::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("cotangent");
  model.add_opset_import()->set_version(kExportedOpset);
  Encode(graph, *model.mutable_graph());
  WriteInputAnnotations(ir, model);

  int64_t bytes = 0;
  for (const auto& [name, array] : graph.initializers) bytes += array.bytes();
  ExternalArrays external(path);
  for (const auto& [name, array] : graph.initializers) {
    const bool goes_out = bytes > max_inline_bytes && array.bytes() >= kLeastExternalBytes &&
                          array.dtype() != DataType::kString;
    *model.mutable_graph()->add_initializer() =
        goes_out ? external.Add(array, name) : TensorFrom(array, name);
  }
  // Both files are whole before either takes the place of an old one.
  WriteAtomically(path, [&](ByteSink sink) {
    sink(Serialized(model));
    external.Write();
  });
}

}  // namespace
}  // namespace onnx

void SaveOnnx(const Graph& graph, const std::filesystem::path& path,
              const SaveOnnxOptions& options) {
  const Ir& ir = graph.ir();
  std::vector<ValueId> outputs;
  for (const SDVariable& y : options.outputs.empty() ? graph.Outputs() : options.outputs) {
    outputs.push_back(ir.RootIdOf(y));
  }
  if (outputs.empty()) Fail(ErrorCode::kInvalidArgument, "the graph has no outputs to export.");
  const onnx::PlainGraph exported =
      onnx::Export(ir, outputs, /*keep_inputs=*/options.outputs.empty());
  const std::shared_lock lock(ir.weights_mutex());
  ir.device_copies().BringAllToHost();
  onnx::Write(ir, exported, path, options.max_inline_bytes);
}

}  // namespace cotangent
