// A loop on few elements as scalar code, whose number of steps is known only when it runs.
// Internal.

#ifndef COTANGENT_COMPILER_UNROLLING_OPEN_LOOP_H_
#define COTANGENT_COMPILER_UNROLLING_OPEN_LOOP_H_

#include <optional>
#include <vector>

#include "cotangent/compiler/plan/plan.h"
#include "cotangent/compiler/target.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent {

struct OpenLoop {
  NodeView op;  // A scan or a while, whose state keeps its sizes.
  // Its operands, and then those of its captures that are not constants.
  std::vector<ValueId> inputs;
  std::vector<bool> wanted;
  // Of every size but the number of steps.
  Binding binding;
};

// A plan that takes steps from a first row up to an end, or until a while's condition fails. It has
// no outputs, and writes to some of its inputs. Those are:
//
//   the loop's inputs; an int64 pair of the first row and the end; the new state; the wanted
//   stacks; and the row at which it stopped.
//
// The sequences and stacks have as many rows as the caller gives them. A scan in reverse counts
// down. There is no plan if the loop cannot be unrolled, or would gain nothing.
std::optional<Plan> CompileOpenLoop(const OpenLoop& loop, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_UNROLLING_OPEN_LOOP_H_
