#include "cotangent/autodiff/derivation.h"

#include <set>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {

void RequireDifferentiable(const Ir& ir, const Variables& variables) {
  for (const SDVariable& x : variables) {
    ir.CheckVisible(ir.IdOf(x));
    if (!IsFloat(x.dtype())) {
      Fail(ErrorCode::kNotDifferentiable, "only floats have gradients, but ", x, ".");
    }
  }
}

Variables Derive(Ir& ir, std::string_view scope, const std::function<Variables()>& build) {
  const NodeId first = ir.node_count();
  const ValueId first_value = ir.value_count();
  const Ir::Transaction transaction(ir);
  const absl::Cleanup leave_scope = [&, outer = ir.names().scope] { ir.names().scope = outer; };
  ir.names().scope += scope;

  Variables results = build();
  std::set<ValueId> claimed;
  for (SDVariable& result : results) {
    if (result.id() < first_value || !claimed.insert(result.id()).second) {
      result = Identity({result, {}});
    }
  }
  ir.DropUnused(first, IdsOf(results));
  return results;
}

Variables OrZeros(Variables derivatives, const Variables& primals) {
  for (size_t i = 0; i < primals.size(); ++i) derivatives[i] = OrZeros(derivatives[i], primals[i]);
  return derivatives;
}

}  // namespace cotangent
