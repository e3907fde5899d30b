// An ONNX graph as plain data, between the exporter and the file. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_MODEL_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_MODEL_H_

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent::onnx {

// The first with Gelu. Runtimes from 2024 on have it.
inline constexpr int kExportedOpset = 20;
// The first with blocks and with codes of 4 or 16 bits. Only a model that needs those has it.
inline constexpr int kNarrowCodesOpset = 21;

using Name = std::string;
using Names = std::vector<Name>;

struct PlainGraph;

using PlainAttribute = std::variant<int64_t, double, std::string, Shape, std::vector<double>,
                                    std::vector<std::string>, NDArray, std::shared_ptr<PlainGraph>>;
using PlainAttributes = std::map<std::string, PlainAttribute>;

struct PlainNode {
  std::string op;
  Names inputs;
  Names outputs;
  PlainAttributes attributes;
  // Then `op` is one of ours, which ONNX cannot express. It matters only if the node is needed.
  bool unsupported = false;
  std::string domain;
  // The least opset that has the op in this form.
  int opset = kExportedOpset;
};

struct Port {
  Name name;
  TensorType type;
  // If not, the model gives only its element type.
  bool has_shape = true;
};

// What the bytes of an initializer stand for, if its elements are smaller than a byte.
struct PackedType {
  int element_type;
  Shape shape;

  friend auto operator<=>(const PackedType&, const PackedType&) = default;
};

struct PlainGraph {
  std::vector<Port> inputs;
  std::vector<std::pair<Name, NDArray>> initializers;
  std::vector<PlainNode> nodes;
  std::vector<Port> outputs;
  std::map<Name, PackedType> packed;
};

// Drops the nodes, initializers and inputs that the outputs do not need.
void Prune(PlainGraph& graph, bool keep_inputs);

// Puts the new names in the place of the old, in the nodes and outputs of inner graphs too.
void Rename(PlainGraph& graph, const std::map<Name, Name>& new_names);

// The opset that a graph needs for each domain that it uses. ONNX's own domain is "".
std::map<std::string, int> OpsetsOf(const PlainGraph& graph);

// Throws one error that lists every unsupported op, with its count.
void RequireSupport(const PlainGraph& graph);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_MODEL_H_
