// How the CPU executor turns nodes into plan steps. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_LOWERING_H_
#define COTANGENT_EXECUTORS_CPU_LOWERING_H_

#include <string>

#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/compiler/target.h"
#include "cotangent/core/error.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {

// One for each file of lowerings. No rule ever sees an empty array.
KernelRules AttentionRules();
KernelRules BFloat16ConvolutionRules();
KernelRules CheckRules();
KernelRules FactorizationRules();
KernelRules IndexingRules();
KernelRules IntegerProductRules();
KernelRules LineRules();
KernelRules NarrowProductRules();
KernelRules PaddingRules();
KernelRules RandomRules();
KernelRules ReductionRules();
KernelRules SamplingRules();
KernelRules LayerRules();
KernelRules ProductRules();
KernelRules RecurrentRules();
KernelRules WeightCodeRules();
KernelRules WindowRules();

void LowerElementwise(PlanBuilder& plan, const ElementwiseGroup& group);
ScalarCodeSpeed CpuScalarCodeSpeed(const PlanOptions& options);
void LowerScalarCode(PlanBuilder& plan, ScalarCodeStep step);
void LowerToReference(PlanBuilder& plan, const NodeView& op);

// What follows is shared by the lowerings.

inline bool GivesFloat32(const NodeView& op) { return op.output().dtype() == DataType::kFloat32; }

// For a kernel that checks its data: runs `body`, and puts `label` before an error.
template <typename Body>
void Labelled(const std::string& label, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    throw error.In(label);
  }
}

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_LOWERING_H_
