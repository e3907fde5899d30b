#include "cotangent/kernels/cpu/channelwise_product.h"

#include <array>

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

template <typename T>
void MultiplyChannelwiseImpl(const GatheredProduct& product, int64_t channels, const T* a,
                             const T* b, T* c) {
  ForEachBatchOfTerms(product, [&](TermRuns terms, bool accumulates) HWY_ATTR {
    const Operands<T> operands = {a, b, c + product.c_origin, channels, terms, accumulates};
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

template void MultiplyChannelwise(const GatheredProduct&, int64_t, const float*, const float*,
                                  float*);
template void MultiplyChannelwise(const GatheredProduct&, int64_t, const double*, const double*,
                                  double*);

}  // namespace cotangent::cpu
#endif
