#include "cotangent/executors/cuda/cuda_backend.h"

#include <list>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/executors/cuda/cuda_executable.h"
#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/executors/runtime/stages/frame.h"
#include "cotangent/kernels/cuda/runtime/memory.h"

namespace cotangent::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const SessionOptions& options)
      : Backend(options), target_(MakeTarget(*this, environment_)) {}

  int64_t arena_bytes() const override {
    const std::scoped_lock lock(mutex_);
    int64_t bytes = Backend::arena_bytes();
    for (const Context& context : idle_) bytes += context.arena_bytes();
    return bytes;
  }

  // Checks do not hold the host up, and so a fault shows only that one has failed. No weight has
  // changed, so the run can be repeated to find out which.
  std::vector<NDArray> Run(const Invocation& call) const override {
    std::vector<NDArray> dense;
    for (const NDArray* feed : call.feeds) dense.push_back(feed->Contiguous());

    std::list<Context> own = TakeContext();
    const absl::Cleanup give_back = [&] {
      const std::scoped_lock lock(mutex_);
      idle_.splice(idle_.begin(), own);
    };
    Context& context = own.front();
    const Context::Scope scope(context);
    try {
      context.seeking_fault = false;
      return RunOnce(call, dense);
    } catch (const Fault&) {
      context.seeking_fault = true;
      return RunOnce(call, dense);
    }
  }

  void Copy(void* to, const void* from, int64_t bytes) const override {
    Stream::Current().Copy(to, from, bytes);
  }

  void Read(void* host, const void* from, int64_t bytes) const override {
    Stream::Current().Download(host, from, bytes);
    Context::Current().Await();
  }

  void Write(void* to, const void* host, int64_t bytes) const override {
    Stream::Current().Upload(to, host, bytes);
  }

  bool IsTrue(const void* flag) const override {
    bool value = false;
    Read(&value, flag, sizeof value);
    return value;
  }

  std::shared_ptr<std::byte> Allocate(int64_t bytes) const override {
    return AllocateOnDevice(bytes);
  }

  NDArray CopyOut(const void* from, Shape shape, DataType dtype) const override {
    NDArray result = NDArray::EmptyOn(ResultDevice(), std::move(shape), dtype);
    if (result.size() == 0) return result;
    const absl::Cleanup before_it_is_freed = [] { Stream::Current().Abandon(); };
    if (options().results_on_device) {
      Copy(result.raw_data(), from, result.bytes());
    } else {
      Stream::Current().Download(result.raw_data(), from, result.bytes());
    }
    Await();
    return result;
  }

  void Await() const override { Context::Current().Await(); }

  // After an error, work may still be queued on the frame's memory.
  void ReturnFrame(std::unique_ptr<Frame> frame) const noexcept override {
    Stream::Current().Abandon();
    Backend::ReturnFrame(std::move(frame));
  }

 private:
  Device ResultDevice() const { return options().results_on_device ? Device::kCuda : Device::kCpu; }

  std::list<Context> TakeContext() const {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::list<Context>(1);
    std::list<Context> one;
    one.splice(one.begin(), idle_, idle_.begin());
    return one;
  }

  // Feeds from the host go to the arena. Those on the device follow them if the plan replays, so
  // that it sees the same addresses whichever batch is fed.
  std::vector<NDArray> RunOnce(const Invocation& call, std::span<const NDArray> feeds) const {
    const std::span<void*> inputs = call.inputs;
    const auto stage = [&](Device from, std::optional<Staging>& staging) {
      std::vector<int64_t> bytes;
      for (const NDArray& feed : feeds) bytes.push_back(feed.device() == from ? feed.bytes() : 0);
      staging.emplace(bytes);
      for (size_t i = 0; i < feeds.size(); ++i) {
        if (feeds[i].device() != from) continue;
        void* place = inputs[call.fed_inputs[i]] = staging->addresses()[i];
        from == Device::kCpu ? Write(place, feeds[i].raw_data(), bytes[i])
                             : Copy(place, feeds[i].raw_data(), bytes[i]);
      }
    };
    for (size_t i = 0; i < feeds.size(); ++i) inputs[call.fed_inputs[i]] = feeds[i].raw_data();
    std::optional<Staging> from_host;
    std::optional<Staging> from_device;
    stage(Device::kCpu, from_host);
    const auto executable = std::static_pointer_cast<const CudaExecutable>(call.plan());
    if (!executable) return call.run_in_stages();
    if (executable->replays()) stage(Device::kCuda, from_device);
    return executable->RunInto(ResultDevice(), inputs);
  }

  std::unique_ptr<Executable> Build(const Function& function, const Binding& binding,
                                    const CompileOptions& options) const override {
    return std::make_unique<CudaExecutable>(
        environment_.settings, cotangent::Compile(function, binding, target_, options));
  }

  Environment environment_;
  Target target_;
  mutable std::mutex mutex_;
  mutable std::list<Context> idle_;
};

}  // namespace

std::unique_ptr<Backend> MakeCudaBackend(const SessionOptions& options) {
  Gpu::Get();
  Nvrtc();
  return std::make_unique<CudaBackend>(options);
}

}  // namespace cotangent::cuda
