// An elementwise group with the memory that it works on, ready to become a tile program. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_TILE_OPERANDS_H_
#define COTANGENT_EXECUTORS_CPU_TILE_OPERANDS_H_

#include <optional>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/kernels/cpu/elementwise/tile_program.h"

namespace cotangent {

struct TileOperands {
  Tensors reads;
  Tensors writes;  // One for each of the group's outputs that has been defined so far.
  AxisOrder order;
  cpu::TileSource source;
};

// Finds the group's inputs, and copies those that a walk in `order` would read slowly. By default
// the order is the group's `OutputOrder`.
TileOperands ReadInputs(PlanBuilder& plan, const ElementwiseGroup& group,
                        std::optional<AxisOrder> order = std::nullopt);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_TILE_OPERANDS_H_
