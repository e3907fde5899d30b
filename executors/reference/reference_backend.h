// Internal.

#ifndef COTANGENT_EXECUTORS_REFERENCE_REFERENCE_BACKEND_H_
#define COTANGENT_EXECUTORS_REFERENCE_REFERENCE_BACKEND_H_

#include <memory>

#include "cotangent/executors/runtime/backend.h"

namespace cotangent {

// Expands every composite, simplifies nothing, and runs one primitive at a time.
std::unique_ptr<Backend> MakeReferenceBackend(const SessionOptions& options);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_REFERENCE_REFERENCE_BACKEND_H_
