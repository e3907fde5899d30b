#include "cotangent/executors/runtime/backend.h"

#include <algorithm>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/runtime/run_meter.h"

namespace cotangent {

Executable::Executable(Function function) : function_(std::move(function)) {
  // One array is far below this, so the sum cannot overflow.
  constexpr int64_t kBeyondAnyMemory = int64_t{1} << 62;
  for (const ValueId id : function_.outputs) {
    output_bytes_ =
        std::min(output_bytes_ + BytesOf(function_.ir->value(id).type), kBeyondAnyMemory);
  }
}

std::vector<NDArray> Executable::Run(Buffers inputs) const {
  const RunMeter::Memory metered(output_bytes_);
  std::vector<NDArray> results;
  results.reserve(function_.outputs.size());
  absl::InlinedVector<void*, 16> outputs;
  for (const ValueId id : function_.outputs) {
    const TensorType& type = function_.ir->value(id).type;
    outputs.push_back(
        results.emplace_back(NDArray::Empty(ToShape(type.shape), type.dtype)).raw_data());
  }
  const Workspace::Pause for_temporaries;  // Which a long loop would pile up.
  Run(inputs, outputs);
  return results;
}

std::unique_ptr<Executable> Backend::Compile(const Function& function,
                                             const Binding& binding) const {
  const Workspace::Pause on_the_heap;
  std::unique_ptr<Executable> executable =
      Build(function, binding, {.training = options_.training, .log = options_.compiler_log});
  ++plans_compiled_;
  return executable;
}

std::vector<NDArray> Backend::Run(const Invocation& call) const {
  std::vector<NDArray> copies;
  for (size_t i = 0; i < call.feeds.size(); ++i) {
    const NDArray* feed = call.feeds[i];
    if (feed->device() != Device::kCpu || !feed->IsContiguous()) {
      feed = &copies.emplace_back(feed->To(Device::kCpu).Contiguous());
    }
    call.inputs[call.fed_inputs[i]] = feed->raw_data();
  }
  return call.prepare()->Run(call.inputs);
}

void Backend::Copy(void* to, const void* from, int64_t bytes) const {
  std::memcpy(to, from, bytes);
}

}  // namespace cotangent
