// What has to be computed for some values, and whether one plan can do it. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_NEEDS_H_
#define COTANGENT_EXECUTORS_RUNTIME_NEEDS_H_

#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// What some values of one region depend on, directly or through the sizes that they use.
struct Needs {
  Needs(const Ir& ir, RegionId region, std::span<const ValueId> results);

  // For each output of the node, whether it is among `values`.
  std::vector<bool> Wanted(const Node& node) const;

  std::vector<NodeId> nodes;  // In an order fit for running them.
  absl::flat_hash_set<ValueId> values;
  SymbolSet symbols;  // Those that the nodes mention.
  // Whether one of them is defined in the region.
  bool has_inner_symbols = false;
};

// The results that a region of a control-flow node has to compute for the `wanted` outputs.
std::vector<ValueId> ResultsToCompute(const NodeView& op, int region,
                                      const std::vector<bool>& wanted);

// Whether the regions of a control-flow node have sizes that depend on their own values, so that
// they are not one plan each.
bool HasStagedRegions(const NodeView& op, const std::vector<bool>& wanted);
// Whether the node cannot be a step of a plan: for that reason, or because it sizes its outputs.
bool SettlesSizes(const NodeView& op, const std::vector<bool>& wanted);

// The inputs of a control-flow node, less the constants that it captures. Its regions compile those
// in, and so can fold and pack them.
std::vector<ValueId> RunTimeInputs(const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_NEEDS_H_
