// What the control-flow ops share. Internal.

#ifndef COTANGENT_OPS_CONTROL_REGION_RULES_H_
#define COTANGENT_OPS_CONTROL_REGION_RULES_H_

#include <string_view>

#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

Variables Parameters(const NodeView& op, int region);
Variables Results(const NodeView& op, int region);

// `what` names `given`, and `like` says where `expected` comes from.
void RequireLike(const Variables& given, const Types& expected, std::string_view what,
                 std::string_view like);
// The same for types and ranks alone.
void RequireRanksLike(const Variables& given, const Types& expected, std::string_view what,
                      std::string_view like);
void RequireBoolScalar(const SDVariable& condition);

// The type of a result of that region as seen from outside, with `kOwnSize` for each size that
// depends on the region's own values.
TensorType TypeOutside(const NodeView& op, int region, const SDVariable& result);

// How many of a node's last results are residuals. A file from before there were any has none.
inline AttributeSpec ResidualsAttribute() { return {"residuals", AttributeType::kInt, int64_t{0}}; }
int ResidualCount(const NodeView& op);
// For a type rule: refuses a count that is more than the results.
void CheckResidualCount(const NodeView& op, size_t results);

// A cotangent with its symbolic zero made real, since a region has to return something.
SDVariable OrZeros(const SDVariable& cotangent, const SDVariable& primal);

// `given`, each held to the shape of its type in every run. `RequireLike` has passed them.
Variables ShapedLike(Variables given, const Types& types);

// Takes out of the graph the updates of state from number `first` on, which a body has made.
std::vector<StateUpdate> TakeUpdates(Ir& ir, size_t first);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_REGION_RULES_H_
