#include "cotangent/compiler/unrolling/rules.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {

ScalarArray UnrolledNode::Result(Scalars elements, int i) const {
  return ScalarArray::Of(op.output(i).dtype(), OutputShape(i), std::move(elements));
}

ScalarCode::Failure UnrolledNode::Failure(ErrorCode code, std::string before,
                                          std::string after) const {
  return {code, LabelOf(op.node(), name), std::move(before), std::move(after)};
}

double UnrollingCost::ScalarNs(const ScalarCodeSpeed& speed) const {
  constexpr double kInstructionsOfCall = 50;
  return (instructions + kInstructionsOfCall * calls) * speed.instruction_ns;
}

UnrollingCost& UnrollingCost::operator+=(const UnrollingCost& other) {
  instructions += other.instructions;
  calls += other.calls;
  step_ns += other.step_ns;
  element_ns += other.element_ns;
  return *this;
}

const UnrollingRule* FindUnrollingRule(const NodeView& op) {
  static const auto* const kRules = [] {
    auto* rules = new absl::flat_hash_map<std::string_view, UnrollingRule>;
    for (const auto family :
         {ArithmeticUnrollingRules, FactorizationUnrollingRules, MovementUnrollingRules}) {
      for (const UnrollingRule& rule : family()) rules->emplace(rule.op.name(), rule);
    }
    const UnrollingRule elementwise = rules->at(ops::kAdd.name());
    for (int i = 0; i < kScalarOpCount; ++i)
      rules->emplace(NameOf(static_cast<ScalarOp>(i)), elementwise);
    return rules;
  }();
  const auto entry = kRules->find(op.descriptor().name);
  return entry == kRules->end() ? nullptr : &entry->second;
}

int64_t ElementsOf(const SDVariable& x) {
  int64_t count = 1;
  for (const Dim& size : x.shape()) count *= size.value();
  return count;
}

}  // namespace cotangent
