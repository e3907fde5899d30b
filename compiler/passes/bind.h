// The first pass: fixes what a function leaves open until it runs. Internal.

#ifndef COTANGENT_COMPILER_PASSES_BIND_H_
#define COTANGENT_COMPILER_PASSES_BIND_H_

#include "cotangent/compiler/function.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent {

// Gives every symbol its size and `is_training` its value, inlines calls, and checks each node
// again. `binding` has every symbol that the nodes use. The bodies of loops and branches only have
// those symbols substituted: each is a function of its own. One that is wrong at these sizes
// throws only if it runs.
Function Bind(const Function& function, const Binding& binding, bool training);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_BIND_H_
