// What has to be computed of a region, given which outputs of its node are wanted. Internal.

#ifndef COTANGENT_COMPILER_UNROLLING_NEEDED_NODES_H_
#define COTANGENT_COMPILER_UNROLLING_NEEDED_NODES_H_

#include <span>
#include <vector>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

struct NeededNode {
  NodeId id;
  std::vector<bool> wanted;  // By output.
};

// Those of `nodes`, which are in order, that `results` depend on.
std::vector<NeededNode> NeededNodes(const Ir& ir, std::span<const NodeId> nodes,
                                    std::span<const ValueId> results);

// The results that region `index` of the node has to give: the verdict of a condition, the state of
// a loop, and those of the others that lead to wanted outputs.
std::vector<ValueId> NeededResults(const NodeView& op, int index, const std::vector<bool>& wanted);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_UNROLLING_NEEDED_NODES_H_
