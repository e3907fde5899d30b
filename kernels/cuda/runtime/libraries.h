// NVIDIA's libraries, loaded on first use. Each is a table of functions whose types come from its
// header. Calling an entry checks the status that it returns.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_LIBRARIES_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_LIBRARIES_H_

#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <string>

namespace cotangent::cuda {

// A shared library, which stays loaded.
class Library {
 public:
  // Looks on the usual search path, and then in the toolkit. `remedy` ends the error if it fails.
  Library(std::string file, const char* remedy);
  void* Find(const char* symbol) const;

 private:
  std::string file_;
  void* handle_;
};

// These throw `kOutOfMemory` or `kDevice`, unless the status is that of success.
void Check(CUresult status, const char* call);
void Check(nvrtcResult status, const char* call);
void Check(cublasStatus_t status, const char* call);
void Check(cudnnStatus_t status, const char* call);

template <typename Signature>
class Entry;

template <typename Result, typename... Parameters>
class Entry<Result(Parameters...)> {
 public:
  Entry(const Library& library, const char* name)
      : name_(name), function_(reinterpret_cast<Result (*)(Parameters...)>(library.Find(name))) {}

  void operator()(Parameters... arguments) const { Check(function_(arguments...), name_); }
  // For a caller that has its own answer to a failure.
  [[nodiscard]] Result Try(Parameters... arguments) const { return function_(arguments...); }

 private:
  const char* name_;
  Result (*function_)(Parameters...);
};

// In two steps, since the headers turn some names into those of a version, as `cuMemAlloc_v2`.
#define COTANGENT_ENTRY(function) COTANGENT_ENTRY_NAMED(function)
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared.
#define COTANGENT_ENTRY_NAMED(function) \
  Entry<decltype(::function)> function { library, #function }
// NOLINTEND(bugprone-macro-parentheses)

struct DriverApi {
  Library library{"libcuda.so.1", "Install NVIDIA's driver, or use the CPU."};

  COTANGENT_ENTRY(cuInit);
  COTANGENT_ENTRY(cuDriverGetVersion);
  COTANGENT_ENTRY(cuGetErrorName);
  COTANGENT_ENTRY(cuGetErrorString);
  COTANGENT_ENTRY(cuDeviceGetCount);
  COTANGENT_ENTRY(cuDeviceGet);
  COTANGENT_ENTRY(cuDeviceGetName);
  COTANGENT_ENTRY(cuDeviceGetAttribute);
  COTANGENT_ENTRY(cuDevicePrimaryCtxRetain);
  COTANGENT_ENTRY(cuCtxPushCurrent);
  COTANGENT_ENTRY(cuCtxPopCurrent);
  COTANGENT_ENTRY(cuCtxSynchronize);

  COTANGENT_ENTRY(cuMemAlloc);
  COTANGENT_ENTRY(cuMemFree);
  COTANGENT_ENTRY(cuMemGetInfo);
  COTANGENT_ENTRY(cuMemAllocHost);
  COTANGENT_ENTRY(cuMemcpyHtoDAsync);
  COTANGENT_ENTRY(cuMemcpyDtoHAsync);
  COTANGENT_ENTRY(cuMemcpyDtoDAsync);
  COTANGENT_ENTRY(cuMemsetD8Async);

  COTANGENT_ENTRY(cuModuleLoadData);
  COTANGENT_ENTRY(cuModuleGetFunction);
  COTANGENT_ENTRY(cuLaunchKernel);

  COTANGENT_ENTRY(cuStreamCreate);
  COTANGENT_ENTRY(cuStreamSynchronize);
  COTANGENT_ENTRY(cuStreamBeginCapture);
  COTANGENT_ENTRY(cuStreamGetCaptureInfo);
  COTANGENT_ENTRY(cuStreamUpdateCaptureDependencies);
  COTANGENT_ENTRY(cuStreamEndCapture);
  COTANGENT_ENTRY(cuGraphInstantiate);
  COTANGENT_ENTRY(cuGraphLaunch);
  COTANGENT_ENTRY(cuGraphDestroy);
  COTANGENT_ENTRY(cuGraphExecDestroy);
};

struct NvrtcApi {
  Library library{"libnvrtc.so.13", "Install CUDA 13, and put its libraries on LD_LIBRARY_PATH."};

  COTANGENT_ENTRY(nvrtcVersion);
  COTANGENT_ENTRY(nvrtcGetErrorString);
  COTANGENT_ENTRY(nvrtcCreateProgram);
  COTANGENT_ENTRY(nvrtcDestroyProgram);
  COTANGENT_ENTRY(nvrtcAddNameExpression);
  COTANGENT_ENTRY(nvrtcCompileProgram);
  COTANGENT_ENTRY(nvrtcGetLoweredName);
  COTANGENT_ENTRY(nvrtcGetProgramLogSize);
  COTANGENT_ENTRY(nvrtcGetProgramLog);
  COTANGENT_ENTRY(nvrtcGetCUBINSize);
  COTANGENT_ENTRY(nvrtcGetCUBIN);
};

struct CublasApi {
  Library library{"libcublas.so.13", "Install CUDA 13, and put its libraries on LD_LIBRARY_PATH."};

  COTANGENT_ENTRY(cublasGetStatusString);
  COTANGENT_ENTRY(cublasCreate);
  COTANGENT_ENTRY(cublasSetStream);
  COTANGENT_ENTRY(cublasSetWorkspace);
  COTANGENT_ENTRY(cublasSetMathMode);
  COTANGENT_ENTRY(cublasGemmEx_64);
  COTANGENT_ENTRY(cublasGemmStridedBatchedEx_64);
};

struct CudnnApi {
  Library library{"libcudnn.so.9", "Install cuDNN 9, and put its libraries on LD_LIBRARY_PATH."};

  COTANGENT_ENTRY(cudnnGetErrorString);
  COTANGENT_ENTRY(cudnnCreate);
  COTANGENT_ENTRY(cudnnSetStream);
};

// Each throws `kDevice` if its library, or one of the functions, is missing.
const DriverApi& Driver();
const NvrtcApi& Nvrtc();
const CublasApi& Cublas();
const CudnnApi& Cudnn();

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_LIBRARIES_H_
