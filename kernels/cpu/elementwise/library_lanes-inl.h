// The way out for a vector function that covers only ordinary arguments: the C library, one lane at
// a time.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_ELEMENTWISE_LIBRARY_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_ELEMENTWISE_LIBRARY_LANES_INL_H_
#undef COTANGENT_KERNELS_CPU_ELEMENTWISE_LIBRARY_LANES_INL_H_
#else
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_LIBRARY_LANES_INL_H_
#endif

#include <array>
#include <cstddef>

#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

// Whether `hn::MulAdd` rounds only once, so that it can give the error of a product.
inline constexpr bool kHasFusedMultiplyAdd = HWY_NATIVE_FMA;

using LibraryFunction = double (*)(double a, double b);

template <typename T>
HWY_NOINLINE void ApplyToMarked(LibraryFunction function, const T* a, const T* b, const T* marks,
                                T* y) {
  for (int64_t i = 0; i < kLanes<T>; ++i) {
    if (marks[i] != 0) y[i] = static_cast<T>(function(a[i], b[i]));
  }
}

// `y` in the ordinary lanes, and function(a, b) in the others. So no result depends on which
// elements share its vector.
template <typename V>
HWY_INLINE V OrFromLibrary(hn::Mask<hn::DFromV<V>> is_ordinary, V y, LibraryFunction function, V a,
                           V b) {
  using T = hn::TFromV<V>;
  const Tag<T> tag;
  if (HWY_LIKELY(hn::AllTrue(tag, is_ordinary))) return y;
  std::array<std::array<T, kLanes<T>>, 4> lanes;
  hn::StoreU(a, tag, lanes[0].data());
  hn::StoreU(b, tag, lanes[1].data());
  hn::StoreU(hn::IfThenZeroElse(is_ordinary, Splat<T>(1)), tag, lanes[2].data());
  hn::StoreU(y, tag, lanes[3].data());
  ApplyToMarked(function, lanes[0].data(), lanes[1].data(), lanes[2].data(), lanes[3].data());
  return hn::LoadU(tag, lanes[3].data());
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_LIBRARY_LANES_INL_H_
