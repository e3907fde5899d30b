// The passes that keep values in the narrow types in which they are stored, for as long as the
// target's kernels can read those. Internal.

#ifndef COTANGENT_COMPILER_PASSES_NARROW_OPERANDS_H_
#define COTANGENT_COMPILER_PASSES_NARROW_OPERANDS_H_

#include <vector>

#include "cotangent/compiler/function.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// Gives the codes of stored weights as integers, from a node that need not run every time. Products
// then take them as they would stored codes.
Function QuantizeWeightsOnce(const Function& function);

// Cancels a cast that undoes a widening one, gathers before widening, and has products read 16-bit
// weights as they are.
Function KeepOperandsNarrow(const Function& function, const Target& target);

// Gives each run of elementwise nodes its own copy of a widening cast that several of them read.
// The narrow value is then what passes through memory.
Function RepeatWideningCasts(const Function& function);

// What follows is shared with the passes beside these.

// Whether the target has a kernel for the node that gains if both operands are bfloat16.
bool MultipliesInPairs(const NodeView& op, const Target& target);

// A cast that has the name and the source line of `x`.
SDVariable CastNode(const SDVariable& x, DataType dtype);

// The reshapes, transposes, slices and copies that lead to a value. A cast commutes with them.
class Views {
 public:
  explicit Views(SDVariable x);

  const SDVariable& origin() const { return origin_; }
  // From the last to the first.
  const std::vector<NodeView>& nodes() const { return views_; }
  // The same views of another value with the origin's shape.
  SDVariable Of(SDVariable other) const;

 private:
  SDVariable origin_;
  std::vector<NodeView> views_;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_NARROW_OPERANDS_H_
