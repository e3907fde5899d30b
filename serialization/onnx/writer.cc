// `SaveOnnx`: an exported graph as ONNX's messages, and those in files.

#include <algorithm>
#include <shared_mutex>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/dim_printing.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/onnx/export/true_ranks.h"
#include "cotangent/serialization/onnx/import/weights.h"
#include "cotangent/serialization/onnx/input_order.h"
#include "cotangent/serialization/onnx/metadata.h"
#include "cotangent/serialization/onnx/protos.h"
#include "cotangent/serialization/onnx_file.h"

namespace cotangent {
namespace onnx {
namespace {

namespace fs = std::filesystem;

// The versions of the format that go with `kExportedOpset` and with `kNarrowCodesOpset`.
constexpr int kIrVersion = 9;
constexpr int kNarrowCodesIrVersion = 10;
// Small arrays stay in the model, since shape inference may need them.
constexpr int64_t kLeastExternalBytes = 1024;
// So that runtimes can map the arrays.
constexpr int64_t kExternalAlignment = 4096;

// A size that is an expression is left open.
void Encode(const Port& port, proto::ValueInfoProto& info) {
  info.set_name(port.name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(ElementTypeOf(port.type.dtype));
  if (!port.has_shape) return;
  proto::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Dim& formula : port.type.shape) {
    const Dim size = Plainest(formula);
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
  } else if (const auto* reals = std::get_if<std::vector<double>>(&attribute)) {
    message.set_type(Kind::FLOATS);
    for (const double x : *reals) message.add_floats(static_cast<float>(x));
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) {
    message.set_type(Kind::STRINGS);
    message.mutable_strings()->Add(texts->begin(), texts->end());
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
    if (!node.domain.empty()) encoded.set_domain(node.domain);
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
  bool empty() const { return arrays_.empty(); }

  // `tensor` must stay where it is.
  void Add(const NDArray& array, const Name& name, proto::TensorProto& tensor) {
    tensor.set_name(name);
    tensor.set_data_type(ElementTypeOf(array.dtype()));
    tensor.mutable_dims()->Add(array.shape().begin(), array.shape().end());
    tensor.set_data_location(proto::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", std::string()), std::pair("offset", Text(bytes_)),
          std::pair("length", Text(array.bytes()))}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    locations_.push_back(tensor.mutable_external_data(0));
    bytes_ += array.bytes() + GapAfter(array);
    arrays_.push_back(array);
  }

  // Has the model's tensors refer to that file.
  void Locate(const fs::path& path) const {
    for (auto* location : locations_) location->set_value(path.filename().string());
  }

  void Write(const fs::path& path) const {
    WriteAtomically(path, [&](ByteSink sink) {
      for (const NDArray& array : arrays_) {
        sink(BytesOf(Residency::Borrowed(array)));
        sink(std::string(GapAfter(array), '\0'));
      }
    });
  }

 private:
  static int64_t GapAfter(const NDArray& array) {
    return -array.bytes() & (kExternalAlignment - 1);
  }

  std::vector<NDArray> arrays_;
  std::vector<proto::StringStringEntryProto*> locations_;
  int64_t bytes_ = 0;
};

void WriteModel(const proto::ModelProto& model, const fs::path& path) {
  WriteAtomically(path, [&](ByteSink sink) { sink(Serialized(model)); });
}

// "model.onnx.data" if no file has that name, and else "model.onnx.1.data" or the like.
fs::path FreeDataPath(const fs::path& model) {
  fs::path path = model.string() + ".data";
  std::error_code ignored;
  for (int i = 1; fs::exists(fs::symlink_status(path, ignored)); ++i) {
    path = Text(model.string(), '.', i, ".data");
  }
  return path;
}

// Two files cannot be replaced in one step. So the new data first takes a name that the old model
// does not read, and replacing the model switches to it. At every moment the model on the disk
// refers to its own data.
void WritePair(const proto::ModelProto& model, const ExternalArrays& external,
               const fs::path& path) {
  const fs::path usual = path.string() + ".data";
  CheckWritable(path);
  CheckWritable(usual);
  const fs::path staged = FreeDataPath(path);
  std::error_code error;
  external.Write(staged);
  absl::Cleanup discard = [&] { fs::remove(staged, error); };
  external.Locate(staged);
  WriteModel(model, path);
  if (staged == usual) {
    std::move(discard).Cancel();
    return;
  }
  try {
    ReplaceAtomically(usual, [&](const fs::path& temporary) {
      fs::remove(temporary, error);
      fs::create_hard_link(staged, temporary, error);
      if (error) fs::copy_file(staged, temporary, error);
      if (error) Fail(ErrorCode::kIo, error.message());
    });
    external.Locate(usual);
    WriteModel(model, path);
  } catch (const Error&) {
    // The model is saved, and only the name of its data is not the usual one.
    std::move(discard).Cancel();
  }
}

// An imported model keeps its file's inputs, in their order. An input that was added to it, such as
// a loss's labels, follows those if the outputs need it.
void ArrangeInputs(const Ir& ir, PlainGraph& graph) {
  const auto position = [&](const Port& input) {
    return InputPosition(ir.value(ir.Find(input.name))).value_or(INT64_MAX);
  };
  std::vector<Port> own = graph.inputs;
  std::erase_if(own, [&](const Port& input) { return position(input) == INT64_MAX; });
  if (own.empty()) return;
  std::ranges::stable_sort(own, {}, position);
  std::erase_if(graph.inputs, [&](const Port& input) { return position(input) != INT64_MAX; });
  Prune(graph, /*keep_inputs=*/false);
  graph.inputs.insert(graph.inputs.begin(), own.begin(), own.end());
}

void Write(const Ir& ir, const PlainGraph& graph, const fs::path& path, int64_t max_inline_bytes) {
  proto::ModelProto model;
  const std::map<std::string, int> opsets = OpsetsOf(graph);
  model.set_ir_version(opsets.at("") == kExportedOpset ? kIrVersion : kNarrowCodesIrVersion);
  model.set_producer_name("cotangent");
  for (const auto& [domain, version] : opsets) {
    proto::OperatorSetIdProto& entry = *model.add_opset_import();
    if (!domain.empty()) entry.set_domain(domain);
    entry.set_version(version);
  }
  Encode(graph, *model.mutable_graph());

  int64_t bytes = 0;
  for (const auto& [name, array] : graph.initializers) bytes += array.bytes();
  ExternalArrays external;
  for (const auto& [name, array] : graph.initializers) {
    proto::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    if (bytes > max_inline_bytes && array.bytes() >= kLeastExternalBytes &&
        array.dtype() != DataType::kString) {
      external.Add(array, name, tensor);
    } else {
      tensor = TensorFrom(array, name);
    }
    if (const auto packed = graph.packed.find(name); packed != graph.packed.end()) {
      tensor.set_data_type(packed->second.element_type);
      tensor.mutable_dims()->Assign(packed->second.shape.begin(), packed->second.shape.end());
    }
  }
  WriteMetadata(ir, model);
  RecordChoices(ir, model);
  if (external.empty()) {
    WriteModel(model, path);
  } else {
    WritePair(model, external, path);
  }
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
  const auto is_from_file = [&](ValueId id) {
    return onnx::InputPosition(ir.value(id)).has_value();
  };
  const bool keep_inputs =
      options.outputs.empty() ||
      (std::ranges::any_of(ir.sources(), is_from_file) && outputs == IdsOf(graph.Outputs()));
  onnx::PlainGraph exported = onnx::ExportWithTrueRanks(ir, outputs, keep_inputs);
  onnx::ArrangeInputs(ir, exported);
  const std::shared_lock lock(ir.weights().mutex());
  ir.weights().device_copies().BringAllToHost();
  onnx::Write(ir, exported, path, options.max_inline_bytes);
}

}  // namespace cotangent
