// Element types, and the conversions between them. These follow `NDArray::Cast`.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_NUMBERS_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_NUMBERS_CUH_

#include "hardware.cuh"
#include "parameters.h"

namespace cotangent::cuda {

struct Half {
  unsigned short bits;
};
struct BFloat {
  unsigned short bits;
};

template <typename A, typename B>
inline constexpr bool kSame = false;
template <typename T>
inline constexpr bool kSame<T, T> = true;

template <typename T>
concept Float = kSame<T, float> || kSame<T, double>;
template <typename T>
concept Signed = T(-1) < T(0);

// Arithmetic is done in float, double, or the 64-bit integer of the element's signedness.
__device__ inline float Widen(Half x) { return HalfToFloat(x.bits); }
__device__ inline float Widen(BFloat x) { return __uint_as_float(unsigned{x.bits} << 16); }
template <typename T>
__device__ auto Widen(T x) {
  if constexpr (Float<T>) {
    return x;
  } else if constexpr (Signed<T>) {
    return static_cast<Int>(x);
  } else {
    return static_cast<UInt>(x);
  }
}

template <typename T>
using Wide = decltype(Widen(T()));

template <typename T>
__device__ bool IsNan(T x) {
  return x != x;
}

__device__ inline float Infinity() { return __uint_as_float(0x7F800000); }

// A float that rounds to 16 bits as `x` itself would: truncated, with a 1 for what was lost.
__device__ inline float RoundToOdd(float x) { return x; }
__device__ inline float RoundToOdd(double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || IsNan(x)) return nearest;
  const bool overshot = fabs(static_cast<double>(nearest)) > fabs(x);
  return __uint_as_float((__float_as_uint(nearest) - overshot) | 1);
}
template <typename Integer>
__device__ float RoundToOdd(Integer x) {
  return RoundToOdd(static_cast<double>(x));
}

__device__ inline unsigned short FloatToBFloat(float x) {
  const unsigned bits = __float_as_uint(x);
  return IsNan(x) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

template <typename T, Float F>
__device__ T Saturate(F x) {
  constexpr auto kMost = static_cast<T>(~UInt{0} >> (64 - 8 * sizeof(T) + Signed<T>));
  constexpr auto kLeast = static_cast<T>(~kMost);
  if (IsNan(x)) return 0;
  if (x <= static_cast<F>(kLeast)) return kLeast;
  return x >= static_cast<F>(kMost) ? kMost : static_cast<T>(x);
}

template <typename T, typename W>
__device__ T Narrow(W x) {
  if constexpr (kSame<T, bool>) {
    return x != W();
  } else if constexpr (kSame<T, Half>) {
    return {FloatToHalf(RoundToOdd(x))};
  } else if constexpr (kSame<T, BFloat>) {
    return {FloatToBFloat(RoundToOdd(x))};
  } else if constexpr (Float<W> && !Float<T>) {
    return Saturate<T>(x);
  } else {
    return static_cast<T>(x);
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_NUMBERS_CUH_
