#include "cotangent/compiler/target.h"

#include <algorithm>
#include <utility>

#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/core/storage/convert.h"

namespace cotangent {

KernelTable::KernelTable(std::initializer_list<KernelRules (*)()> families) {
  for (const auto family : families) {
    for (KernelRule& rule : family()) rules_[rule.op.name()].push_back(std::move(rule));
  }
}

const KernelRules& KernelTable::For(const OpDescriptor& op) const {
  const auto entry = rules_.find(op.name);
  return entry == rules_.end() ? none_ : entry->second;
}

const KernelRule* Target::FindRule(const NodeView& op) const {
  if (!kernels) return nullptr;
  const KernelRules& rules = kernels->For(op.descriptor());
  const bool may_be_empty = takes_empty_arrays && !op.descriptor().is_composite();
  if (rules.empty() || (!may_be_empty && HasEmptyArray(op))) return nullptr;
  const auto rule = std::ranges::find_if(rules, [&](const KernelRule& x) { return x.accepts(op); });
  return rule == rules.end() ? nullptr : &*rule;
}

bool Target::Widens(const NodeView& op) const {
  if (!kernels || op.input_count() == 0) return false;
  if (!IsShortFloat(op.input().dtype())) return false;
  const OpDescriptor& forward = IsGradient(op) ? *op.descriptor().backward_of : op.descriptor();
  return (widens_products && forward.multiplies) ||
         std::ranges::any_of(kernels->For(op.descriptor()), &KernelRule::widens);
}

}  // namespace cotangent
