// What a test can see and change of the stand-ins in its own process.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_CONTROLS_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_CONTROLS_H_

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>

namespace cotangent::stand_in {

struct Controls {
  using Number = std::atomic<int64_t>;

  // Counted when the call is made. A captured launch is not counted.
  Number kernel_launches;
  Number graph_launches;
  Number programs_compiled;
  Number allocations;
  Number frees;
  Number live_bytes;
  Number synchronizations;
  Number largest_block;
  Number largest_grid;

  // Counted when the work runs, and so again for each launch of a graph.
  Number bytes_to_device;
  Number bytes_to_host;
  Number nondeterministic_convolutions;
  Number atomic_adds;

  // The runs of the host's compiler.
  Number host_compilations;

  // The mistakes reported on stderr, whether or not the caller looked at the status.
  Number faults;

  // In bytes, for each device.
  Number memory_limit;
  // While set, no algorithm of cuDNN supports any problem.
  std::atomic<bool> cudnn_declines;

  // Makes the `nth` next call of `function` fail, once; 1 is the very next. The name may leave out
  // a suffix such as `_v2`, and must outlive the call. Status 0 means the library's general error.
  // The failed call does nothing, except that cuStreamSynchronize first runs the stream's work.
  void FailCall(const char* function, int64_t nth = 1, int status = 0) {
    calls_until_failure = 0;
    failing_function = function;
    failure_status = status;
    calls_until_failure = nth;
  }

  std::atomic<const char*> failing_function;
  std::atomic<int> failure_status;
  Number calls_until_failure;
};

// Loads the driver if need be. Null if there is none, or if it is the real one.
inline Controls* FindControls() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* function = driver != nullptr ? dlsym(driver, "CotangentStandInControls") : nullptr;
  return function != nullptr ? reinterpret_cast<Controls* (*)()>(function)() : nullptr;
}

inline Controls& GetControls() {
  if (Controls* controls = FindControls()) return *controls;
  throw std::runtime_error("The stand-in libcuda.so.1 is not on LD_LIBRARY_PATH.");
}

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_CONTROLS_H_
