// Chooses the back end for a device. Internal.

#ifndef COTANGENT_EXECUTORS_DEVICES_CREATE_BACKEND_H_
#define COTANGENT_EXECUTORS_DEVICES_CREATE_BACKEND_H_

#include <memory>

#include "cotangent/executors/runtime/backend.h"

namespace cotangent {

// Throws if the options make no sense, or the device is not usable.
std::unique_ptr<Backend> CreateBackend(const SessionOptions& options);

// The same for running `graph`, whose own mode holds if the options give none.
std::unique_ptr<Backend> CreateBackend(const Ir& graph, SessionOptions options);

// For the CUDA plug-in to call when it is loaded.
void RegisterCudaBackend(BackendFactory factory);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_DEVICES_CREATE_BACKEND_H_
