// Registers the back end and the arrays' side of the GPU, when the plug-in is loaded. Nothing here
// touches CUDA until it is used.

#ifdef COTANGENT_HAS_CUDA

#include "cotangent/executors/cuda/cuda_backend.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/kernels/cuda/map.h"
#include "cotangent/kernels/cuda/runtime/memory.h"
#include "cotangent/kernels/cuda/runtime/stream.h"

namespace cotangent::cuda {
namespace {

class CudaAccelerator final : public Accelerator {
 public:
  std::string Name() const override { return Gpu::Get().name(); }

  std::shared_ptr<std::byte> Allocate(int64_t bytes) const override {
    return AllocateOnDevice(bytes);
  }

  void Upload(void* device, const void* host, int64_t bytes) const override {
    const Stream::Lease stream;
    stream->Upload(device, host, bytes);
    stream->Wait();
  }

  void Download(void* host, const void* device, int64_t bytes) const override {
    const Stream::Lease stream;
    stream->Download(host, device, bytes);
    stream->Wait();
  }

  void Copy(const NDArray& from, const NDArray& to) const override {
    const Stream::Lease stream;
    if (from.dtype() == to.dtype() && from.IsContiguous() && to.IsContiguous()) {
      stream->Copy(to.raw_data(), from.raw_data(), to.bytes());
    } else {
      MakeCopy(GridPlanner(*CurrentCudaSettings()), from.dtype(), {from.shape(), from.strides()},
               to.dtype(), {to.shape(), to.strides()})(std::array{from.raw_data(), to.raw_data()});
    }
    stream->Wait();
  }

  void AwaitDefaultStream() const override {
    const Gpu::Scope scope;
    Driver().cuStreamSynchronize(CU_STREAM_LEGACY);
  }

  void AwaitAllStreams() const override {
    CheckInDestructor([] {
      const Gpu::Scope scope;
      const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
      Driver().cuCtxSynchronize();
    });
  }
};

// Never destroyed, since arrays may outlive the statics.
[[maybe_unused]] const Accelerator* const kRegistered =
    (RegisterCudaBackend(MakeCudaBackend), new CudaAccelerator);

}  // namespace
}  // namespace cotangent::cuda

#endif
