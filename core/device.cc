#include "cotangent/core/device.h"

#include <iostream>
#include <mutex>

#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"

namespace cotangent {
namespace {

struct SettingsHolder {
  ForkSafeMutex mutex;
  std::shared_ptr<const CudaSettings> current = std::make_shared<CudaSettings>();
  bool device_in_use = false;
};

SettingsHolder& Holder() {
  static auto* const holder = new SettingsHolder;
  return *holder;
}

void RequireAtLeast(int64_t value, int64_t least, const char* name) {
  if (value >= least) return;
  Fail(ErrorCode::kInvalidArgument, "the CUDA setting ", name, " must be ", least, " or more, not ",
       value, ".");
}

}  // namespace

std::string_view NameOf(Device device) {
  return device == Device::kCpu ? "cpu" : device == Device::kCuda ? "cuda" : "reference";
}

Device ParseDevice(std::string_view name) {
  for (const Device device : {Device::kCpu, Device::kReference, Device::kCuda}) {
    if (NameOf(device) == name) return device;
  }
  Fail(ErrorCode::kInvalidArgument, "there is no device ", Quoted(name),
       ". Use cpu, cuda or reference.");
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << NameOf(device); }

void SetCudaSettings(const CudaSettings& settings) {
  RequireAtLeast(settings.device, 0, "device");
  RequireAtLeast(settings.max_allocation_bytes, 0, "max_allocation_bytes");
  RequireAtLeast(settings.max_block_size, 32, "max_block_size");
  RequireAtLeast(settings.max_grid_size, 1, "max_grid_size");
  SettingsHolder& holder = Holder();
  const std::scoped_lock lock(holder.mutex);
  if (holder.device_in_use && settings.device != holder.current->device) {
    Fail(ErrorCode::kInvalidArgument, "this process already uses CUDA device ",
         holder.current->device, ". Choose device ", settings.device, " before the first use.");
  }
  holder.current = std::make_shared<CudaSettings>(settings);
}

CudaSettings GetCudaSettings() { return *CurrentCudaSettings(); }

std::string CudaDeviceName() { return Accelerator::Get().Name(); }

std::shared_ptr<const CudaSettings> CurrentCudaSettings() {
  const std::scoped_lock lock(Holder().mutex);
  return Holder().current;
}

void FixCudaDevice() {
  const std::scoped_lock lock(Holder().mutex);
  Holder().device_in_use = true;
}

void LogCuda(std::string_view line) {
  const std::shared_ptr<const CudaSettings> settings = CurrentCudaSettings();
  if (settings->log) return settings->log(line);
  std::cerr << Text("cotangent: ", line, '\n');
}

}  // namespace cotangent
