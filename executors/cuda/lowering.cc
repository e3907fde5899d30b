#include "cotangent/executors/cuda/lowering.h"

#include <memory>
#include <utility>

#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/runtime/control_flow.h"

namespace cotangent::cuda {
namespace {

// The cast is safe because every builder that the compiler hands out comes from `new_builder`.
template <typename Subject>
std::function<void(PlanBuilder&, const Subject&)> WithOwnBuilder(
    std::function<void(Builder&, const Subject&)> lower) {
  return [lower = std::move(lower)](PlanBuilder& plan, const Subject& subject) {
    lower(static_cast<Builder&>(plan), subject);
  };
}

}  // namespace

KernelRule Rule(OpHandle op, std::function<bool(const NodeView&)> accepts,
                std::function<void(Builder&, const NodeView&)> lower) {
  return {op, std::move(accepts), WithOwnBuilder<NodeView>(std::move(lower))};
}

Target MakeTarget(const Backend& backend, const Environment& environment) {
  static const auto* const kKernels =
      new KernelTable({IndexRules, LayerRules, LineRules, ProductRules, RandomRules, ReductionRules,
                       SequenceRules, WindowRules});
  return {
      .kernels = kKernels,
      .takes_empty_arrays = true,
      .has_scalar_op = [](ScalarOp, DataType) { return true; },
      .evaluate = EvaluatePrimitive,
      .new_builder =
          [&environment](const Function& function) {
            return std::make_unique<Builder>(environment, function);
          },
      .lower_elementwise = WithOwnBuilder<ElementwiseGroup>(LowerElementwise),
      .lower_control_flow = std::bind_front(LowerControlFlow, std::cref(backend)),
      .lower_fallback = WithOwnBuilder<NodeView>(LowerToHost),
  };
}

}  // namespace cotangent::cuda
