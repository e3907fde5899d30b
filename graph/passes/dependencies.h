// What values depend on: nodes, sources and symbols. Internal. No walk here recurses along a chain
// of nodes, so graphs of any depth are safe.

#ifndef COTANGENT_GRAPH_PASSES_DEPENDENCIES_H_
#define COTANGENT_GRAPH_PASSES_DEPENDENCIES_H_

#include <span>
#include <vector>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

// The nodes that `values` are computed from, in an order fit for running them. The walk does not
// enter regions, and goes neither below node `first` nor past the values in `given`.
std::vector<NodeId> NodesBehind(const Ir& ir, std::span<const ValueId> values, NodeId first = 0,
                                std::span<const ValueId> given = {});

// Those of `nodes`, which are in order and of one region, that `values` depend on: by their inputs,
// or by the symbols that they define.
std::vector<NodeId> NodesInUse(const Ir& ir, std::span<const NodeId> nodes,
                               std::span<const ValueId> values);

// The values that `nodes` and `results` use but `nodes` do not compute, in ascending order.
std::vector<ValueId> OuterValues(const Ir& ir, std::span<const NodeId> nodes,
                                 std::span<const ValueId> results);

// Every `Dim` among the node's attributes.
Dims AttributeDims(const Node& node);

// Adds the symbols that the node's attributes and regions use and do not themselves define.
void CollectFreeSymbols(const Ir& ir, const Node& node, SymbolSet& symbols);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_PASSES_DEPENDENCIES_H_
