#include "cotangent/compiler/cluster.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "cotangent/core/lists.h"

namespace cotangent {

std::vector<NodeId> Cluster::Nodes() const {
  if (unrolled) return unrolled->nodes;
  std::vector<NodeId> nodes;
  if (chain) {
    for (const RowChain::Member& member : chain->members) nodes.push_back(member.node);
  }
  if (prologue) nodes = prologue->nodes;
  if (anchor) nodes.push_back(*anchor);
  if (reshape) nodes.push_back(*reshape);
  return epilogue ? Joined(nodes, epilogue->nodes) : nodes;
}

std::optional<ScalarOp> ScalarOpOf(const NodeView& op) {
  static const auto* const kByName = [] {
    auto* by_name = new std::map<std::string_view, ScalarOp>;
    for (int i = 0; i < kScalarOpCount; ++i) {
      by_name->emplace(NameOf(static_cast<ScalarOp>(i)), static_cast<ScalarOp>(i));
    }
    return by_name;
  }();
  const auto entry = kByName->find(op.descriptor().name);
  return entry == kByName->end() ? std::nullopt : std::optional(entry->second);
}

bool Cluster::IsOutput(ValueId id) const { return std::ranges::count(outputs, id) > 0; }

}  // namespace cotangent
