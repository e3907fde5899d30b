#include "cotangent/executors/cuda/lowering.h"

#include <utility>

#include "cotangent/compiler/movement.h"
#include "cotangent/executors/control_flow.h"

namespace cotangent::cuda {
namespace {

const Lowering* FindLowering(const NodeView& op) {
  static const Lowerings* const kLowerings = [] {
    auto* all = new Lowerings;
    for (const auto family :
         {IndexLowerings, LayerLowerings, LineLowerings, ProductLowerings, RandomLowerings,
          ReductionLowerings, SequenceLowerings, WindowLowerings}) {
      all->merge(family());
    }
    return all;
  }();
  const auto entry = kLowerings->find(op.descriptor().name);
  const bool usable = entry != kLowerings->end() &&
                      !(op.descriptor().is_composite() && HasEmptyArray(op)) &&
                      entry->second.accepts(op);
  return usable ? &entry->second : nullptr;
}

}  // namespace

bool HasKernel(const NodeView& op) { return FindLowering(op) != nullptr; }

Plan MakePlan(const Target& target, const Function& function) {
  Builder plan(target, function);
  for (const Group& group : Fuse(function, FusesAs)) {
    const NodeView op(*function.ir, function.ir->node(group.nodes.front()));
    plan.Begin(group.nodes);
    if (group.dtype) {
      LowerFused(plan, function, group);
    } else if (!op.node().regions.empty()) {
      LowerControlFlow(target.backend, plan, op, group);
    } else if (const Lowering* lowering = FindLowering(op)) {
      lowering->lower(plan, op);
    } else if (!LowerMovement(plan, op)) {
      LowerToHost(plan, op);
    }
  }
  return std::move(plan).Compile();
}

}  // namespace cotangent::cuda
