// Forward-mode and vectorisation rules that whole classes of ops share. Internal.

#ifndef COTANGENT_OPS_RULES_TRANSFORM_RULES_H_
#define COTANGENT_OPS_RULES_TRANSFORM_RULES_H_

#include <functional>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/cloner.h"

namespace cotangent {

// For an op that is linear in its float inputs taken together: the op, applied to their tangents.
Variables LinearTangent(const ForwardNode& op);

// For an op that is linear in each input while the others stay fixed: the product rule.
Variables MultilinearTangent(const ForwardNode& op);

// The sum of `term` over the inputs that have a tangent, at the shape of the one output.
Variables SumOverInputs(const ForwardNode& op, const std::function<SDVariable(int input)>& term);

// For an op that treats the leading axes of all its inputs alike, as a batch.
Variables BatchOverLeadingAxes(const BatchedNode& op);

// The same, for an op whose attribute "axis" or "axes" counts from the start or from the end.
Variables BatchByShiftingAxes(const BatchedNode& op);

// For an op that broadcasts its inputs' leading axes. An input without the batch stays so.
Variables BatchByBroadcasting(const BatchedNode& op);

// For an op whose first input and output have a batch axis already, which the examples can join. It
// declines if another input is batched.
Variables BatchIntoFirstAxis(const BatchedNode& op);

// Axes of one example, as axes of the batch.
Dims ShiftedAxes(Dims axes);

// An input as it is now, ready to broadcast with others whose examples have up to that rank.
SDVariable Aligned(const BatchedNode& op, int input, int rank);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_TRANSFORM_RULES_H_
