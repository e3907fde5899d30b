#include "cotangent/graph/passes/dependencies.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

std::vector<NodeId> NodesBehind(const Ir& ir, std::span<const ValueId> values, NodeId first,
                                std::span<const ValueId> given) {
  const absl::flat_hash_set<ValueId> stops(given.begin(), given.end());
  absl::flat_hash_set<NodeId> seen;
  std::vector<ValueId> pending(values.begin(), values.end());
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    const NodeId producer = ir.value(value).producer;
    if (producer < first || stops.contains(value) || !seen.insert(producer).second) continue;
    const std::vector<ValueId>& inputs = ir.node(producer).inputs;
    pending.insert(pending.end(), inputs.begin(), inputs.end());
  }
  std::vector<NodeId> nodes(seen.begin(), seen.end());
  std::ranges::sort(nodes);
  return nodes;
}

std::vector<NodeId> NodesInUse(const Ir& ir, std::span<const NodeId> nodes,
                               std::span<const ValueId> values) {
  absl::flat_hash_set<ValueId> read(values.begin(), values.end());
  SymbolSet symbols;
  const auto is_read = [&](ValueId id) { return read.contains(id); };
  const auto is_mentioned = [&](const Dim& symbol) {
    return symbols.contains(*SymbolName(symbol));
  };
  std::vector<NodeId> used;
  for (const NodeId id : std::views::reverse(nodes)) {
    const Node& node = ir.node(id);
    if (node.op->defines_symbols ? std::ranges::none_of(AttributeDims(node), is_mentioned)
                                 : std::ranges::none_of(node.outputs, is_read)) {
      continue;
    }
    used.push_back(id);
    read.insert(node.inputs.begin(), node.inputs.end());
    CollectFreeSymbols(ir, node, symbols);
  }
  std::ranges::reverse(used);
  return used;
}

std::vector<ValueId> OuterValues(const Ir& ir, std::span<const NodeId> nodes,
                                 std::span<const ValueId> results) {
  std::vector<ValueId> outer;
  const auto note = [&](std::span<const ValueId> used) {
    for (const ValueId id : used) {
      if (!std::ranges::binary_search(nodes, ir.value(id).producer)) outer.push_back(id);
    }
  };
  for (const NodeId id : nodes) note(ir.node(id).inputs);
  note(results);
  std::ranges::sort(outer);
  outer.erase(std::unique(outer.begin(), outer.end()), outer.end());
  return outer;
}

Dims AttributeDims(const Node& node) {
  Dims all;
  for (const auto& [name, attribute] : node.attributes) {
    if (const Dim* dim = std::get_if<Dim>(&attribute)) all.push_back(*dim);
    if (const Dims* dims = std::get_if<Dims>(&attribute)) {
      all.insert(all.end(), dims->begin(), dims->end());
    }
  }
  return all;
}

void CollectFreeSymbols(const Ir& ir, const Node& node, SymbolSet& symbols) {
  CollectSymbols(AttributeDims(node), symbols);
  for (const RegionId id : node.regions) {
    const Region& region = ir.region(id);
    SymbolSet used;
    for (const ValueId parameter : region.parameters) {
      CollectSymbols(ir.value(parameter).type.shape, used);
    }
    for (const NodeId inner : region.nodes) CollectFreeSymbols(ir, ir.node(inner), used);
    for (const std::string& symbol : used) {
      const SymbolSource* source = ir.FindSymbol(symbol);
      if (!source || source->region != id) symbols.insert(symbol);
    }
  }
}

}  // namespace cotangent
