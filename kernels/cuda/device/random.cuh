// Philox4x32-10, keyed as on the CPU: see executors/reference/random.cc.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_RANDOM_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_RANDOM_CUH_

#include "threads.cuh"

namespace cotangent::cuda {

struct PhiloxBlock {
  unsigned word[4];
};

__device__ inline PhiloxBlock Philox(const UInt* key, UInt position) {
  const auto low = [](UInt x) { return static_cast<unsigned>(x); };
  PhiloxBlock c = {low(position), low(position >> 32), low(key[1]), low(key[1] >> 32)};
  unsigned k0 = low(key[0]);
  unsigned k1 = low(key[0] >> 32);
  for (int i = 0; i < 10; ++i, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    c = {__umulhi(0xCD9E8D57, c.word[2]) ^ c.word[1] ^ k0, 0xCD9E8D57 * c.word[2],
         __umulhi(0xD2511F53, c.word[0]) ^ c.word[3] ^ k1, 0xD2511F53 * c.word[0]};
  }
  return c;
}

// The words of the blocks from `first_block` on.
template <typename = void>
__global__ void RandomWords(const UInt* key, unsigned* words, const Int count,
                            const UInt first_block) {
  for (const Int index : ThreadsShare((count + 3) / 4)) {
    const PhiloxBlock block = Philox(key, first_block + index);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (4 * index + i < count) words[4 * index + i] = block.word[i];
    }
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_RANDOM_CUH_
