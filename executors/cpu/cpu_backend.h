// Internal.

#ifndef COTANGENT_EXECUTORS_CPU_CPU_BACKEND_H_
#define COTANGENT_EXECUTORS_CPU_CPU_BACKEND_H_

#include <memory>

#include "cotangent/compiler/plan_builder.h"
#include "cotangent/executors/backend.h"

namespace cotangent {

// Simplifies, fuses and plans a function, and runs it on the kernels of kernels/cpu. A primitive
// that has no tuned kernel for its types runs on its reference kernel.
std::unique_ptr<Backend> MakeCpuBackend(const SessionOptions& options);

// For tests: what the plans that this thread compiles are made with.
PlanOptions& CpuPlanOptions();

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_CPU_BACKEND_H_
