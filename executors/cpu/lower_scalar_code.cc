// An unrolled group becomes one step.

#include <memory>
#include <utility>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/cpu/scalar_code/scalar_kernel.h"

namespace cotangent {

ScalarCodeSpeed CpuScalarCodeSpeed(const PlanOptions& options) {
  if (options.unrolling == PlanOptions::Unrolling::kNever) return {};
  if (options.unrolling == PlanOptions::Unrolling::kAlways)
    return {.instruction_ns = 1e-9, .lanes = 8};
  switch (cpu::LoopInstructionSet()) {
    case cpu::InstructionSet::kAvx512:
      return {.instruction_ns = 0.25, .lanes = 8};
    case cpu::InstructionSet::kAvx2:
      return {.instruction_ns = 0.3, .lanes = 4};
    default:
      return {.instruction_ns = 5, .lanes = 1};
  }
}

void LowerScalarCode(PlanBuilder& plan, ScalarCodeStep step) {
  const auto kernel = std::make_shared<const cpu::ScalarKernel>(std::move(step.code));
  plan.NoteHeldBytes(kernel->held_bytes());
  step.writes.push_back(plan.Scratch(kernel->scratch_bytes()));
  plan.AddStep(std::move(step.reads), std::move(step.writes),
               [kernel](std::span<void* const> operands) {
                 kernel->Run(operands, static_cast<std::byte*>(operands.back()),
                             RunMeter::IsOn() ? RunMeter::CountIteration : nullptr);
               });
}

}  // namespace cotangent
