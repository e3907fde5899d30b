// Dependence through loops, branches and calls. Internal.

#ifndef COTANGENT_SPARSITY_CONTROL_RULES_H_
#define COTANGENT_SPARSITY_CONTROL_RULES_H_

#include <vector>

#include "cotangent/sparsity/block.h"

namespace cotangent::sparsity {

// Whether the node has regions, or is the result of a solver whose equation is a region.
bool FollowsRegions(const NodeView& op);

// For such a node. Only the `wanted` outputs are written, and the inputs that the caller `gives`
// may be taken.
Transfer ControlTransfer(Trace& trace, const NodeView& op, Binding& binding,
                         const std::vector<bool>& wanted, const std::vector<bool>& gives);

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_CONTROL_RULES_H_
