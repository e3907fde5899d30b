#include "cotangent/executors/backend.h"

#include "absl/container/inlined_vector.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/reference/reference_backend.h"

namespace cotangent {

std::vector<NDArray> Executable::Run(Buffers inputs) const {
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

std::unique_ptr<Backend> Backend::Create(const SessionOptions& options) {
  constexpr int kMostThreads = 4096;
  if (options.threads < 0 || options.threads > kMostThreads) {
    Fail(ErrorCode::kInvalidArgument, "the number of threads must be from 1 to ", kMostThreads,
         ", or 0 for the default, not ", options.threads, ".");
  }
  if (options.cached_plans < 1) {
    Fail(ErrorCode::kInvalidArgument, "cached_plans must be 1 or more, not ", options.cached_plans,
         ".");
  }
  return options.device == Device::kReference ? MakeReferenceBackend(options)
                                              : MakeCpuBackend(options);
}

std::unique_ptr<Executable> Backend::Compile(const Function& function,
                                             const Binding& binding) const {
  const Workspace::Pause on_the_heap;
  SpecializeOptions options = specialize_options();
  options.training = options_.training;
  std::unique_ptr<Executable> executable = Lower(Specialize(function, binding, options));
  ++plans_compiled_;
  return executable;
}

}  // namespace cotangent
