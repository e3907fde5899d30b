#include "cotangent/kernels/cpu/arrays/random_bits.h"

#include <algorithm>
#include <array>

#include "cotangent/core/parallel.h"
#include "cotangent/core/philox.h"
#include "cotangent/core/storage/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/random_bits.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

using Words = Vector<uint32_t>;

// One block of Philox in each lane.
class Blocks {
 public:
  HWY_INLINE Blocks(uint64_t first, uint64_t upper_half)
      : a_(hn::Iota(Tag<uint32_t>(), LowWord(first))),
        b_(hn::IfThenElse(hn::Lt(a_, Splat(LowWord(first))), Splat(HighWord(first) + 1),
                          Splat(HighWord(first)))),
        c_(Splat(LowWord(upper_half))),
        d_(Splat(HighWord(upper_half))) {}

  HWY_INLINE void Round(Words low_key, Words high_key) {
    const Product first = Multiply(a_, 0xD2511F53);
    const Product second = Multiply(c_, 0xCD9E8D57);
    a_ = hn::Xor3(second.high, b_, low_key);
    b_ = second.low;
    c_ = hn::Xor3(first.high, d_, high_key);
    d_ = first.low;
  }

  HWY_INLINE void Store(uint32_t* words) const {
    hn::StoreInterleaved4(a_, b_, c_, d_, Tag<uint32_t>(), words);
  }

 private:
  struct Product {
    Words low;
    Words high;
  };

  static HWY_INLINE Product Multiply(Words x, uint32_t factor) {
    const Tag<uint32_t> tag;
    const Words even = hn::BitCast(tag, hn::MulEven(x, Splat(factor)));
    const Words odd = hn::BitCast(tag, hn::MulEven(hn::DupOdd(x), Splat(factor)));
    return {hn::InterleaveEven(tag, even, odd), hn::InterleaveOdd(tag, even, odd)};
  }

  Words a_;
  Words b_;
  Words c_;
  Words d_;
};

void RandomWordsImpl(const uint64_t* key, int64_t first_block, int64_t count, uint32_t* words) {
  // Two vectors of blocks advance together, since each round waits for the one before it.
  constexpr int64_t kBatch = 8 * kLanes<uint32_t>;
  for (int64_t done = 0; done < count; done += kBatch) {
    Blocks lower(first_block + done / 4, key[1]);
    Blocks upper(first_block + done / 4 + kLanes<uint32_t>, key[1]);
    Words low_key = Splat(LowWord(key[0]));
    Words high_key = Splat(HighWord(key[0]));
    for (int round = 0; round < 10; ++round) {
      lower.Round(low_key, high_key);
      upper.Round(low_key, high_key);
      low_key = hn::Add(low_key, Splat(0x9E3779B9U));
      high_key = hn::Add(high_key, Splat(0xBB67AE85U));
    }
    std::array<uint32_t, kBatch> tail;
    const bool whole = done + kBatch <= count;
    uint32_t* to = whole ? words + done : tail.data();
    lower.Store(to);
    upper.Store(to + kBatch / 2);
    if (!whole) std::copy_n(tail.begin(), count - done, words + done);
  }
}

void CompareWords(const uint32_t* words, int64_t count, float threshold, bool* mask) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) mask[i] = static_cast<float>(words[i]) >= threshold;
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

// Threads share out the words in pieces of this many.
constexpr int64_t kPiece = 1024;

}  // namespace

HWY_EXPORT(RandomWordsImpl);
HWY_EXPORT(CompareWords);

void DeriveKey(const uint64_t* key, int64_t stream, uint64_t* derived) {
  const uint64_t block = ~static_cast<uint64_t>(stream);
  const std::array<uint32_t, 4> words =
      Philox4x32({LowWord(block), HighWord(block), LowWord(key[1]), HighWord(key[1])},
                 {LowWord(key[0]), HighWord(key[0])});
  derived[0] = uint64_t{words[1]} << 32 | words[0];
  derived[1] = uint64_t{words[3]} << 32 | words[2];
}

void RandomWords(const uint64_t* key, int64_t first_block, int64_t count, uint32_t* words) {
  HWY_DYNAMIC_DISPATCH(RandomWordsImpl)(key, first_block, count, words);
}

void RandomBits(const uint64_t* key, int64_t count, uint32_t* words) {
  ParallelFor(CeilDiv(count, kPiece), kPiece, [&](Share share) {
    const int64_t first = share.begin * kPiece;
    RandomWords(key, first / 4, std::min(count, share.end * kPiece) - first, words + first);
  });
}

void RandomMask(const uint64_t* key, int64_t count, float threshold, bool* mask) {
  ParallelFor(CeilDiv(count, kPiece), kPiece, [&](Share share) {
    alignas(kAlignment) std::array<uint32_t, kPiece> words;
    for (int64_t first = share.begin * kPiece; first < share.end * kPiece; first += kPiece) {
      const int64_t size = std::min(kPiece, count - first);
      RandomWords(key, first / 4, size, words.data());
      HWY_DYNAMIC_DISPATCH(CompareWords)(words.data(), size, threshold, mask + first);
    }
  });
}

}  // namespace cotangent::cpu
#endif
