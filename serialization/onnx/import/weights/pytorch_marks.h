// What PyTorch's default exporter, which is built on torch.export, leaves of a module's parameters.
// Internal, and slow to compile.
//
// Its metadata lists the parameters and buffers, and quotes for each node the FX call that it came
// from. Its optimiser then folds ops on small parameters into new initializers, stores equal arrays
// once, and drops biases of zeros. The calls still name the parameters that they were given, so
// most of that can be undone.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_PYTORCH_MARKS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_PYTORCH_MARKS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/serialization/onnx/import/weights.h"

namespace cotangent::onnx {

// In a node's metadata: the text of its FX call, and the paths of the modules around that call.
inline constexpr std::string_view kCallKey = "pkg.torch.onnx.fx_node";
inline constexpr std::string_view kScopesKey = "pkg.torch.onnx.name_scopes";

// "" if the message has no such entry.
template <typename Message>
std::string_view MetadataOf(const Message& message, std::string_view key) {
  for (const auto& entry : message.metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return "";
}

// Of a list that Python has printed, such as "['', 'block', 'linear']".
std::vector<std::string> QuotedItems(std::string_view text);

// The nodes that one FX call became.
struct FxCall {
  std::vector<proto::NodeProto*> nodes;
  std::optional<std::string> module;
  // If not, the node has no note of its call, and the rest is empty.
  bool quoted = false;
  bool is_group_norm = false;
  // The FX names of all its tensor arguments, and the paths of those that are the module's.
  std::set<std::string> arguments;
  std::vector<std::string> tensors;
};

// A module's tensors are its parameters, buffers and constants. They go by paths, like "fc.weight".
struct PyTorchMarks {
  PyTorchMarks(proto::GraphProto& graph, Initializers& initializers);

  bool IsParameter(const std::string& tensor) const;
  // Whether the initializer is a tensor as the module has it.
  bool IsWhole(const Initializer& x);

  // Of each tensor: "PARAMETER", "BUFFER" or "CONSTANT_TENSOR".
  std::map<std::string, std::string> kinds;
  // By initializer: the tensors that it is or was folded from, and the other values that went in.
  std::map<std::string, std::vector<std::string>> origins;
  std::map<std::string, std::vector<std::string>> intermediates;
  std::vector<FxCall> calls;
};

// Gives each tensor that was merged with an equal one, or dropped as a bias of zeros, an
// initializer of its own.
void SeparateMergedTensors(PyTorchMarks& marks, Initializers& initializers);

// Makes each initializer's choice and notes its origin, and puts back the folded ops that would
// change how it trains.
void ChooseByOrigins(PyTorchMarks& marks, Initializers& initializers);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_PYTORCH_MARKS_H_
