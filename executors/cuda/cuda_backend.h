// Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_CUDA_BACKEND_H_
#define COTANGENT_EXECUTORS_CUDA_CUDA_BACKEND_H_

#include <memory>

#include "cotangent/executors/backend.h"

namespace cotangent::cuda {

// Simplifies, fuses and plans a function as the CPU's back end does, and runs it on the GPU. Throws
// if there is none to use.
std::unique_ptr<Backend> MakeCudaBackend(const SessionOptions& options);

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_CUDA_BACKEND_H_
