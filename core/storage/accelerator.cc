#include "cotangent/core/storage/accelerator.h"

#include <dlfcn.h>

#include <atomic>
#include <filesystem>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

constexpr const char* kPlugIn = "libcotangent_cuda.so";

constinit std::atomic<const Accelerator*> registered = nullptr;

// It lies beside libcotangent.so, to which it links. A program that holds its own copy of the
// library has to link the plug-in too.
void LoadPlugIn() {
  Dl_info self{};
  std::error_code error;
  dladdr(&registered, &self);
  const std::filesystem::path library =
      std::filesystem::canonical(self.dli_fname ? self.dli_fname : "", error);
  if (!library.filename().string().starts_with("libcotangent.so")) return;
  if (!dlopen((library.parent_path() / kPlugIn).c_str(), RTLD_NOW)) {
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
