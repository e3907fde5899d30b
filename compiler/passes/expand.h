// The pass that leaves only nodes that the target can run. Internal.

#ifndef COTANGENT_COMPILER_PASSES_EXPAND_H_
#define COTANGENT_COMPILER_PASSES_EXPAND_H_

#include "cotangent/compiler/function.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// Replaces each composite for which the target has no kernel by its decomposition, and puts casts
// around the 16-bit ops that the target computes in float32. All sizes are known.
Function ExpandComposites(const Function& function, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_EXPAND_H_
