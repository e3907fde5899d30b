#include "cotangent/executors/runtime/region_plan.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/error.h"
#include "cotangent/core/lists.h"
#include "cotangent/executors/runtime/needs.h"

namespace cotangent {

RegionPlan::RegionPlan(const Backend& backend, const NodeView& op, int region,
                       std::vector<ValueId> results, std::vector<Overwrite> overwrites,
                       Binding binding)
    : backend_(backend),
      function_{.ir = op.ir().shared_from_this(),
                .inputs = Joined(op.region(region).parameters,
                                 Part(RunTimeInputs(op), op.node().operand_count)),
                .outputs = std::move(results),
                .overwrites = std::move(overwrites)},
      binding_(std::move(binding)) {
  try {
    if (backend.compiles_ahead() || HasOnlySmallArrays()) embedded_ = &Compiled();
  } catch (const Error&) {
    embedded_ = nullptr;  // `Run` will compile it again, and throw.
  }
}

bool RegionPlan::HasOnlySmallArrays() const {
  constexpr int64_t kMostBytes = 1 << 18;
  const Ir& ir = *function_.ir;
  const auto is_small = [&](ValueId id) {
    const TensorType type = {ir.value(id).type.dtype,
                             Substitute(ir.value(id).type.shape, binding_)};
    return !AllConstant(type.shape) || BytesOf(type) <= kMostBytes;
  };
  return std::ranges::all_of(function_.Nodes(), [&](NodeId id) {
    return std::ranges::all_of(ir.node(id).outputs, is_small);
  });
}

const Executable& RegionPlan::Compiled() const {
  if (!is_compiled_.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(mutex_);
    if (!executable_) executable_ = backend_.Compile(function_, binding_);
    is_compiled_.store(true, std::memory_order_release);
  }
  return *executable_;
}

}  // namespace cotangent
