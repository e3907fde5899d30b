#include "cotangent/compiler/passes/rebuild.h"

#include <array>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {

Function Rebuild(const Function& function, const Binding& binding, EmitNode emit) {
  const Ir& source = *function.ir;
  const std::shared_ptr<Ir> ir = Ir::Create(Ir::Purpose::kCompiled);
  ir->ShareWeightsOf(source);
  Cloner cloner(source, *ir, binding, {.defer_errors = true});
  const std::vector<NodeId> nodes = function.Nodes();

  Function rebuilt{.ir = ir, .overwrites = function.overwrites};
  for (const ValueId id : function.inputs) {
    const Value& input = source.value(id);
    const bool is_weight = input.kind == VariableKind::kVariable;
    const SDVariable copy = ir->AddSource({input.name, cloner.Translate(input.type),
                                           is_weight ? input.kind : VariableKind::kPlaceholder,
                                           is_weight ? input.array : std::nullopt});
    cloner.Map(id, copy.id());
    rebuilt.inputs.push_back(copy.id());
  }
  for (const ValueId id : OuterValues(source, nodes, function.Results())) {
    const Value& value = source.value(id);
    if (value.kind != VariableKind::kConstant) continue;
    const Node literal = {&ops::kLiteral.descriptor(), {}, {{"value", *value.array}}};
    cloner.Map({&id, 1}, ir->AddNode(literal, {&value.name, 1}));
  }
  for (const NodeId id : nodes) {
    const Node& node = source.node(id);
    cloner.Map(node.outputs, emit(*ir, cloner.Translate(node), {source, node}));
  }

  rebuilt.outputs = IdsOf(cloner.Lookup(function.outputs));
  for (const StateUpdate& update : function.updates) {
    const Variables sides = cloner.Lookup(std::array{update.variable, update.value});
    if (sides[0].type() != sides[1].type()) {
      Fail(ErrorCode::kShapeMismatch, "an update must keep the shape: ", sides[0], ", ", sides[1],
           ".");
    }
    rebuilt.updates.push_back({sides[0].id(), sides[1].id()});
  }
  return rebuilt;
}

Variables CopyNode(Ir& ir, Node node, const NodeView& original, const std::string& name) {
  if (!node.regions.empty()) return ir.AddNode(std::move(node), {&name, 1});
  return ir.AddCheckedNode(std::move(node), TypesOf(original.outputs()), name);
}

const std::string& NameOf(const NodeView& op) {
  const Node& node = op.node();
  return op.ir().value((node.outputs.empty() ? node.inputs : node.outputs).front()).name;
}

}  // namespace cotangent
