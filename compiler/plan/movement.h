#ifndef COTANGENT_COMPILER_PLAN_MOVEMENT_H_
#define COTANGENT_COMPILER_PLAN_MOVEMENT_H_

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Lowers a node that only rearranges elements, to a view where one will do and to copies otherwise.
// Returns false, and does nothing, for any other node.
bool LowerMovement(PlanBuilder& plan, const NodeView& op);

// The memory order that suits a result made from these tensors, which have its rank: that of the
// first one that is not a broadcast. This is how a layout spreads through a network.
AxisOrder InheritedOrder(const Tensors& tensors);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PLAN_MOVEMENT_H_
