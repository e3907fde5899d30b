// Internal.

#ifndef COTANGENT_EXECUTORS_CPU_CPU_BACKEND_H_
#define COTANGENT_EXECUTORS_CPU_CPU_BACKEND_H_

#include <memory>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/executors/runtime/backend.h"

namespace cotangent {

// Compiles for the kernels of kernels/cpu. A primitive that has no tuned kernel for its types runs
// on its reference kernel. Only tests pass `plan_options`.
std::unique_ptr<Backend> MakeCpuBackend(const SessionOptions& options,
                                        const PlanOptions& plan_options = {});

// For tests. While one lives, it decides `PlanOptions::unrolling` for the back ends that any thread
// makes with the default, such as those of sessions.
class ScopedUnrolling {
 public:
  explicit ScopedUnrolling(PlanOptions::Unrolling unrolling);
  ScopedUnrolling(const ScopedUnrolling&) = delete;
  ScopedUnrolling& operator=(const ScopedUnrolling&) = delete;
  ~ScopedUnrolling();

 private:
  PlanOptions::Unrolling previous_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_CPU_BACKEND_H_
