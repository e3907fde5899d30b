#include "cotangent/serialization/onnx/export/imported_ops.h"

#include <algorithm>
#include <utility>

#include "cotangent/graph/passes/dependencies.h"

namespace cotangent::onnx {
namespace {

std::vector<ValueId> Present(std::vector<ValueId> ids) {
  std::erase(ids, kNoValue);
  return ids;
}

// Whether the op still computes what the graph does, in a type that other runtimes have it in.
// Surgery may have put an adapter or an input among its nodes.
bool CanStandIn(const Ir& ir, const ImportedOp& op) {
  const std::vector<ValueId> inputs = Present(op.inputs);
  const std::vector<ValueId> outputs = Present(op.outputs);
  if (inputs.empty() || outputs.empty() || std::ranges::max(inputs) >= std::ranges::min(outputs) ||
      ir.value(inputs.front()).type.dtype != DataType::kFloat32) {
    return false;
  }
  const std::vector<NodeId> nodes = NodesBehind(ir, outputs, 0, inputs);
  return std::ranges::all_of(OuterValues(ir, nodes, outputs), [&](ValueId id) {
    return ir.value(id).kind == VariableKind::kConstant || std::ranges::count(inputs, id) > 0;
  });
}

PlainAttribute Plain(const Attribute& attribute) {
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return *integer;
  if (const auto* real = std::get_if<double>(&attribute)) return *real;
  const auto* list = std::get_if<NDArray>(&attribute);
  if (!list) {
    const auto* text = std::get_if<std::string>(&attribute);
    return text ? *text : "";
  }
  if (list->dtype() == DataType::kString) return list->ToStrings();
  if (IsFloat(list->dtype())) return list->ToVector<double>();
  return list->ToVector<int64_t>();
}

}  // namespace

ImportedOps::ImportedOps(const Ir& ir) {
  for (const ImportedOp& op : ir.record().imported_ops) {
    if (!CanStandIn(ir, op)) continue;
    for (const ValueId id : Present(op.inputs)) inputs_.push_back(id);
    for (const ValueId id : Present(op.outputs)) by_output_[id] = &op;
  }
}

std::optional<Name> ImportedOps::Emit(ValueId id, const std::function<Name(ValueId)>& name_of,
                                      Builder& builder) {
  const auto entry = by_output_.find(id);
  if (entry == by_output_.end()) return std::nullopt;
  const ImportedOp& op = *entry->second;
  Names& outputs = emitted_[&op];
  if (outputs.empty()) {
    PlainNode node{op.op};
    if (const size_t dot = op.op.rfind('.'); dot != std::string::npos) {
      node.domain = op.op.substr(0, dot);
      node.op = op.op.substr(dot + 1);
    }
    for (const ValueId input : op.inputs)
      node.inputs.push_back(input == kNoValue ? "" : name_of(input));
    for (const auto& [name, attribute] : op.attributes) node.attributes[name] = Plain(attribute);
    outputs = builder.AddAll(std::move(node), op.outputs.size());
  }
  return outputs[std::ranges::find(op.outputs, id) - op.outputs.begin()];
}

}  // namespace cotangent::onnx
