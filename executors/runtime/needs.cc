#include "cotangent/executors/runtime/needs.h"

#include <algorithm>
#include <queue>
#include <string>

#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

bool IsJoined(const NodeView& op, int i) {
  return op.IsOneOf({ops::kScan, ops::kWhile}) && JoinedVector(op, i);
}

}  // namespace

Needs::Needs(const Ir& ir, RegionId region, std::span<const ValueId> results) {
  std::priority_queue<NodeId> pending;
  const auto need = [&](ValueId id) {
    const Value& value = ir.value(id);
    if (values.insert(id).second && value.region == region && value.producer != kNoNode)
      pending.push(value.producer);
  };
  std::ranges::for_each(results, need);
  while (!pending.empty()) {
    const NodeId latest = pending.top();
    pending.pop();
    if (!nodes.empty() && nodes.back() == latest) continue;
    nodes.push_back(latest);
    std::ranges::for_each(ir.node(latest).inputs, need);
    SymbolSet mentioned;
    CollectFreeSymbols(ir, ir.node(latest), mentioned);
    for (const std::string& symbol : mentioned) {
      if (!symbols.insert(symbol).second || !IsValueSymbol(symbol)) continue;
      const SymbolSource& source = *ir.FindSymbol(symbol);
      if (source.region != region) continue;
      has_inner_symbols = true;
      need(source.value);
    }
  }
  std::ranges::reverse(nodes);
}

std::vector<bool> Needs::Wanted(const Node& node) const {
  std::vector<bool> wanted(node.outputs.size());
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = values.contains(node.outputs[i]);
  return wanted;
}

std::vector<ValueId> ResultsToCompute(const NodeView& op, int region,
                                      const std::vector<bool>& wanted) {
  const std::vector<ValueId>& all = op.region(region).results;
  if (op.Is(ops::kWhile) && region == 0) return all;
  std::vector<ValueId> results;
  for (int i = 0; i < std::ssize(all); ++i) {
    if (i >= CarriedCount(op) && !wanted[i]) continue;
    results.push_back(IsJoined(op, i) ? *JoinedVector(op, i) : all[i]);
  }
  return results;
}

bool HasStagedRegions(const NodeView& op, const std::vector<bool>& wanted) {
  const Ir& ir = op.ir();
  for (int i = 0; i < std::ssize(BodyOf(op).results); ++i) {
    if (wanted[i] && IsJoined(op, i)) return true;
  }
  for (int index = 0; index < op.descriptor().regions; ++index) {
    const auto owns_sizes = [&](ValueId id) { return ir.OwnsSizes(id); };
    if (std::ranges::any_of(op.region(index).parameters, owns_sizes)) return true;
    const Needs needs(ir, op.node().regions[index], ResultsToCompute(op, index, wanted));
    const auto settles_sizes = [&](NodeId id) {
      const Node& node = ir.node(id);
      return !node.regions.empty() && SettlesSizes({ir, node}, needs.Wanted(node));
    };
    if (needs.has_inner_symbols || std::ranges::any_of(needs.nodes, settles_sizes)) return true;
  }
  return false;
}

bool SettlesSizes(const NodeView& op, const std::vector<bool>& wanted) {
  for (int i = 0; i < op.output_count(); ++i) {
    if (wanted[i] && op.ir().OwnsSizes(op.node().outputs[i])) return true;
  }
  return HasStagedRegions(op, wanted);
}

std::vector<ValueId> RunTimeInputs(const NodeView& op) {
  std::vector<ValueId> inputs = op.node().inputs;
  const auto is_constant = [&](ValueId id) {
    const SDVariable x = op.ir().Handle(id);
    return x.kind() == VariableKind::kConstant || x.op() == ops::kLiteral;
  };
  inputs.erase(std::remove_if(inputs.begin() + op.node().operand_count, inputs.end(), is_constant),
               inputs.end());
  return inputs;
}

}  // namespace cotangent
