#include "cotangent/executors/devices/create_backend.h"

#include <atomic>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/diagnostics/trace.h"
#include "cotangent/executors/reference/reference_backend.h"

namespace cotangent {
namespace {

constinit std::atomic<BackendFactory> make_cuda_backend = nullptr;

void CheckOptions(const SessionOptions& options) {
  constexpr int kMostThreads = 4096;
  if (options.threads < 0 || options.threads > kMostThreads) {
    Fail(ErrorCode::kInvalidArgument, "the number of threads must be from 1 to ", kMostThreads,
         ", or 0 for the default, not ", options.threads, ".");
  }
  if (options.cached_plan_bytes < 0)
    Fail(ErrorCode::kInvalidArgument, "cached_plan_bytes cannot be negative.");
  if (options.cached_plans < 1) {
    Fail(ErrorCode::kInvalidArgument, "cached_plans must be 1 or more, not ", options.cached_plans,
         ".");
  }
}

std::unique_ptr<Backend> MakeBackend(const SessionOptions& options) {
  if (options.device == Device::kCpu) return MakeCpuBackend(options);
  if (options.device == Device::kReference) return MakeReferenceBackend(options);
  Accelerator::Get();  // Loads the plug-in.
  return make_cuda_backend.load()(options);
}

}  // namespace

std::unique_ptr<Backend> CreateBackend(const SessionOptions& options) {
  CheckOptions(options);
  std::unique_ptr<Backend> backend = MakeBackend(options);
  if (options.listener || options.check_finite) {
    backend->set_inspector([options](const Function& function) -> Backend::Inspection {
      const auto trace = std::make_shared<const Trace>(options, function, MakeBackend);
      return [trace](const Feeds& feeds) { trace->Run(feeds); };
    });
  }
  return backend;
}

void RegisterCudaBackend(BackendFactory factory) { make_cuda_backend = factory; }

std::unique_ptr<Backend> CreateBackend(const Ir& graph, SessionOptions options) {
  if (!options.training) options.training = graph.record().RunsInTrainingMode();
  return CreateBackend(options);
}

}  // namespace cotangent
