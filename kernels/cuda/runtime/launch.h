// A kernel with all its arguments but the addresses of its operands, which come first.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_LAUNCH_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_LAUNCH_H_

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "cotangent/core/device.h"
#include "cotangent/kernels/cuda/device/parameters.h"
#include "cotangent/kernels/cuda/runtime/device_function.h"

namespace cotangent::cuda {

struct Grid {
  int64_t blocks;
  int64_t threads;  // Of each block.
  bool shares_memory = false;
};

// Chooses grids within the settings' limits.
class GridPlanner {
 public:
  explicit GridPlanner(const CudaSettings& settings);

  int64_t block_size() const { return block_size_; }
  // Enough threads to keep the device busy.
  int64_t full_occupancy() const { return full_occupancy_; }

  // One thread for each item.
  Grid Over(int64_t items) const;
  // A team of threads for each, with shared memory.
  Grid OverTeams(int64_t items, int64_t team) const;
  // The team for a row: the power of two that leaves each member a few elements.
  int64_t TeamFor(int64_t length) const;

 private:
  int64_t block_size_;
  int64_t most_blocks_;
  int64_t full_occupancy_;
};

using Words = std::vector<int64_t>;

// The values as a kernel's parameters hold them.
template <typename... Values>
Words ToWords(const Values&... values) {
  Words words;
  [[maybe_unused]] const auto append = [&]<typename T>(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && alignof(T) == 8);
    words.resize(words.size() + sizeof(T) / 8);
    std::memcpy(&words[words.size() - sizeof(T) / 8], &value, sizeof(T));
  };
  (append(values), ...);
  return words;
}

struct Launch {
  const DeviceFunction* function;
  Grid grid;
  Words constants;
  // Whether the stream's fault word and its guard follow the constants.
  bool takes_fault = false;

  // Adds it to the current stream. An empty grid adds nothing.
  void operator()(std::span<void* const> operands) const;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_LAUNCH_H_
