// Where graphs run and arrays live, and the settings of the GPU. docs/cuda.md is the manual.

#ifndef COTANGENT_CORE_DEVICE_H_
#define COTANGENT_CORE_DEVICE_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace cotangent {

// What runs a graph, or holds an array.
enum class Device : uint8_t {
  kCpu,        // Fused, vectorised and threaded. Treats subnormal floats as zero while it runs.
  kReference,  // The graph as written, in plain loops on the CPU. It defines what each op means.
  kCuda,       // An NVIDIA GPU. If none is usable, asking for it throws `kDevice`.
};

// "cpu", "reference" or "cuda".
std::string_view NameOf(Device device);
// The inverse of `NameOf`. Throws for any other text.
Device ParseDevice(std::string_view name);
std::ostream& operator<<(std::ostream& out, Device device);

// How the GPU is used. See `SetCudaSettings`.
struct CudaSettings {
  // What to do about an op that has no GPU kernel, such as a factorisation or a custom op.
  enum class HostOps : uint8_t {
    kReport,  // Runs it on the host, and logs that once for each session and kind of op.
    kAllow,   // Runs it on the host.
    kRefuse,  // Throws `kUnsupported` before the plan that holds it runs.
  };

  // Which GPU. A process uses one, so this cannot change once that is in use.
  int device = 0;

  // Lets float32 products and convolutions round their operands to 10 bits of fraction.
  bool allow_tf32 = false;
  // The same inputs give the same bits, on the same card with the same libraries.
  bool deterministic = false;
  HostOps host_ops = HostOps::kReport;

  // If false, the host waits for each step of a plan, so that a failure names its node.
  bool asynchronous = true;
  // Whether the static parts of a plan replay as CUDA graphs.
  bool replay_graphs = true;

  // Whether freed device memory is kept for reuse.
  bool cache_allocations = true;
  // A larger request throws `kOutOfMemory`. In bytes, or 0 for no limit.
  int64_t max_allocation_bytes = 0;

  // Limits on the launches of Cotangent's own kernels. A block has at least 32 threads.
  int max_block_size = 1024;
  int max_grid_size = 0x7FFFFFFF;

  // Logs the device, each compilation, each allocation and each choice of algorithm.
  bool verbose = false;
  // Waits for each step of a plan, and logs its node and its time.
  bool debug = false;
  // Takes each line that is logged, from any thread. By default they go to standard error.
  std::function<void(std::string_view line)> log;
};

// The settings are the process's. A session or a trainer keeps those from when it was made, but
// those of allocation and logging apply at once. Throws if they make no sense.
void SetCudaSettings(const CudaSettings& settings);
CudaSettings GetCudaSettings();

// The name of the GPU, which this starts. Throws `kDevice`, with the cause, if none is usable.
std::string CudaDeviceName();

}  // namespace cotangent

#endif  // COTANGENT_CORE_DEVICE_H_
