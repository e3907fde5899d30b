// The frame of every pass that makes one function of another. Internal.

#ifndef COTANGENT_COMPILER_PASSES_REBUILD_H_
#define COTANGENT_COMPILER_PASSES_REBUILD_H_

#include "absl/functional/function_ref.h"
#include "cotangent/compiler/function.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Adds to `ir` what is to stand for the outputs of `original`. `node` is that node, with the values
// of `ir` as its inputs.
using EmitNode = absl::FunctionRef<Variables(Ir& ir, Node node, const NodeView& original)>;

// Goes through the nodes that a function needs, in order, and builds a graph of their own from what
// `emit` makes of each. Symbols take their values in `binding`, and constants become literals.
Function Rebuild(const Function& function, const Binding& binding, EmitNode emit);

// Adds the node as it is, under that name. Its inputs have the types of the original's.
Variables CopyNode(Ir& ir, Node node, const NodeView& original, const std::string& name);

// The name that labels a node's errors.
const std::string& NameOf(const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_REBUILD_H_
