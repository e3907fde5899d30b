// The reverse sweep, for the library's own use. Here a cotangent that is zero stays symbolic.

#ifndef COTANGENT_AUTODIFF_REVERSE_H_
#define COTANGENT_AUTODIFF_REVERSE_H_

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Adds the nodes that pull `cotangents` of `outputs` back to `wrt`, in the current region.
Variables Backpropagate(const Variables& outputs, const Variables& cotangents,
                        const Variables& wrt);

// The same through one node, by its own rule: the cotangents of the inputs that are `wanted`.
Variables PullBackThrough(const NodeView& op, Variables cotangents, std::vector<bool> wanted);

// Computes a composite's outputs from `inputs` with other ops. It lives here because the
// decomposition of a fused gradient is found by differentiating.
Variables Decompose(const NodeView& op, const Variables& inputs);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_REVERSE_H_
