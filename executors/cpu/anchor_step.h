// The step of a kernel that hands its result, block by block, to the epilogue of its cluster. So a
// bias, an activation or a residual costs no pass over memory. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_ANCHOR_STEP_H_
#define COTANGENT_EXECUTORS_CPU_ANCHOR_STEP_H_

#include <functional>
#include <span>
#include <utility>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/kernels/cpu/epilogue.h"

namespace cotangent {

using AnchorKernel = std::function<void(const cpu::Epilogue&, std::span<void* const> operands)>;

// As `PlanBuilder::AddStep`, for a rule with `Fusion::kEpilogue`. The kernel's epilogue is
// empty unless the cluster has one and the first of `writes` is the anchor's result, as
// `PlanBuilder::Define` gave it.
void AddAnchorStep(PlanBuilder& plan, Tensors reads, Tensors writes, AnchorKernel kernel);

// The same for a kernel that takes the epilogue and then its operands as typed pointers.
template <typename Function>
void CallAnchor(PlanBuilder& plan, Tensors reads, Tensors writes, Function function) {
  const auto unpacked = []<typename... Pointers>(
                            std::function<void(const cpu::Epilogue&, Pointers...)> typed) {
    return
        [typed = std::move(typed)](const cpu::Epilogue& epilogue, std::span<void* const> operands) {
          [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
            typed(epilogue, static_cast<Pointers>(operands[kIndex])...);
          }(std::index_sequence_for<Pointers...>());
        };
  };
  AddAnchorStep(plan, std::move(reads), std::move(writes),
                unpacked(std::function(std::move(function))));
}

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_ANCHOR_STEP_H_
