#include "cotangent/graph/passes/dependencies.h"

#include <algorithm>
#include <queue>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

std::vector<NodeId> NodesBehind(const Ir& ir, std::span<const ValueId> values, NodeId first,
                                std::span<const ValueId> given) {
  const absl::flat_hash_set<ValueId> stops(given.begin(), given.end());
  // A node comes after all that it reads. So a walk that always takes the latest pending node meets
  // the copies of one in a row, and goes through memory in order.
  std::priority_queue<NodeId> pending;
  const auto note = [&](std::span<const ValueId> used) {
    for (const ValueId value : used) {
      const NodeId producer = ir.value(value).producer;
      if (producer >= first && !stops.contains(value)) pending.push(producer);
    }
  };
  std::vector<NodeId> nodes;
  for (note(values); !pending.empty();) {
    const NodeId latest = pending.top();
    pending.pop();
    if (!nodes.empty() && nodes.back() == latest) continue;
    nodes.push_back(latest);
    note(ir.node(latest).inputs);
  }
  std::ranges::reverse(nodes);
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
                                 : std::ranges::none_of(node.outputs, is_read) &&
                                       std::ranges::none_of(node.own_sizes, is_mentioned)) {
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
