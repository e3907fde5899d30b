#include "cotangent/executors/backend.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/program.h"
#include "cotangent/executors/reference/reference_backend.h"
#include "cotangent/executors/run_meter.h"

namespace cotangent {
namespace {

constinit std::atomic<Backend::Factory> make_cuda_backend = nullptr;

}  // namespace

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

void Backend::RegisterCuda(Factory factory) { make_cuda_backend = factory; }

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
  if (options.device == Device::kCuda) {
    Accelerator::Get();  // Loads the plug-in.
    return make_cuda_backend.load()(options);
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

std::vector<NDArray> Backend::Run(const Program& program, std::span<const int64_t> sizes,
                                  std::span<void*> inputs,
                                  std::span<const NDArray* const> feeds) const {
  std::vector<NDArray> copies;
  for (size_t i = 0; i < feeds.size(); ++i) {
    const NDArray* feed = feeds[i];
    if (feed->device() != Device::kCpu || !feed->IsContiguous()) {
      feed = &copies.emplace_back(feed->To(Device::kCpu).Contiguous());
    }
    inputs[program.fed_inputs()[i]] = feed->raw_data();
  }
  return program.Prepare(sizes, inputs)->Run(inputs);
}

void Backend::Copy(void* to, const void* from, int64_t bytes) const {
  std::memcpy(to, from, bytes);
}

}  // namespace cotangent
