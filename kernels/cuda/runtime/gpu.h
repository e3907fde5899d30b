// The process's one GPU.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_GPU_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_GPU_H_

#include <cstdint>
#include <mutex>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"
#include "cotangent/kernels/cuda/runtime/libraries.h"

namespace cotangent::cuda {

class Gpu {
 public:
  // Makes its primary context, which other CUDA code in the process shares, the calling thread's.
  class Scope {
   public:
    Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();
  };

  // Starts the one that the settings name. Throws `kDevice` if it is not usable.
  static Gpu& Get();

  const std::string& name() const { return name_; }
  // 90 for compute capability 9.0.
  int architecture() const { return architecture_; }
  int multiprocessors() const { return multiprocessors_; }

  // A call that may wait for the whole device would spoil another thread's capture of a graph, so
  // both hold this.
  std::recursive_mutex& capture_mutex() { return capture_mutex_; }

 private:
  Gpu();

  std::string name_;
  int architecture_;
  int multiprocessors_;
  CUcontext context_ = nullptr;
  std::recursive_mutex capture_mutex_;
};

// The driver's type for an address on the device.
inline CUdeviceptr AsDevicePointer(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

template <typename... Parts>
void LogIfVerbose(const Parts&... parts) {
  if (CurrentCudaSettings()->verbose) LogCuda(Text(parts...));
}

// For a call whose failure cannot be thrown. One that matters makes the next call fail too.
template <typename Call, typename... Arguments>
void CheckInDestructor(const Call& call, Arguments... arguments) {
  try {
    call(arguments...);
  } catch (const Error& error) {
    LogIfVerbose(error.what());
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_GPU_H_
