// The pass that lets scalar code write every output of a small function. Internal.

#ifndef COTANGENT_COMPILER_PASSES_SEPARATE_OUTPUTS_H_
#define COTANGENT_COMPILER_PASSES_SEPARATE_OUTPUTS_H_

#include "cotangent/compiler/function.h"

namespace cotangent {

// A small output that is an input, or that repeats another output, would take a step that copies
// it. Here it becomes a view, whose node an unrolled group can take in; and which otherwise changes
// nothing. The nodes are added to the function's own graph, which has to be a compiler's copy.
Function SeparateOutputs(Function function);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_SEPARATE_OUTPUTS_H_
