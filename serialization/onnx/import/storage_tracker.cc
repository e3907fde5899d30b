// `StorageTracker`.

#include <algorithm>
#include <utility>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/serialization/onnx/import/quantized.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {
namespace {

// The attribute that names the type of an op's result, and the input that implies it otherwise.
struct TypeAttribute {
  std::string_view op;
  const char* name;
  std::optional<size_t> input;
  bool is_of_result = true;
};

const TypeAttribute* TypeAttributeOf(std::string_view op) {
  static constexpr auto kAttributes = std::to_array<TypeAttribute>({
      {"Cast", "to", std::nullopt},
      {"CastLike", "to", 1},
      {"GatherBlockQuantized", "data_type", 0, false},
      {"QuantizeLinear", "output_dtype", 2},
  });
  const auto* entry = std::ranges::find(kAttributes, op, &TypeAttribute::op);
  return entry == kAttributes.end() ? nullptr : entry;
}

}  // namespace

StorageTracker::StorageTracker(const proto::GraphProto& main_graph) {
  for (const proto::TensorProto& tensor : main_graph.initializer()) {
    if (FindStorageType(tensor.data_type())) stored_.emplace(tensor.name(), &tensor);
  }
}

void StorageTracker::Note(const Item& item, int64_t element_type) {
  const StorageType* type = FindStorageType(element_type);
  if (!type) return;
  if (const auto* open = std::get_if<Open>(&item)) {
    for (const Alternative& each : open->alternatives) Note(each.item, element_type);
  }
  const auto* x = std::get_if<SDVariable>(&item);
  if (x && x->valid() && x->dtype() == type->held_as) types_[x->id()] = type;
}

const StorageType* StorageTracker::Of(SDVariable x) const {
  while (!types_.empty()) {
    if (const auto entry = types_.find(x.id()); entry != types_.end()) return entry->second;
    const std::optional<NodeView> op = ProducerOf(x);
    if (op && op->Is(ops::kCond)) {
      const std::vector<ValueId>& outputs = op->node().outputs;
      const auto position = std::ranges::find(outputs, x.id()) - outputs.begin();
      x = x.ir().Handle(op->region(0).results[position]);
      continue;
    }
    if (!op || !op->IsOneOf({ops::kBroadcastTo, ops::kCheck, ops::kEnsureShape, ops::kExpandDims,
                             ops::kFlatten, ops::kIdentity, ops::kReshape, ops::kSqueeze,
                             ops::kTranspose})) {
      break;
    }
    x = op->input();
  }
  return nullptr;
}

SDVariable StorageTracker::Unpacked(const std::string& name, const SDVariable& source) {
  const proto::TensorProto& tensor = *stored_.at(name);
  const StorageType& type = *FindStorageType(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  const bool is_packed = IsInteger(type.held_as) && source.shape() != ToDims(shape);
  const SDVariable value =
      is_packed ? UnpackBits(source, type.bits, shape, type.held_as) : As(source, type.held_as);
  Note(value, type.element_type);
  return value;
}

Items StorageTracker::Convert(const proto::NodeProto& node, Op op,
                              const std::function<Items(const Op&)>& convert) {
  const TypeAttribute* named = TypeAttributeOf(node.op_type());
  if (named && named->input && op.HasInput(*named->input)) {
    const SDVariable x = op[*named->input];
    const StorageType* type = Of(x);
    op.settings[named->name] = int64_t{type ? type->element_type : ElementTypeOf(x.dtype())};
  }
  Items results = convert(op);
  if (results.empty()) return results;

  if (named && named->is_of_result) {
    const StorageType* type = FindStorageType(op.Get<int64_t>(named->name, 0));
    auto& y = std::get<SDVariable>(results.front());
    if (Of(y) != type) {
      if (y.Is(op[0])) y = Identity(y);
      types_[y.id()] = type;
    }
  }
  if (node.op_type() == "Pad") {
    if (const StorageType* type = Of(op[0])) Note(results.front(), type->element_type);
  }
  for (const proto::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_t()) Note(results.front(), attribute.t().data_type());
    // The results of a branch or a loop are the last of its body's.
    auto result = results.rbegin();
    const auto& outputs = attribute.g().output();
    for (auto y = outputs.rbegin(); y != outputs.rend() && result != results.rend(); ++y) {
      Note(*result++, y->type().tensor_type().elem_type());
    }
  }
  return results;
}

}  // namespace cotangent::onnx
