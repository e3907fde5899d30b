// Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_CUDA_BACKEND_H_
#define COTANGENT_EXECUTORS_CUDA_CUDA_BACKEND_H_

#include <memory>

#include "cotangent/executors/runtime/backend.h"

namespace cotangent::cuda {

// Compiles for the GPU, and runs there. Throws if there is no GPU to use.
std::unique_ptr<Backend> MakeCudaBackend(const SessionOptions& options);

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_CUDA_BACKEND_H_
