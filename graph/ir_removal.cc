// The members of `Ir` that take back what has been built. The tables only grow, so they mark values
// as dropped and unlist nodes.

#include <algorithm>
#include <exception>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {

void Ir::ForgetValue(ValueId id) {
  if (names_.Find(values_[id].name) == id) names_.Erase(values_[id].name);
  for (int axis = 0; axis < values_[id].type.rank(); ++axis) {
    if (OwnsSize(id, axis)) symbols_.erase(std::string(*SymbolName(values_[id].type.shape[axis])));
  }
  values_[id].region = kDropped;
}

void Ir::ForgetNode(NodeId id) {
  const Node& node = nodes_[id];
  for (const ValueId output : node.outputs) ForgetValue(output);
  for (const RegionId inner : node.regions) DropRegion(inner);
  if (!node.op->defines_symbols) return;
  for (const Dim& symbol : AttributeDims(node)) symbols_.erase(std::string(*SymbolName(symbol)));
}

void Ir::DropRegion(RegionId id) {
  for (const ValueId parameter : regions_[id].parameters) ForgetValue(parameter);
  for (const NodeId part : regions_[id].nodes) ForgetNode(part);
}

void Ir::Undo(const Extension& extension) {
  const Node& node = nodes_[extension.id] = extension.before;
  for (size_t i = 0; i < node.regions.size(); ++i) {
    regions_[node.regions[i]].nodes.resize(extension.node_counts[i]);
    regions_[node.regions[i]].results.resize(extension.result_counts[i]);
  }
}

void Ir::DropUnused(NodeId first, std::span<const ValueId> keep) {
  std::vector<NodeId>& listed = regions_[current_].nodes;
  const auto candidates = std::ranges::lower_bound(listed, first);
  const std::vector<NodeId> needed = NodesInUse(*this, {candidates, listed.end()}, keep);
  bool drops_paths = false;
  for (const NodeId id : std::span(candidates, listed.end())) {
    if (std::ranges::binary_search(needed, id)) continue;
    ForgetNode(id);
    for (const ValueId output : nodes_[id].outputs)
      drops_paths |= !record_.paths.Of(output).empty();
  }
  if (drops_paths) {
    const ModulePaths before = std::exchange(record_.paths, {});
    for (const ModulePath& path : before.all()) {
      if (values_[path.value].region != kDropped) record_.paths.Add(path);
    }
  }
  listed.erase(candidates, listed.end());
  listed.insert(listed.end(), needed.begin(), needed.end());
}

Ir::Transaction::Transaction(Ir& ir)
    : ir_(ir),
      first_value_(ir.value_count()),
      first_node_(ir.node_count()),
      updates_(ir.record_.state_updates.size()),
      extensions_(ir.extensions_.size()),
      exceptions_(std::uncaught_exceptions()) {
  ++ir.transactions_;
}

Ir::Transaction::~Transaction() {
  const absl::Cleanup end = [this] {
    if (--ir_.transactions_ == 0) ir_.extensions_.clear();
  };
  if (std::uncaught_exceptions() == exceptions_) return;
  for (; ir_.extensions_.size() > extensions_; ir_.extensions_.pop_back())
    ir_.Undo(ir_.extensions_.back());
  // Among these are the parameters of regions that no node has taken.
  for (ValueId id = first_value_; id < ir_.value_count(); ++id) {
    if (ir_.value(id).kind == VariableKind::kComputed) ir_.ForgetValue(id);
  }
  for (NodeId id = first_node_; id < ir_.node_count(); ++id) ir_.ForgetNode(id);
  std::vector<NodeId>& listed = ir_.regions_[ir_.current_].nodes;
  listed.erase(std::ranges::lower_bound(listed, first_node_), listed.end());
  ir_.record_.state_updates.resize(updates_);
  for (std::vector<ValueId>* marked : {&ir_.record_.losses, &ir_.record_.outputs})
    std::erase_if(*marked, [this](ValueId id) { return ir_.value(id).region == kDropped; });
}

}  // namespace cotangent
