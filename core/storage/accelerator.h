// What arrays need of the GPU. The CUDA plug-in provides it, so that the core needs no CUDA.
// Internal.

#ifndef COTANGENT_CORE_STORAGE_ACCELERATOR_H_
#define COTANGENT_CORE_STORAGE_ACCELERATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cotangent/core/device.h"
#include "cotangent/core/ndarray.h"

namespace cotangent {

// Each call has finished its work when it returns.
class Accelerator {
 public:
  // Loads the plug-in unless it is linked in. Throws `kDevice` if there is none.
  static const Accelerator& Get();

  // The plug-in makes one, which thereby becomes the one that `Get` returns.
  Accelerator();
  Accelerator(const Accelerator&) = delete;
  Accelerator& operator=(const Accelerator&) = delete;
  virtual ~Accelerator() = default;

  virtual std::string Name() const = 0;
  virtual std::shared_ptr<std::byte> Allocate(int64_t bytes) const = 0;
  virtual void Upload(void* device, const void* host, int64_t bytes) const = 0;
  virtual void Download(void* host, const void* device, int64_t bytes) const = 0;
  // Between device arrays of one shape that do not overlap, converting as `NDArray::Cast` does.
  virtual void Copy(const NDArray& from, const NDArray& to) const = 0;

  // These wait for the work that other libraries have queued: on the legacy default stream, or on
  // any stream of the device. The second is for destructors, and throws nothing.
  virtual void AwaitDefaultStream() const = 0;
  virtual void AwaitAllStreams() const = 0;
};

// The settings as they are now. Each `SetCudaSettings` gives another pointer.
std::shared_ptr<const CudaSettings> CurrentCudaSettings();
// From now on, `CudaSettings::device` cannot change.
void FixCudaDevice();
void LogCuda(std::string_view line);

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_ACCELERATOR_H_
