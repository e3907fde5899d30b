#include "cotangent/kernels/cuda/runtime/gpu.h"

#include <array>

namespace cotangent::cuda {
namespace {

CUdevice FindDevice(int ordinal) {
  const DriverApi& driver = Driver();
  int count = 0;
  if (const CUresult status = driver.cuInit.Try(0); status != CUDA_ERROR_NO_DEVICE) {
    Check(status, "starting NVIDIA's driver");
    driver.cuDeviceGetCount(&count);
  }
  if (count == 0) {
    Fail(ErrorCode::kDevice,
         "NVIDIA's driver finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  }
  if (ordinal >= count) {
    Fail(ErrorCode::kDevice, "there is no GPU ", ordinal, ": the driver finds ", count,
         ", numbered from 0.");
  }
  int version = 0;
  driver.cuDriverGetVersion(&version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    Fail(ErrorCode::kDevice, "NVIDIA's driver supports CUDA ", version / 1000,
         ", and Cotangent needs ", CUDA_VERSION / 1000, ". Update the driver.");
  }
  CUdevice device = 0;
  driver.cuDeviceGet(&device, ordinal);
  return device;
}

}  // namespace

Gpu::Gpu() {
  const CUdevice device = FindDevice(CurrentCudaSettings()->device);
  const auto attribute = [device](CUdevice_attribute which) {
    int value = 0;
    Driver().cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  Driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  name_ = name.data();
  architecture_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  multiprocessors_ = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  constexpr int kOldest = 75;
  if (architecture_ < kOldest) {
    Fail(ErrorCode::kDevice, "the GPU, ", name_, ", is sm_", architecture_, ". CUDA 13 needs sm_",
         kOldest, " or later.");
  }
  Driver().cuDevicePrimaryCtxRetain(&context_, device);
  FixCudaDevice();
  LogIfVerbose("using ", name_, ": sm_", architecture_, ", ", multiprocessors_, " multiprocessors");
}

Gpu& Gpu::Get() {
  static auto* const gpu = new Gpu;
  return *gpu;
}

Gpu::Scope::Scope() { Driver().cuCtxPushCurrent(Get().context_); }

Gpu::Scope::~Scope() {
  CUcontext popped = nullptr;
  CheckInDestructor(Driver().cuCtxPopCurrent, &popped);
}

}  // namespace cotangent::cuda
