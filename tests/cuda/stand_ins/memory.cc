#include "cotangent/tests/cuda/stand_ins/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"

namespace cotangent::stand_in {
namespace {

constexpr size_t kRangeBytes = size_t{128} << 30;
constexpr size_t kPage = 4096;
constexpr size_t kGap = 16 * kPage;
// Also the alignment. An allocation starts this far into a page, so it has no better one by luck.
constexpr size_t kGuardBytes = 256;

std::atomic<CUdeviceptr> range_start;

std::byte* Reserve() {
  void* start =
      mmap(nullptr, kRangeBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "the host has too little address space");
  return static_cast<std::byte*>(start);
}

struct Heap {
  Heap() { range_start = reinterpret_cast<CUdeviceptr>(Reserve()); }

  std::byte* storage = Reserve();
  size_t next_offset = kGap;
  std::map<CUdeviceptr, std::shared_ptr<Allocation>> live;
  std::map<const std::byte*, size_t> pinned;
};

size_t MappedBytes(size_t size) { return (size + 2 * kGuardBytes + kPage - 1) / kPage * kPage; }

// The offset of the next free run of pages, with a gap on both sides.
size_t FindRoom(Heap& heap, size_t bytes) {
  for (int lap = 0; lap < 2; ++lap, heap.next_offset = kGap) {
    while (heap.next_offset + bytes + kGap <= kRangeBytes) {
      const size_t offset = heap.next_offset;
      const auto next = heap.live.lower_bound(range_start + offset);
      if (next == heap.live.end() || next->first >= range_start + offset + bytes + kGap + kPage) {
        heap.next_offset += bytes + kGap;
        return offset;
      }
      const size_t taken = next->first - range_start - kGuardBytes;
      heap.next_offset = taken + MappedBytes(next->second->size) + kGap;
    }
  }
  throw Refusal{CUDA_ERROR_OUT_OF_MEMORY, ""};
}

std::span<std::byte> GuardBefore(const Allocation& allocation) {
  return {allocation.storage - kGuardBytes, kGuardBytes};
}

std::span<std::byte> GuardAfter(const Allocation& allocation) {
  return {allocation.storage + allocation.size, kGuardBytes};
}

std::byte GuardByte(const Allocation& allocation, const std::byte& place) {
  return static_cast<std::byte>(allocation.guard >> (reinterpret_cast<uintptr_t>(&place) % 2 * 8));
}

void WriteGuards(const Allocation& allocation) {
  for (const std::span<std::byte> guard : {GuardBefore(allocation), GuardAfter(allocation)}) {
    for (std::byte& place : guard) place = GuardByte(allocation, place);
  }
}

}  // namespace

CUdeviceptr Allocate(size_t size) {
  CUcontext context = CurrentContext();
  Controls& controls = TheControls();
  Require(size > 0, CUDA_ERROR_INVALID_VALUE, "the size must be positive");
  Require(size < kRangeBytes &&
              context->live_bytes + static_cast<int64_t>(size) <= controls.memory_limit,
          CUDA_ERROR_OUT_OF_MEMORY);
  Heap& heap = Immortal<Heap>();
  const size_t offset = FindRoom(heap, MappedBytes(size));
  Require(mprotect(heap.storage + offset, MappedBytes(size), PROT_READ | PROT_WRITE) == 0,
          CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map allocation ", heap.live.size() + 1);

  // A NaN in every type, so that a stray read shows. It varies, so that a stray copy shows too.
  const uint16_t guard = 0x7FF1 + controls.allocations++ % 15;
  const Allocation allocation{.address = range_start + offset + kGuardBytes,
                              .size = size,
                              .context = context,
                              .storage = heap.storage + offset + kGuardBytes,
                              .guard = guard};
  std::memset(heap.storage + offset, kPoison, MappedBytes(size));
  WriteGuards(allocation);
  heap.live[allocation.address] = std::make_shared<Allocation>(allocation);
  context->live_bytes += size;
  controls.live_bytes += size;
  return allocation.address;
}

void Free(Allocation& allocation) {
  madvise(allocation.storage - kGuardBytes, MappedBytes(allocation.size), MADV_DONTNEED);
  mprotect(allocation.storage - kGuardBytes, MappedBytes(allocation.size), PROT_NONE);
  allocation.freed = true;
  allocation.context->live_bytes -= allocation.size;
  TheControls().live_bytes -= allocation.size;
  ++TheControls().frees;
  Immortal<Heap>().live.erase(CUdeviceptr{allocation.address});
}

bool IsDeviceAddress(CUdeviceptr address) {
  return range_start != 0 && address - range_start < kRangeBytes;
}

std::shared_ptr<Allocation> FindAllocation(CUdeviceptr address) {
  const auto& live = Immortal<Heap>().live;
  const auto after = live.upper_bound(address);
  if (after == live.begin()) return nullptr;
  const std::shared_ptr<Allocation>& allocation = std::prev(after)->second;
  return address - allocation->address <= allocation->size ? allocation : nullptr;
}

Region Resolve(const void* address, size_t size, std::string_view what, size_t alignment) {
  const auto start = reinterpret_cast<CUdeviceptr>(address);
  const std::shared_ptr<Allocation> allocation = FindAllocation(start);
  Require(allocation != nullptr, CUDA_ERROR_INVALID_VALUE, what, " is at ", address,
          IsDeviceAddress(start) ? ", in no live allocation" : ", which is not device memory");
  const size_t offset = start - allocation->address;
  Require(size <= allocation->size - offset, CUDA_ERROR_INVALID_VALUE, what, " takes ", size,
          " bytes from offset ", offset, " of an allocation of ", allocation->size);
  Require(start % alignment == 0, CUDA_ERROR_MISALIGNED_ADDRESS, what, " is at ", address,
          ", which is not a multiple of ", alignment);
  return {allocation, allocation->storage + offset, size};
}

void CheckGuards(const Allocation& allocation) {
  for (const std::span<std::byte> guard : {GuardBefore(allocation), GuardAfter(allocation)}) {
    for (const std::byte& place : guard) {
      if (place == GuardByte(allocation, place)) continue;
      WriteGuards(allocation);
      throw Refusal{CUDA_ERROR_ILLEGAL_ADDRESS,
                    Concat("wrote out of bounds, at offset ", &place - allocation.storage,
                           " of an allocation of ", allocation.size, " bytes")};
    }
  }
}

void Scribble(const Region& region) {
  constexpr size_t kEnd = 64 * 1024;
  constexpr size_t kSample = 64;
  if (region.size == 0) return;
  const size_t end = std::min(region.size, kEnd);
  std::memset(region.data, kPoison, end);
  std::memset(region.data + region.size - end, kPoison, end);
  for (size_t offset = kEnd; offset + kSample <= region.size; offset += kEnd) {
    std::memset(region.data + offset, kPoison, kSample);
  }
}

void* AllocatePinned(size_t size) {
  Require(size > 0, CUDA_ERROR_INVALID_VALUE, "the size must be positive");
  void* memory = nullptr;
  Require(size < kRangeBytes && posix_memalign(&memory, kGuardBytes, size) == 0,
          CUDA_ERROR_OUT_OF_MEMORY);
  std::memset(memory, kPoison, size);
  Immortal<Heap>().pinned[static_cast<std::byte*>(memory)] = size;
  return memory;
}

bool IsPinned(const void* address, size_t size) {
  const auto& pinned = Immortal<Heap>().pinned;
  const auto after = pinned.upper_bound(static_cast<const std::byte*>(address));
  if (after == pinned.begin()) return false;
  const auto& [start, length] = *std::prev(after);
  const size_t offset = static_cast<const std::byte*>(address) - start;
  return offset <= length && size <= length - offset;
}

}  // namespace cotangent::stand_in
