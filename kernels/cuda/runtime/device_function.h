// Kernels, from their source through NVRTC to the driver.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_DEVICE_FUNCTION_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_DEVICE_FUNCTION_H_

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/cuda/runtime/libraries.h"

namespace cotangent::cuda {

struct KernelSource {
  std::string header;       // A file of kernels/cuda/device.
  std::string name;         // An instance of a kernel template, such as `Softmax<float, true>`.
  std::string definitions;  // What the name needs beyond the header.

  friend auto operator<=>(const KernelSource&, const KernelSource&) = default;
};

// What device code calls the type. A string is its number in the table of strings.
std::string_view DeviceType(DataType dtype);

// One for each source, for the life of the process.
class DeviceFunction {
 public:
  static const DeviceFunction& For(KernelSource source);
  // Loads those that are not loaded yet, compiling side by side.
  static void LoadAll(std::span<const DeviceFunction* const> functions);

  // Loads it on first use.
  CUfunction handle() const;

 private:
  const KernelSource* source_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::atomic<CUfunction> handle_ = nullptr;
};

// The name and the text of each file of kernels/cuda/device. The build generates this.
std::vector<std::pair<const char*, const char*>> DeviceHeaders();

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_DEVICE_FUNCTION_H_
