// An elementwise group by itself becomes one tile program.

#include <utility>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/tile_operands.h"

namespace cotangent {

void LowerElementwise(PlanBuilder& plan, const ElementwiseGroup& group) {
  TileOperands tile = ReadInputs(plan, group);
  for (size_t i = 0; i < group.outputs.size(); ++i) {
    tile.writes.push_back(plan.Define(plan.ir().Handle(group.outputs[i]), tile.order));
    tile.source.overwrites_input[i] = plan.IsUpdate(group.outputs[i]);
  }
  if (tile.writes.front().size() == 0) return;

  cpu::TileProgram program(std::move(tile.source));
  const Tensor scratch = plan.Scratch(program.scratch_bytes());
  plan.AddElementwiseStep(std::move(tile.reads), std::move(tile.writes), scratch,
                          [program = std::move(program)](std::span<void* const> operands) {
                            program.Run(operands, static_cast<std::byte*>(operands.back()));
                          });
}

}  // namespace cotangent
