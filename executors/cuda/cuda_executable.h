// Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_CUDA_EXECUTABLE_H_
#define COTANGENT_EXECUTORS_CUDA_CUDA_EXECUTABLE_H_

#include <memory>
#include <vector>

#include "cotangent/executors/cuda/builder.h"
#include "cotangent/executors/cuda/replay.h"
#include "cotangent/executors/runtime/backend.h"

namespace cotangent::cuda {

// A plan whose steps add work to the current context's stream.
class CudaExecutable final : public Executable {
 public:
  CudaExecutable(const CudaSettings& settings, Plan plan);

  int64_t own_bytes() const override { return Executable::own_bytes() + plan_bytes_; }

  // It may return before the work has ended.
  void Run(Buffers inputs, Buffers outputs) const override;
  std::vector<NDArray> Run(Buffers inputs) const override { return RunInto(Device::kCpu, inputs); }
  // Runs into new arrays on that device, and waits.
  std::vector<NDArray> RunInto(Device device, Buffers inputs) const;

  // Whether it gains from seeing the same addresses in each run.
  bool replays() const { return replayer_ != nullptr; }

 private:
  void UploadConstants();
  void RunAndWait(const Step& step, Buffers operands) const;

  const CudaSettings& settings_;
  Plan plan_;
  int64_t plan_bytes_;
  std::shared_ptr<std::byte> constants_;
  std::vector<void*> constant_addresses_;
  std::unique_ptr<Replayer> replayer_;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_CUDA_EXECUTABLE_H_
