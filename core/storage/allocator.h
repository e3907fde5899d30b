// Host memory for arrays and arenas. Internal.

#ifndef COTANGENT_CORE_STORAGE_ALLOCATOR_H_
#define COTANGENT_CORE_STORAGE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cotangent {

// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// Uninitialised, aligned and never null. Throws `kOutOfMemory`.
std::shared_ptr<std::byte> Allocate(int64_t bytes);

// Returns the whole pages within some allocated memory to the system. The memory stays allocated,
// and its contents are undefined until they are written again.
void ReleasePages(void* memory, int64_t bytes);

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_ALLOCATOR_H_
