// The words of Philox4x32-10, many blocks at a time. A key is two 64-bit numbers: Philox's own key,
// and the upper half of its counter. The lower half counts blocks of four words.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_RANDOM_BITS_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_RANDOM_BITS_H_

#include <cstdint>

namespace cotangent::cpu {

// The key of a stream. Streams count down from the last block, which no array reaches.
void DeriveKey(const uint64_t* key, int64_t stream, uint64_t* derived);

// The `count` words from the start of `first_block` on, computed by the calling thread.
void RandomWords(const uint64_t* key, int64_t first_block, int64_t count, uint32_t* words);

// The first `count` words.
void RandomBits(const uint64_t* key, int64_t count, uint32_t* words);

// Whether each of the first `count` words, once rounded to a float, is at least `threshold`.
void RandomMask(const uint64_t* key, int64_t count, float threshold, bool* mask);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_RANDOM_BITS_H_
