#include "cotangent/kernels/cuda/runtime/launch.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cuda/runtime/stream.h"

namespace cotangent::cuda {

GridPlanner::GridPlanner(const CudaSettings& settings)
    : block_size_(std::bit_floor(std::min(256U, static_cast<unsigned>(settings.max_block_size)))),
      most_blocks_(settings.max_grid_size),
      full_occupancy_(2048 * Gpu::Get().multiprocessors()) {}

Grid GridPlanner::Over(int64_t items) const {
  const int64_t threads = std::min(block_size_, RoundUp(std::max<int64_t>(items, 1), kWarpSize));
  return {std::min(CeilDiv(items, threads), most_blocks_), threads};
}

Grid GridPlanner::OverTeams(int64_t items, int64_t team) const {
  const auto wanted = static_cast<int64_t>(std::bit_ceil<uint64_t>(items * team));
  const int64_t threads = std::min(std::max({wanted, team, int64_t{kWarpSize}}), block_size_);
  return {std::min(CeilDiv(items, threads / team), most_blocks_), threads, true};
}

int64_t GridPlanner::TeamFor(int64_t length) const {
  constexpr int64_t kElementsPerThread = 8;
  return std::min<int64_t>(std::bit_ceil<uint64_t>(CeilDiv(length, kElementsPerThread)),
                           block_size_);
}

void Launch::operator()(std::span<void* const> operands) const {
  if (grid.blocks == 0) return;
  Stream& stream = Stream::Current();
  absl::InlinedVector<int64_t, 128> words;
  for (void* operand : operands) words.push_back(std::bit_cast<int64_t>(operand));
  words.insert(words.end(), constants.begin(), constants.end());
  if (takes_fault) {
    const auto fault = std::bit_cast<int64_t>(stream.fault());
    words.insert(words.end(), {fault, stream.guarded() ? fault : 0});
  }
  size_t bytes = words.size() * sizeof(int64_t);
  std::array<void*, 5> parameters = {CU_LAUNCH_PARAM_BUFFER_POINTER, words.data(),
                                     CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  Driver().cuLaunchKernel(function->handle(), grid.blocks, 1, 1, grid.threads, 1, 1,
                          grid.shares_memory ? grid.threads * kSharedBytesPerThread : 0,
                          stream.handle(), nullptr, parameters.data());
}

}  // namespace cotangent::cuda
