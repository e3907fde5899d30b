// The driver's own calls are slow and wait for the device, so freed blocks are kept by size.

#include "cotangent/kernels/cuda/runtime/memory.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cuda/runtime/gpu.h"

namespace cotangent::cuda {
namespace {

// Sizes within an eighth of each other share blocks.
int64_t SizeClassOf(int64_t bytes) {
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return RoundUp(std::max<int64_t>(bytes, 1), std::max(eighth, kDeviceAlignment));
}

void Free(CUdeviceptr block) {
  const Gpu::Scope scope;
  const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
  Driver().cuMemFree(block);
}

class BlockCache {
 public:
  static BlockCache& Get() {
    static auto* const cache = new BlockCache;
    return *cache;
  }

  // Or 0.
  CUdeviceptr Take(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    std::vector<CUdeviceptr>& blocks = idle_[bytes];
    if (blocks.empty()) return 0;
    const CUdeviceptr block = blocks.back();
    blocks.pop_back();
    return block;
  }

  void Give(CUdeviceptr block, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    idle_[bytes].push_back(block);
  }

  void Clear() {
    std::unique_lock lock(mutex_);
    const auto idle = std::exchange(idle_, {});
    lock.unlock();
    for (const auto& [bytes, blocks] : idle) std::ranges::for_each(blocks, Free);
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, std::vector<CUdeviceptr>> idle_;
};

// Or 0, if there is no room.
CUdeviceptr TryToAllocate(int64_t bytes) {
  CUdeviceptr block = 0;
  const CUresult status = Driver().cuMemAlloc.Try(&block, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return 0;
  Check(status, "cuMemAlloc");
  LogIfVerbose("allocated ", bytes, " bytes");
  return block;
}

CUdeviceptr NewBlock(int64_t bytes) {
  const Gpu::Scope scope;
  if (const CUdeviceptr block = TryToAllocate(bytes)) return block;
  BlockCache::Get().Clear();
  if (const CUdeviceptr block = TryToAllocate(bytes)) return block;
  size_t free = 0;
  size_t total = 0;
  Driver().cuMemGetInfo(&free, &total);
  Fail(ErrorCode::kOutOfMemory, "the GPU has no room for ", bytes, " bytes: ", free, " of its ",
       total, " are free. Use a smaller batch, or Recompute.");
}

}  // namespace

std::shared_ptr<std::byte> AllocateOnDevice(int64_t bytes) {
  const std::shared_ptr<const CudaSettings> settings = CurrentCudaSettings();
  const int64_t limit = settings->max_allocation_bytes;
  if (limit > 0 && bytes > limit) {
    Fail(ErrorCode::kOutOfMemory, "cannot allocate ", bytes,
         " bytes on the GPU: the setting max_allocation_bytes is ", limit, ".");
  }
  constexpr int64_t kBeyondAnyCard = int64_t{1} << 60;
  bytes = SizeClassOf(std::min(bytes, kBeyondAnyCard));
  if (!settings->cache_allocations) BlockCache::Get().Clear();
  CUdeviceptr block = BlockCache::Get().Take(bytes);
  if (!block) block = NewBlock(bytes);
  return {std::bit_cast<std::byte*>(block), [block, bytes](std::byte*) {
            CurrentCudaSettings()->cache_allocations ? BlockCache::Get().Give(block, bytes)
                                                     : CheckInDestructor(Free, block);
          }};
}

}  // namespace cotangent::cuda
