#include "cotangent/core/storage/allocator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cotangent/core/message.h"

namespace cotangent {

std::shared_ptr<std::byte> Allocate(int64_t bytes) {
  // Large blocks ask for huge pages, which spare the TLB when a kernel strides through them.
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool large = bytes >= 2 * kHugePage;
  // They are aligned here, and not by the C library. It learns to keep blocks of a size when one is
  // freed, but looks for an aligned block at a larger size, so it would map fresh pages every time.
  size_t room = static_cast<size_t>(std::max<int64_t>(bytes, 1)) + (large ? kHugePage : 0);
  void* block = nullptr;
  if (large) {
    block = std::malloc(room);
  } else if (posix_memalign(&block, kAlignment, room) != 0) {
    block = nullptr;
  }
  if (!block) Fail(ErrorCode::kOutOfMemory, "cannot allocate ", bytes, " bytes.");
  void* memory = block;
  if (large) madvise(std::align(kHugePage, bytes, memory, room), bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [block](std::byte* /*memory*/) { std::free(block); }};
}

void ReleasePages(void* memory, int64_t bytes) {
  static const size_t kPage = sysconf(_SC_PAGESIZE);
  auto room = static_cast<size_t>(bytes);
  // It fails for locked memory, which then keeps its pages.
  if (std::align(kPage, kPage, memory, room)) madvise(memory, room / kPage * kPage, MADV_DONTNEED);
}

}  // namespace cotangent
