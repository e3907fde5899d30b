// Device memory.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_MEMORY_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cotangent::cuda {

// Of every allocation, and what cuBLAS asks of a workspace.
inline constexpr int64_t kDeviceAlignment = 256;

// Uninitialised and never null. Throws `kOutOfMemory`. Another thread may get the block as soon as
// it is released, so no stream may have work pending on it by then.
std::shared_ptr<std::byte> AllocateOnDevice(int64_t bytes);

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_MEMORY_H_
