#include "cotangent/compiler/unrolling/needed_nodes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {

std::vector<NeededNode> NeededNodes(const Ir& ir, std::span<const NodeId> nodes,
                                    std::span<const ValueId> results) {
  absl::flat_hash_set<ValueId> read(results.begin(), results.end());
  std::vector<NeededNode> needed;
  for (const NodeId id : std::views::reverse(nodes)) {
    const Node& node = ir.node(id);
    std::vector<bool> wanted;
    wanted.reserve(node.outputs.size());
    for (const ValueId output : node.outputs) wanted.push_back(read.contains(output));
    if (std::ranges::count(wanted, true) == 0) continue;
    needed.push_back({id, std::move(wanted)});
    read.insert(node.inputs.begin(), node.inputs.end());
  }
  std::ranges::reverse(needed);
  return needed;
}

std::vector<ValueId> NeededResults(const NodeView& op, int index, const std::vector<bool>& wanted) {
  const std::vector<ValueId>& all = op.region(index).results;
  const size_t states = CarriedCount(op);
  if (op.Is(ops::kWhile) && index == 0) return all;
  std::vector<ValueId> results;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i < states || wanted[i]) results.push_back(all[i]);
  }
  return results;
}

}  // namespace cotangent
