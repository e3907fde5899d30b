#include "cotangent/tests/cuda/stand_ins/device.h"

#include <algorithm>
#include <cstdio>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/grid.h"

namespace cotangent::stand_in {
namespace {

struct Machine {
  // Empty until cuInit has succeeded.
  std::vector<CUctx_st> contexts;
};

// Plain data, so that it outlives the destructors of the thread's other variables.
struct ContextStack {
  static constexpr int kCapacity = 256;
  CUcontext contexts[kCapacity];
  int size;
};
thread_local ContextStack stack;

std::vector<CUctx_st>& Contexts() {
  std::vector<CUctx_st>& contexts = Immortal<Machine>().contexts;
  Require(!contexts.empty(), CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
  return contexts;
}

CUctx_st& ContextOf(CUdevice device) {
  Require(device >= 0 && device < std::ssize(Contexts()), CUDA_ERROR_INVALID_DEVICE);
  return Contexts()[device];
}

int Attribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
      return 0;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
      return 1;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 4;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
      return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
      return kMaxBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return kMaxGrid;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return kMaxSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return 228 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
      return 64 * 1024;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return 4 << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return 1'000'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return 64;
    default:
      throw Refusal{CUDA_ERROR_INVALID_VALUE, Concat("attribute ", attribute, " is not modelled")};
  }
}

struct ErrorText {
  CUresult status;
  const char* name;
  const char* description;
};

#define COTANGENT_ERROR(status, description) {status, #status, description}
constexpr ErrorText kErrors[] = {
    COTANGENT_ERROR(CUDA_SUCCESS, "no error"),
    COTANGENT_ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    COTANGENT_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    COTANGENT_ERROR(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    COTANGENT_ERROR(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    COTANGENT_ERROR(CUDA_ERROR_NO_DEVICE, "there is no CUDA device"),
    COTANGENT_ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    COTANGENT_ERROR(CUDA_ERROR_INVALID_IMAGE, "invalid kernel image"),
    COTANGENT_ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    COTANGENT_ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image is for another architecture"),
    COTANGENT_ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    COTANGENT_ERROR(CUDA_ERROR_ILLEGAL_STATE, "the operation is not allowed in this state"),
    COTANGENT_ERROR(CUDA_ERROR_NOT_FOUND, "no such symbol"),
    COTANGENT_ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    COTANGENT_ERROR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources"),
    COTANGENT_ERROR(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    COTANGENT_ERROR(CUDA_ERROR_LAUNCH_FAILED, "the kernel failed"),
    COTANGENT_ERROR(CUDA_ERROR_NOT_SUPPORTED, "the operation is not supported"),
    COTANGENT_ERROR(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver's parts do not match"),
    COTANGENT_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture"),
    COTANGENT_ERROR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture"),
    COTANGENT_ERROR(CUDA_ERROR_UNKNOWN, "unknown error"),
};
#undef COTANGENT_ERROR

CUresult Describe(CUresult status, const char* ErrorText::* field, const char** text) {
  const ErrorText* error = std::ranges::find(kErrors, status, &ErrorText::status);
  *text = error != std::end(kErrors) ? error->*field : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUcontext CurrentContext() {
  Contexts();
  Require(stack.size > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  return stack.contexts[stack.size - 1];
}

void RequireCurrent(CUcontext owner, const char* what) {
  Require(CurrentContext() == owner, CUDA_ERROR_INVALID_CONTEXT, what,
          " belongs to another context than the current one");
}

}  // namespace cotangent::stand_in

using namespace cotangent::stand_in;

CUresult cuInit(unsigned flags) {
  return DriverCall(__func__, [&] {
    Require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    std::vector<CUctx_st>& contexts = Immortal<Machine>().contexts;
    if (!contexts.empty()) return;
    const int64_t count = EnvironmentNumber("COTANGENT_STAND_IN_DEVICES", 1);
    Require(count > 0, CUDA_ERROR_NO_DEVICE);
    contexts.resize(count);
    CatchTraps();
  });
}

CUresult cuDriverGetVersion(int* version) {
  return DriverCall(__func__, [&] { *version = 13000; });
}

CUresult cuGetErrorName(CUresult status, const char** text) {
  return Describe(status, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult status, const char** text) {
  return Describe(status, &ErrorText::description, text);
}

CUresult cuDeviceGetCount(int* count) {
  return DriverCall(__func__, [&] { *count = Contexts().size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return DriverCall(__func__, [&] {
    ContextOf(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return DriverCall(__func__, [&] {
    ContextOf(device);
    Require(length > 0, CUDA_ERROR_INVALID_VALUE, "the length must be positive");
    std::snprintf(name, length, "Host stand-in (not a GPU)");
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return DriverCall(__func__, [&] {
    ContextOf(device);
    *value = Attribute(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return DriverCall(__func__, [&] {
    *context = &ContextOf(device);
    (*context)->retained = true;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return DriverCall(__func__, [&] {
    const auto is_it = [&](const CUctx_st& known) { return &known == context && known.retained; };
    Require(std::ranges::any_of(Contexts(), is_it), CUDA_ERROR_INVALID_CONTEXT, context,
            " is not a retained context");
    Require(stack.size < ContextStack::kCapacity, CUDA_ERROR_INVALID_VALUE,
            "this thread pushes contexts and does not pop them");
    stack.contexts[stack.size++] = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return DriverCall(__func__, [&] {
    CUcontext current = CurrentContext();
    --stack.size;
    if (context != nullptr) *context = current;
  });
}
