#include "cotangent/sparsity/rules.h"

#include <algorithm>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent::sparsity {
namespace {

bool HasDerivative(const NodeView& op) {
  const auto is_float = [](const SDVariable& y) { return IsFloat(y.dtype()); };
  return op.descriptor().differentiable && std::ranges::any_of(op.outputs(), is_float);
}

}  // namespace

std::vector<SetId>& Flow::TakeFirst() const {
  if (may_take_first) {
    out().swap(inputs[0]->sets);
  } else {
    out() = in();
  }
  return out();
}

Transfer FindTransfer(const NodeView& op) {
  static const auto* const kRules = [] {
    auto* rules = new absl::flat_hash_map<std::string_view, Rule>;
    for (const auto family : {IndexingRules, MovementRules, ProductRules}) {
      for (const Rule& rule : family()) rules->emplace(rule.op.name(), rule);
    }
    return rules;
  }();
  const OpDescriptor& descriptor = op.descriptor();
  if (const auto entry = kRules->find(descriptor.name); entry != kRules->end())
    return entry->second.prepare(op);
  if (descriptor.elementwise || op.IsOneOf({ops::kKink, ops::kStraightThrough}))
    return ElementwiseTransfer(op);
  return HasDerivative(op) ? nullptr : DenseTransfer(op);
}

Transfer DenseTransfer(const NodeView& op) {
  std::vector<int64_t> counts;
  std::vector<bool> depends;
  for (const SDVariable& y : op.outputs()) {
    counts.push_back(ElementCount(TracedShape(y)));
    depends.push_back(op.descriptor().differentiable && IsFloat(y.dtype()));
  }
  return [counts, depends, reads = HasDerivative(op)](const Flow& flow) {
    SetId all = kIndependent;
    for (const Traced* input : flow.inputs) {
      if (reads) all = flow.sets.Union(all, flow.sets.Union(input->sets));
    }
    for (int i = 0; i < std::ssize(counts); ++i)
      flow.out(i).assign(counts[i], depends[i] ? all : kIndependent);
  };
}

bool IsStatic(const NodeView& op) {
  const auto is_known = [&](ValueId id) { return AllConstant(op.ir().value(id).type.shape); };
  return std::ranges::all_of(op.node().inputs, is_known) &&
         std::ranges::all_of(op.node().outputs, is_known) && AllConstant(AttributeDims(op.node()));
}

}  // namespace cotangent::sparsity
