#include "cotangent/kernels/cpu/channelwise_product.h"

#include <array>
#include <utility>

#include "cotangent/core/storage/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/channelwise_product.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
struct Operands {
  const T* a;
  const T* b;
  T* c;
  int64_t channels;
  TermRuns terms;
  bool accumulates;
};

// The next `kRows` rows share each load of b.
template <int kRows, typename T>
HWY_NOINLINE void MultiplyTile(const Operands<T>& operands, NestCursor& rows) {
  const auto [a, b, c, channels, terms, accumulates] = operands;
  std::array<const T*, kRows> from;
  std::array<T*, kRows> to;
  for (int i = 0; i < kRows; ++i) {
    const Offsets row = rows.Next();
    from[i] = a + row.a;
    to[i] = c + row.other;
  }
  ForEachVector<T>(channels, [&](auto lanes) HWY_ATTR __attribute__((always_inline)) {
    std::array<Vector<T>, kRows> sums;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) sums[i] = Splat<T>(0);
    for (const Offsets start : terms.starts) {
      auto in_a = lanes;
      in_a.index += start.a;
      const T* factors = b + start.other;
      for (int64_t left = terms.loop.count; left > 0; --left) {
        const Vector<T> factor = lanes.Load(factors);
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) sums[i] = hn::MulAdd(in_a.Load(from[i]), factor, sums[i]);
        in_a.index += terms.loop.step.a;
        factors += terms.loop.step.other;
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i)
      lanes.Store(accumulates ? hn::Add(sums[i], lanes.Load(to[i])) : sums[i], to[i]);
  });
}

// The same for rows that are as far apart in `a` as the terms of a run, as along a line of an image
// at stride 1. Each row then takes the element that the next took a step before, so the window
// slides through the registers, and a step loads one vector of `a` and not `kRows`.
template <int kRows, typename T>
HWY_NOINLINE void SlideTile(const Operands<T>& operands, Offsets first, int64_t c_step) {
  const auto [a, b, c, channels, terms, accumulates] = operands;
  ForEachVector<T>(channels, [&](auto lanes) HWY_ATTR __attribute__((always_inline)) {
    std::array<Vector<T>, kRows> sums;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) sums[i] = Splat<T>(0);
    for (const Offsets start : terms.starts) {
      const T* next = a + first.a + start.a;
      const T* factors = b + start.other;
      std::array<Vector<T>, kRows> window;
#pragma GCC unroll 8
      for (int i = 0; i + 1 < kRows; ++i, next += terms.loop.step.a) window[i] = lanes.Load(next);
      int64_t left = terms.loop.count;
      do {
        window.back() = lanes.Load(next);
        const Vector<T> factor = lanes.Load(factors);
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) sums[i] = hn::MulAdd(window[i], factor, sums[i]);
#pragma GCC unroll 8
        for (int i = 0; i + 1 < kRows; ++i) window[i] = window[i + 1];
        next += terms.loop.step.a;
        factors += terms.loop.step.other;
      } while (--left != 0);
    }
    T* to = c + first.other;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i, to += c_step)
      lanes.Store(accumulates ? hn::Add(sums[i], lanes.Load(to)) : sums[i], to);
  });
}

// The sums and the window of a sliding tile both stay in registers.
constexpr int kLeastSlidingRows = 3;
constexpr int kMostSlidingRows = HWY_REGISTERS >= 32 ? 8 : 6;

template <typename T>
void SlideRuns(const Operands<T>& operands, const LoopNest& rows) {
  static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&SlideTile<kLeastSlidingRows + kIndex, T>...};
  }(std::make_integer_sequence<int, kMostSlidingRows - kLeastSlidingRows + 1>());
  const auto [count, step] = rows.inner();
  const int64_t tiles = CeilDiv(count, kMostSlidingRows);
  const int64_t least = count / tiles;
  const int64_t taller = count % tiles;
  Odometer runs(rows.outer());
  for (int64_t left = rows.size(); left > 0; left -= count) {
    Offsets at = runs.Next();
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t height = least + (tile < taller ? 1 : 0);
      kTiles[height - kLeastSlidingRows](operands, at, step.other);
      at = {at.a + height * step.a, at.other + height * step.other};
    }
  }
}

// A permutation spreads one channel of each group over that group's lanes.
template <int kRows, typename T>
HWY_NOINLINE void MixTile(const Operands<T>& operands, int64_t group, int64_t b_pitch,
                          NestCursor& cursor) {
  const auto [a, b, c, channels, terms, accumulates] = operands;
  using Index = hwy::MakeSigned<T>;
  const Vector<Index> leaders =
      hn::And(hn::Iota(Tag<Index>(), 0), Splat(static_cast<Index>(-group)));
  std::array<Offsets, kRows> rows;
  for (Offsets& row : rows) row = cursor.Next();
  ForEachVector<T>(channels, [&](auto lanes) HWY_ATTR __attribute__((always_inline)) {
    std::array<Vector<T>, kRows> sums;
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) sums[i] = Splat<T>(0);
    for (const Offsets start : terms.starts) {
      for (int64_t term = 0; term < terms.loop.count; ++term) {
        std::array<Vector<T>, kRows> pixels;
#pragma GCC unroll 6
        for (int i = 0; i < kRows; ++i)
          pixels[i] = lanes.Load(a + rows[i].a + start.a + term * terms.loop.step.a);
        const T* factors = b + start.other + term * terms.loop.step.other;
        Vector<Index> sources = leaders;
        for (int64_t j = 0; j < group; ++j, factors += b_pitch) {
          const auto spread = hn::IndicesFromVec(Tag<T>(), sources);
          const Vector<T> factor = lanes.Load(factors);
#pragma GCC unroll 6
          for (int i = 0; i < kRows; ++i)
            sums[i] = hn::MulAdd(hn::TableLookupLanes(pixels[i], spread), factor, sums[i]);
          sources = hn::Add(sources, Splat<Index>(1));
        }
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      T* const to = c + rows[i].other;
      lanes.Store(accumulates ? hn::Add(sums[i], lanes.Load(to)) : sums[i], to);
    }
  });
}

template <typename T>
void MultiplyGroupwiseImpl(const GatheredProduct& product, int64_t channels, int64_t group,
                           const T* a, const T* b, int64_t b_pitch, T* c) {
  ForEachBatchOfTerms(product, [&](TermRuns terms, bool accumulates) HWY_ATTR {
    const Operands<T> operands = {a, b, c + product.c_origin, channels, terms, accumulates};
    NestCursor rows(product.rows);
    int64_t left = product.rows.size();
    for (; left >= 6; left -= 6) MixTile<6>(operands, group, b_pitch, rows);
    for (; left > 0; --left) MixTile<1>(operands, group, b_pitch, rows);
  });
}

template <typename T>
void MultiplyChannelwiseImpl(const GatheredProduct& product, int64_t channels, const T* a,
                             const T* b, T* c) {
  ForEachBatchOfTerms(product, [&](TermRuns terms, bool accumulates) HWY_ATTR {
    const Operands<T> operands = {a, b, c + product.c_origin, channels, terms, accumulates};
    const Loop run = product.rows.inner();
    if (run.count >= 5 && run.step.a == terms.loop.step.a) return SlideRuns(operands, product.rows);
    NestCursor rows(product.rows);
    int64_t left = product.rows.size();
    // Nine rows, the taps of the commonest window, go as 5 + 4 and not as 8 + 1.
    for (; left >= 8 && left != 9; left -= 8) MultiplyTile<8>(operands, rows);
    if (left >= 5) {
      MultiplyTile<5>(operands, rows);
      left -= 5;
    }
    if (left == 4) return MultiplyTile<4>(operands, rows);
    if (left >= 2) MultiplyTile<2>(operands, rows);
    if (left % 2 == 1) MultiplyTile<1>(operands, rows);
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

template <typename T>
void MultiplyChannelwise(const GatheredProduct& product, int64_t channels, const T* a, const T* b,
                         T* c) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyChannelwiseImpl<T>)(product, channels, a, b, c);
}

template <typename T>
void MultiplyGroupwise(const GatheredProduct& product, int64_t channels, int64_t group, const T* a,
                       const T* b, int64_t b_pitch, T* c) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyGroupwiseImpl<T>)(product, channels, group, a, b,
                                                              b_pitch, c);
}

template void MultiplyGroupwise(const GatheredProduct&, int64_t, int64_t, const float*,
                                const float*, int64_t, float*);
template void MultiplyGroupwise(const GatheredProduct&, int64_t, int64_t, const double*,
                                const double*, int64_t, double*);
template void MultiplyChannelwise(const GatheredProduct&, int64_t, const float*, const float*,
                                  float*);
template void MultiplyChannelwise(const GatheredProduct&, int64_t, const double*, const double*,
                                  double*);

}  // namespace cotangent::cpu
#endif
