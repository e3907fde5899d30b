#include "cotangent/kernels/cuda/runtime/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

#include "cotangent/core/message.h"

namespace cotangent::cuda {
namespace {

[[noreturn]] void FailCall(const char* call, bool out_of_memory, std::string_view cause) {
  Fail(out_of_memory ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call, " failed: ", cause, ".");
}

// A constructor that throws is tried again by the next caller.
template <typename Api>
const Api& Loaded() {
  static const Api* const kApi = new Api;
  return *kApi;
}

}  // namespace

Library::Library(std::string file, const char* remedy)
    : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW)) {
  if (handle_) return;
  const std::string cause = dlerror();
  const char* toolkit = std::getenv("CUDA_HOME");
  handle_ = dlopen(Text(toolkit ? toolkit : "/usr/local/cuda", "/lib64/", file_).c_str(), RTLD_NOW);
  if (!handle_) Fail(ErrorCode::kDevice, "CUDA needs ", file_, " (", cause, "). ", remedy);
}

void* Library::Find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (!address) {
    Fail(ErrorCode::kDevice, file_, " is too old: it has no ", symbol,
         ". Cotangent needs CUDA 13, a driver for it, and cuDNN 9.");
  }
  return address;
}

void Check(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  const char* meaning = nullptr;
  const bool known = Driver().cuGetErrorName.Try(status, &name) == CUDA_SUCCESS &&
                     Driver().cuGetErrorString.Try(status, &meaning) == CUDA_SUCCESS;
  FailCall(call, status == CUDA_ERROR_OUT_OF_MEMORY,
           known ? Text(meaning, " (", name, ")") : Text("CUDA error ", status));
}

void Check(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) return;
  FailCall(call, status == NVRTC_ERROR_OUT_OF_MEMORY, Nvrtc().nvrtcGetErrorString.Try(status));
}

void Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  FailCall(call, status == CUBLAS_STATUS_ALLOC_FAILED, Cublas().cublasGetStatusString.Try(status));
}

void Check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  FailCall(call, status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
           Cudnn().cudnnGetErrorString.Try(status));
}

const DriverApi& Driver() { return Loaded<DriverApi>(); }
const NvrtcApi& Nvrtc() { return Loaded<NvrtcApi>(); }
const CublasApi& Cublas() { return Loaded<CublasApi>(); }
const CudnnApi& Cudnn() { return Loaded<CudnnApi>(); }

}  // namespace cotangent::cuda
