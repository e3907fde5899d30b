#include "cotangent/compiler/row_chain.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cotangent/compiler/passes/narrow_operands.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {

std::vector<ValueId> RowChain::ValuesOf(const std::vector<Operand>& operands) {
  std::vector<ValueId> values(operands.size());
  std::ranges::transform(operands, values.begin(), &Operand::value);
  return values;
}

TensorType RowChain::PartOf(TensorType type, int axis, int64_t count) const {
  if (axis >= 0) type.shape[axis] = type.shape[axis].value() / rows * count;
  return type;
}

Function RowChain::Tile(const Ir& ir, int64_t count) const {
  const std::shared_ptr<Ir> tile = Ir::Create(Ir::Purpose::kCompiled);
  Function function{tile};
  // One value may be read along several axes.
  std::map<Operand, ValueId> copies;
  for (const Operand& input : inputs) {
    const Value& value = ir.value(input.value);
    copies[input] = tile->AddSource({value.name, PartOf(value.type, input.axis, count),
                                     VariableKind::kPlaceholder})
                        .id();
    function.inputs.push_back(copies[input]);
  }
  for (const auto& [id, split] : members) {
    const Node& original = ir.node(id);
    Node node = {original.op, {}, original.attributes, {}, original.location};
    for (size_t i = 0; i < original.inputs.size(); ++i)
      node.inputs.push_back(copies.at({original.inputs[i], split.inputs[i]}));
    if (const SDVariable x = tile->Handle(node.inputs[0]);
        split.outputs[0] == kSummed && original.op->name == ops::kSum && IsShortFloat(x.dtype())) {
      node.inputs[0] = CastNode(x, DataType::kFloat32).id();
    }
    // Of the ops that can be split, only those with this attribute state the size of a split axis.
    if (const auto shape = node.attributes.find("shape"); shape != node.attributes.end())
      shape->second = PartOf(ir.value(original.outputs[0]).type, split.outputs[0], count).shape;
    const Variables results = tile->AddNode(std::move(node), {&NameOf({ir, original}), 1});
    for (size_t i = 0; i < results.size(); ++i)
      copies[{original.outputs[i], split.outputs[i]}] = results[i].id();
  }
  for (const Operand& output : outputs) function.outputs.push_back(copies.at(output));
  return function;
}

}  // namespace cotangent
