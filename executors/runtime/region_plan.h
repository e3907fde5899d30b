// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_REGION_PLAN_H_
#define COTANGENT_EXECUTORS_RUNTIME_REGION_PLAN_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "cotangent/executors/runtime/backend.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// The plan of one region of a control-flow node, as a function of the region's parameters and of
// the captures among the node's `RunTimeInputs`.
//
// A region of small arrays is compiled at once, and works in its node's scratch memory. One of
// large arrays is compiled when it first runs and leases an arena, so that it costs nothing if it
// is not taken. Either way, an error in compiling it is thrown only if it runs.
class RegionPlan {
 public:
  RegionPlan(const Backend& backend, const NodeView& op, int region, std::vector<ValueId> results,
             std::vector<Overwrite> overwrites, Binding binding);

  int64_t scratch_bytes() const { return embedded_ ? embedded_->arena_bytes() : 0; }

  void Run(Buffers inputs, Buffers outputs, std::byte* scratch) const {
    if (embedded_) return embedded_->RunIn(scratch, inputs, outputs);
    Compiled().Run(inputs, outputs);
  }

 private:
  bool HasOnlySmallArrays() const;
  const Executable& Compiled() const;

  const Backend& backend_;
  Function function_;
  Binding binding_;
  const Executable* embedded_ = nullptr;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Executable> executable_;
  mutable std::atomic<bool> is_compiled_ = false;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_REGION_PLAN_H_
