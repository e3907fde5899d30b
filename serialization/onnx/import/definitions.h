// What the nodes of a model mean: ONNX's schemas, and the functions that ONNX or the model defines.
// Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_DEFINITIONS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_DEFINITIONS_H_

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "cotangent/serialization/onnx/import/op.h"
#include "cotangent/serialization/onnx/protos.h"

namespace onnx {
class OpSchema;
}  // namespace onnx

namespace cotangent::onnx {

using OpsetImports = google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto>;

// The version of ONNX's own domain, if that is listed. Throws if it is newer than the library.
std::optional<int> OpsetOf(const OpsetImports& imports);

// Puts each node after those that it reads, in the main graph, in bodies and in functions.
void SortNodes(proto::ModelProto& model);

class Definitions {
 public:
  explicit Definitions(const proto::ModelProto& model);

  // The model's function that a node calls, or null.
  const proto::FunctionProto* FunctionFor(const proto::NodeProto& node) const;

  // Throws one error that lists every op that cannot be imported, with its count.
  void RequireSupport(const proto::GraphProto& graph, int opset) const;

 private:
  std::map<std::tuple<std::string, std::string, std::string>, const proto::FunctionProto*>
      functions_;
};

// One of ONNX's own ops, as an opset defines it.
class Schema {
 public:
  // Throws if the node's inputs, outputs or attributes do not suit it.
  Schema(const proto::NodeProto& node, int opset);

  int version() const;
  std::vector<const proto::AttributeProto*> Defaults() const;
  // The function that defines the op for these inputs. Throws if there is none.
  proto::FunctionProto Function(const proto::NodeProto& node,
                                const std::vector<Item>& inputs) const;

 private:
  const proto::OpSchema* schema_;
  int opset_;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_DEFINITIONS_H_
