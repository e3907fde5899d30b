// Running a control-flow node whose sizes are all known, for every executor. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_CONTROL_FLOW_H_
#define COTANGENT_EXECUTORS_RUNTIME_CONTROL_FLOW_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/executors/runtime/backend.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// One control-flow node of a specialised function. Each of its regions is a plan of its own.
class ControlFlow {
 public:
  // `wanted` marks the outputs that something reads. The others are not stored.
  static std::unique_ptr<ControlFlow> Create(const Backend& backend, const NodeView& op,
                                             const std::vector<bool>& wanted);

  ControlFlow() = default;
  ControlFlow(const ControlFlow&) = delete;
  ControlFlow& operator=(const ControlFlow&) = delete;
  virtual ~ControlFlow() = default;

  virtual int64_t scratch_bytes() const = 0;
  // There is a buffer for each of the node's `RunTimeInputs`, and for each output; those of
  // unwanted outputs are ignored. An output may have the buffer of the input that it changes in
  // place, unless an earlier output changes that input too. No other input is written.
  virtual void Run(Buffers inputs, Buffers outputs, std::byte* scratch) const = 0;
};

// The wanted outputs that change one of the `RunTimeInputs` in place.
std::vector<Overwrite> OverwritesOf(const NodeView& op, const std::vector<bool>& wanted);

// Adds the step that runs such a node.
void LowerControlFlow(const Backend& backend, PlanBuilder& plan, const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_CONTROL_FLOW_H_
