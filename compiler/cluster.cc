#include "cotangent/compiler/cluster.h"

#include <algorithm>

#include "cotangent/core/lists.h"

namespace cotangent {

std::vector<NodeId> Cluster::Nodes() const {
  std::vector<NodeId> nodes;
  if (chain) {
    for (const RowChain::Member& member : chain->members) nodes.push_back(member.node);
  }
  if (prologue) nodes = prologue->nodes;
  if (anchor) nodes.push_back(*anchor);
  if (reshape) nodes.push_back(*reshape);
  return epilogue ? Joined(nodes, epilogue->nodes) : nodes;
}

bool Cluster::IsOutput(ValueId id) const { return std::ranges::count(outputs, id) > 0; }

}  // namespace cotangent
