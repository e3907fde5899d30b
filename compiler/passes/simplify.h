// The pass that removes needless work from a function of primitives. Internal.

#ifndef COTANGENT_COMPILER_PASSES_SIMPLIFY_H_
#define COTANGENT_COMPILER_PASSES_SIMPLIFY_H_

#include "cotangent/compiler/function.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Drops ops that do nothing, folds constants with `evaluate`, and merges common subexpressions. No
// rewrite changes a result, NaN and infinity included, except that a cube is rounded twice. All
// sizes are known.
Function Simplify(const Function& function, const HostKernel& evaluate);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_SIMPLIFY_H_
