// Device memory. Its addresses lie in a range that nothing can read. The bytes are kept at the same
// offsets of a second range, where each allocation has guard bytes and then unmapped pages on both
// sides. Addresses are not reused until the whole range has been gone through.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_MEMORY_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_MEMORY_H_

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace cotangent::stand_in {

// Fills memory that has no defined value. It reads as NaN in every floating-point type.
inline constexpr int kPoison = 0xFF;

struct Allocation {
  CUdeviceptr address;
  size_t size;
  CUcontext context;
  std::byte* storage;
  uint16_t guard;
  bool freed = false;
};

// Bytes of one allocation. `data` is valid until that is freed.
struct Region {
  std::shared_ptr<Allocation> allocation;
  std::byte* data = nullptr;
  size_t size = 0;

  bool Overlaps(const Region& other) const {
    return size > 0 && other.size > 0 && data < other.data + other.size && other.data < data + size;
  }
};

inline const void* AsPointer(CUdeviceptr address) {
  return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUdeviceptr Allocate(size_t size);
void Free(Allocation& allocation);

// Whether the address is in the device's range, allocated or not. Safe in a signal handler.
bool IsDeviceAddress(CUdeviceptr address);

// The live allocation that holds `address` or ends at it, or null.
std::shared_ptr<Allocation> FindAllocation(CUdeviceptr address);

// Refuses unless all the bytes lie in one live allocation, and are aligned.
Region Resolve(const void* address, size_t size, std::string_view what, size_t alignment = 1);

// Refuses if a guard byte has changed, and repairs it.
void CheckGuards(const Allocation& allocation);

// Poisons a workspace: all of a small one, and the ends and a sample of a large one.
void Scribble(const Region& region);

void* AllocatePinned(size_t size);
bool IsPinned(const void* address, size_t size);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_MEMORY_H_
