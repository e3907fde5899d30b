// What the importer and its converters share for quantised values. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_QUANTIZED_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_QUANTIZED_H_

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "cotangent/ops/quantization/quantization.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/storage_types.h"

namespace onnx {
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace cotangent::onnx {

// Remembers which values ONNX has in a storage type, since their own types do not tell.
class StorageTracker {
 public:
  explicit StorageTracker(const ::onnx::GraphProto& main_graph);

  // Does nothing unless `element_type` is a storage type.
  void Note(const Item& item, int64_t element_type);
  // Null if it has none. Ops that only move elements keep the type.
  const StorageType* Of(SDVariable x) const;

  // Whether the main graph's initializer of that name has a storage type.
  bool IsStored(const std::string& name) const { return stored_.contains(name); }
  // The value of that initializer, from a source that may be packed or narrower.
  SDVariable Unpacked(const std::string& name, const SDVariable& source);

  // Calls `convert`, and notes the types of its results. A converter learns of an input's storage
  // type from an attribute: "to" in CastLike, "output_dtype" in QuantizeLinear, and "data_type" in
  // GatherBlockQuantized.
  Items Convert(const ::onnx::NodeProto& node, Op op,
                const std::function<Items(const Op&)>& convert);

 private:
  std::unordered_map<std::string, const ::onnx::TensorProto*> stored_;
  // Null for a value that has left its storage type without a change of its own type.
  std::unordered_map<ValueId, const StorageType*> types_;
};

// x rounded to a storage type, by the node's attributes "saturate" and "round_mode".
SDVariable RoundedTo(const Op& op, const SDVariable& x, const StorageType& type);

// The converter of Cast and CastLike. A float that is made from codes passes its gradient to them.
SDVariable Converted(const Op& op);

// Calls `convert` on a node's inputs. If the op picks among codes in a way that
// `DifferentiableCodes` cannot follow, they go in as floats, and the results are codes again.
Items WithDifferentiableCodes(std::string_view op, const Items& inputs,
                              const ItemFunction& convert);

// Input `i`, or a scalar zero of that type if it is left out. One element becomes a scalar.
SDVariable ZeroPointAt(const Op& op, size_t i, DataType dtype);

// The positions of a scale and a zero point among a node's inputs. Vectors lie along `axis`, and
// arrays of a higher rank broadcast.
struct ParameterSlots {
  size_t scale;
  size_t zero_point = scale + 1;
  int64_t axis = -1;
};

// As float32.
SDVariable Dequantized(const Op& op, const SDVariable& codes, const ParameterSlots& slots);
// The codes are of type `dtype` if the zero point is left out.
SDVariable Requantized(const Op& op, const SDVariable& y, const ParameterSlots& slots,
                       DataType dtype);
// The int32 bias of a product whose operands have the scales at those positions.
SDVariable DequantizedBias(const Op& op, const SDVariable& bias, size_t left, size_t right);

// By the node's attributes.
ConvOptions ConvOptionsOf(const Op& op);

// The tables of microsoft/quantized_ops.cc and microsoft/block_quantized.cc.
DomainOps QuantizedOps();
DomainOps BlockQuantizedOps();

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_QUANTIZED_H_
