// Errors as nodes, for a branch or a loop's body that is wrong only if it runs. Internal.

#ifndef COTANGENT_GRAPH_FAILURE_H_
#define COTANGENT_GRAPH_FAILURE_H_

#include "cotangent/core/error.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Adds a `fail` node: a value of that type, whose computation throws `error`.
SDVariable AddFailure(Ir& ir, const TensorType& type, const Error& error);

// The error of such a node.
Error FailureOf(const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_FAILURE_H_
