// The sizes of the processor's caches, by which kernels choose their blocks.

#ifndef COTANGENT_KERNELS_CPU_CACHES_H_
#define COTANGENT_KERNELS_CPU_CACHES_H_

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace cotangent::cpu {

// The size of one core's L2 cache. A system that does not know it reports 0, and a virtual machine
// may report anything, so the answer is kept within the range of real cores.
inline int64_t L2CacheBytes() {
  static const int64_t kBytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  return kBytes;
}

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_CACHES_H_
