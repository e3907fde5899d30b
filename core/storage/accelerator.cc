#include "cotangent/core/storage/accelerator.h"

#include <dlfcn.h>

#include <atomic>

#include "cotangent/core/message.h"
#include "cotangent/core/plug_in.h"

namespace cotangent {
namespace {

constinit std::atomic<const Accelerator*> registered = nullptr;

// A program that holds its own copy of the library has to link the plug-in too.
void LoadPlugIn() {
  const auto path = PlugInPath("libcotangent_cuda.so");
  if (path && !dlopen(path->c_str(), RTLD_NOW)) {
    Fail(ErrorCode::kDevice, "cannot load the CUDA plug-in: ", dlerror());
  }
}

}  // namespace

Accelerator::Accelerator() { registered = this; }

const Accelerator& Accelerator::Get() {
  if (!registered) LoadPlugIn();
  if (!registered) {
    Fail(ErrorCode::kDevice,
         "this build has no CUDA back end. Build it where CUDA_HOME has the headers of CUDA 13 and "
         "cuDNN 9, and link a static program with //executors/cuda.");
  }
  return *registered;
}

}  // namespace cotangent
