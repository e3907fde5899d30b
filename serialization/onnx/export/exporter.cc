#include "cotangent/serialization/onnx/export/exporter.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/serialization/onnx/export/emitters.h"
#include "cotangent/serialization/onnx/export/imported_ops.h"
#include "cotangent/serialization/onnx/export/quantized.h"

namespace cotangent::onnx {
namespace {

// A smaller constant is a node, so that no importer takes it for a weight.
constexpr int64_t kLeastInitializerBytes = 1 << 16;

const Emitter* FindEmitter(std::string_view op) {
  static const auto& kTable = *new auto([] {
    std::map<std::string_view, Emitter> table;
    for (const auto family :
         {ArrayEmitters, ControlFlowEmitters, ElementwiseEmitters, LayerEmitters,
          QuantizationEmitters, RecurrentEmitters, ReductionEmitters}) {
      for (const Emitter& emitter : family()) table.emplace(emitter.op, emitter);
    }
    return table;
  }());
  const auto entry = kTable.find(op);
  return entry == kTable.end() ? nullptr : &entry->second;
}

// Empty unless the node reads dequantised values in a way that has a form of its own.
Names EmitOnDequantized(const Site& site) {
  static const auto& kEmitters = *new Emitters(DequantizedOperandEmitters());
  const auto emitter = std::ranges::find(kEmitters, site.descriptor().name, &Emitter::op);
  return emitter == kEmitters.end() ? Names() : emitter->emit(site);
}

DataType WideType(DataType dtype) {
  if (dtype == DataType::kBFloat16) return DataType::kFloat32;
  if (dtype == DataType::kUInt32) return DataType::kInt64;
  return !IsFloat(dtype) && SizeOf(dtype) < 4 ? DataType::kInt32 : dtype;
}

// The type that an input is given to ONNX's op in. A select's condition stays as it is.
DataType WideTypeOf(const NodeView& op, int input) {
  const bool stays = input == 0 && op.Is(ops::kSelect);
  return stays ? op.input(input).dtype() : WideType(op.input(input).dtype());
}

// The values of one graph: the user's, or the expansion of one of its nodes.
class Walk {
 public:
  Walk(const Ir& ir, Builder& builder) : ir_(ir), builder_(builder) {}

  void Bind(ValueId id, Name name);
  Names NamesOf(std::span<const ValueId> ids) const;

  using Observer = std::function<void(const Node&)>;

  // Exports those of the region's nodes that the results need, calling the observers around each.
  Names Run(const Region& region, const std::vector<ValueId>& results, const Observer& before = {},
            const Observer& after = {});

 private:
  class NodeSite;

  Names Emit(const Node& node);
  Names EmitWidened(const NodeSite& site);
  Names Emit(const Expansion& expansion, const Names& inputs);

  const Ir& ir_;
  Builder& builder_;
  std::unordered_map<ValueId, Name> names_;
  std::set<ValueId> used_;
};

class Walk::NodeSite final : public Site {
 public:
  NodeSite(Walk& walk, const Node& exported)
      : Site({walk.ir_, exported}, walk.builder_, walk.NamesOf(exported.inputs)), walk_(walk) {}

  bool IsUsed(int output) const override { return walk_.used_.contains(node().outputs[output]); }
  Name NameOf(const SDVariable& x) const override { return walk_.names_.at(x.id()); }

  std::vector<Port> Inline(int index, const Names& arguments) const override {
    const Region& body = region(index);
    for (size_t i = 0; i < body.parameters.size(); ++i)
      walk_.Bind(body.parameters[i], arguments[i]);
    const Names names = walk_.Run(body, body.results);
    std::vector<Port> ports(names.size());
    std::ranges::transform(names, body.results, ports.begin(), [&](const Name& name, ValueId id) {
      return Port{name, ir().value(id).type};
    });
    return ports;
  }

  Name Rewrite(const Rewriting& rewriting) const override {
    const auto rule = [&](const NodeView&, const Variables& x) { return Variables{rewriting(x)}; };
    return walk_.Emit(Expand(*this, rule), in).front();
  }

 private:
  Walk& walk_;
};

void Walk::Bind(ValueId id, Name name) {
  const Dims& shape = ir_.value(id).type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (ir_.OwnsSize(id, axis)) builder_.DefineSymbol(*SymbolName(shape[axis]), name, axis);
  }
  names_[id] = std::move(name);
}

Names Walk::NamesOf(std::span<const ValueId> ids) const {
  Names names(ids.size());
  std::ranges::transform(ids, names.begin(), [&](ValueId id) { return names_.at(id); });
  return names;
}

Names Walk::Run(const Region& region, const std::vector<ValueId>& results, const Observer& before,
                const Observer& after) {
  const std::vector<NodeId> nodes = NodesInUse(ir_, region.nodes, results);
  used_.insert(results.begin(), results.end());
  SymbolSet symbols;
  for (const NodeId id : nodes) {
    used_.insert(ir_.node(id).inputs.begin(), ir_.node(id).inputs.end());
    CollectFreeSymbols(ir_, ir_.node(id), symbols);
  }
  for (const std::string& symbol : symbols) {
    const SymbolSource* source = IsOwnSize(symbol) ? ir_.FindSymbol(symbol) : nullptr;
    if (source) used_.insert(source->value);
  }
  for (const NodeId id : nodes) {
    const Node& node = ir_.node(id);
    if (before) before(node);
    const Names outputs = Emit(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) Bind(node.outputs[i], outputs[i]);
    if (after) after(node);
  }
  return NamesOf(results);
}

Names Walk::Emit(const Node& node) {
  const NodeSite site(*this, node);
  if (Names names = EmitOnDequantized(site); !names.empty()) return names;
  if (const Emitter* emitter = FindEmitter(node.op->name)) {
    for (int i = 0; i < site.input_count() && emitter->takes != kAnyType; ++i) {
      if (WideTypeOf(site, i) != site.input(i).dtype()) return EmitWidened(site);
    }
    if (Names names = emitter->emit(site); names.size() == node.outputs.size()) return names;
  }
  std::string label = node.op->name;
  if (node.op->is_composite()) {
    std::optional<Expansion> expansion;
    try {
      expansion = Expand(site, Decompose);
    } catch (const Error&) {
      label += " with sizes that are not fixed";
    }
    if (expansion) return Emit(*expansion, site.in);
  } else if (FindEmitter(node.op->name)) {
    label += " with settings that are not fixed";
  }
  return builder_.AddAll({.op = label, .inputs = site.in, .unsupported = true},
                         node.outputs.size());
}

Names Walk::EmitWidened(const NodeSite& site) {
  const auto widened = [&](const NodeView& op, Variables x) {
    for (int i = 0; i < site.input_count(); ++i) x[i] = Cast(x[i], WideTypeOf(site, i));
    Variables y = Reapply(op, x);
    for (int i = 0; i < site.output_count(); ++i) y[i] = Cast(y[i], site.output(i).dtype());
    return y;
  };
  return Emit(Expand(site, widened), site.in);
}

Names Walk::Emit(const Expansion& expansion, const Names& inputs) {
  Walk inner(*expansion.ir, builder_);
  for (size_t i = 0; i < inputs.size(); ++i) inner.Bind(expansion.inputs[i].id(), inputs[i]);
  return inner.Run(expansion.ir->region(kRootRegion), IdsOf(expansion.outputs));
}

// A size is read from an input that is needed anyway, if one has it.
void DefineSizes(const Ir& ir, const std::vector<ValueId>& outputs, Builder& builder) {
  const std::vector<NodeId> nodes = NodesInUse(ir, ir.region(kRootRegion).nodes, outputs);
  for (const std::vector<ValueId>& ids : {ir.sources(), OuterValues(ir, nodes, outputs)}) {
    for (const ValueId id : std::views::reverse(ids)) {
      const Value& source = ir.value(id);
      for (int axis = 0; axis < source.type.rank(); ++axis) {
        if (const auto symbol = SymbolName(source.type.shape[axis])) {
          builder.DefineSymbol(*symbol, source.name, axis);
        }
      }
    }
  }
}

}  // namespace

PlainGraph Export(const Ir& ir, const std::vector<ValueId>& outputs, bool keep_inputs) {
  PlainGraph graph;
  Builder builder(graph, ir.names());
  Walk walk(ir, builder);
  for (const ValueId id : ir.sources()) {
    const Value& source = ir.value(id);
    walk.Bind(id, source.name);
    if (!source.array) {
      graph.inputs.push_back({source.name, source.type});
    } else if (source.kind == VariableKind::kVariable ||
               source.array->bytes() >= kLeastInitializerBytes) {
      graph.initializers.emplace_back(source.name, *source.array);
    } else {
      graph.nodes.push_back({"Constant", {}, {source.name}, {{"value", *source.array}}});
    }
  }
  DefineSizes(ir, outputs, builder);

  // Each value's last node takes the value's name. One that merely passes another on needs a node.
  std::map<Name, Name> new_names;
  const auto open_scope = [&](const Node& node) {
    if (!node.outputs.empty()) builder.set_prefix(ir.value(node.outputs[0]).name + '/');
  };
  ImportedOps imported(ir);
  const auto name_of = [&](ValueId id) { return walk.NamesOf({&id, 1}).front(); };
  const auto name_outputs = [&](const Node& node) {
    for (const ValueId id : node.outputs) {
      Name name = imported.Emit(id, name_of, builder).value_or(name_of(id));
      if (name.empty()) continue;
      if (ir.names().Find(name) || new_names.contains(name)) name = builder.Add("Identity", {name});
      new_names[name] = ir.value(id).name;
      walk.Bind(id, name);
    }
  };
  walk.Run(ir.region(kRootRegion), Joined(outputs, imported.inputs()), open_scope, name_outputs);
  Rename(graph, new_names);
  for (const ValueId id : outputs) {
    const Value& value = ir.value(id);
    if (std::ranges::count(graph.outputs, value.name, &Port::name) > 0) continue;
    graph.outputs.push_back({value.name, value.type});
  }
  Prune(graph, keep_inputs);
  for (const auto& [name, array] : graph.initializers) {
    if (graph.packed.contains(name)) continue;
    const Value& source = ir.value(ir.Find(name));
    if (source.kind == VariableKind::kVariable && CanBeFed(source)) {
      graph.inputs.push_back({name, source.type});
    }
  }
  RequireSupport(graph);
  return graph;
}

}  // namespace cotangent::onnx
