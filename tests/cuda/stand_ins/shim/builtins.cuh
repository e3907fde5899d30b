// CUDA's keywords and built-in functions, for the host's compiler.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_SHIM_BUILTINS_CUH_
#define COTANGENT_TESTS_CUDA_STAND_INS_SHIM_BUILTINS_CUH_

#include "interface.h"

namespace cotangent::stand_in {
inline ThreadView view;
}  // namespace cotangent::stand_in

// Inline, so that a kernel which nothing names is not compiled.
#define __global__ inline
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (::cotangent::stand_in::view.thread_index)
#define blockIdx (::cotangent::stand_in::view.block_index)
#define blockDim (::cotangent::stand_in::view.block_size)
#define gridDim (::cotangent::stand_in::view.grid_size)
constexpr int warpSize = 32;

inline void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  cotangent::stand_in::view.barrier(file, line);
}

#define COTANGENT_SHUFFLE(T)                                                                   \
  inline T __shfl_xor_sync(unsigned mask, T value, int lane_mask,                              \
                           const char* file = __builtin_FILE(), int line = __builtin_LINE()) { \
    union {                                                                                    \
      unsigned long long bits;                                                                 \
      T typed;                                                                                 \
    } word = {0};                                                                              \
    word.typed = value;                                                                        \
    word.bits = cotangent::stand_in::view.shuffle(mask, word.bits, lane_mask, file, line);     \
    return word.typed;                                                                         \
  }
COTANGENT_SHUFFLE(int)
COTANGENT_SHUFFLE(unsigned)
COTANGENT_SHUFFLE(long)
COTANGENT_SHUFFLE(unsigned long)
COTANGENT_SHUFFLE(long long)
COTANGENT_SHUFFLE(unsigned long long)
COTANGENT_SHUFFLE(float)
COTANGENT_SHUFFLE(double)
#undef COTANGENT_SHUFFLE

// Threads take turns, so a plain addition is atomic.
#define COTANGENT_ATOMIC_ADD(T)                                      \
  inline T atomicAdd(T* address, T value) {                          \
    if (reinterpret_cast<unsigned long>(address) % sizeof(T) != 0) { \
      cotangent::stand_in::view.misaligned(address, sizeof(T));      \
    }                                                                \
    ++cotangent::stand_in::view.atomic_adds;                         \
    const T old = *address;                                          \
    *address = old + value;                                          \
    return old;                                                      \
  }
COTANGENT_ATOMIC_ADD(int)
COTANGENT_ATOMIC_ADD(unsigned)
COTANGENT_ATOMIC_ADD(unsigned long long)
COTANGENT_ATOMIC_ADD(float)
COTANGENT_ATOMIC_ADD(double)
#undef COTANGENT_ATOMIC_ADD

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return 1ULL * x * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

#define COTANGENT_UNARY(name)                                   \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define COTANGENT_BINARY(name)                                              \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
#define COTANGENT_PREDICATE(name)                           \
  inline bool name(float x) { return __builtin_##name(x); } \
  inline bool name(double x) { return __builtin_##name(x); }
COTANGENT_UNARY(exp)
COTANGENT_UNARY(exp2)
COTANGENT_UNARY(expm1)
COTANGENT_UNARY(log)
COTANGENT_UNARY(log2)
COTANGENT_UNARY(log1p)
COTANGENT_UNARY(sin)
COTANGENT_UNARY(cos)
COTANGENT_UNARY(tan)
COTANGENT_UNARY(asin)
COTANGENT_UNARY(acos)
COTANGENT_UNARY(atan)
COTANGENT_UNARY(sinh)
COTANGENT_UNARY(cosh)
COTANGENT_UNARY(tanh)
COTANGENT_UNARY(asinh)
COTANGENT_UNARY(acosh)
COTANGENT_UNARY(atanh)
COTANGENT_UNARY(erf)
COTANGENT_UNARY(erfc)
COTANGENT_UNARY(sqrt)
COTANGENT_UNARY(floor)
COTANGENT_UNARY(ceil)
COTANGENT_UNARY(trunc)
COTANGENT_UNARY(rint)
COTANGENT_UNARY(round)
COTANGENT_UNARY(fabs)
COTANGENT_BINARY(atan2)
COTANGENT_BINARY(pow)
COTANGENT_BINARY(fmod)
COTANGENT_BINARY(fmin)
COTANGENT_BINARY(fmax)
COTANGENT_BINARY(copysign)
COTANGENT_PREDICATE(isnan)
COTANGENT_PREDICATE(isinf)
COTANGENT_PREDICATE(isfinite)
COTANGENT_PREDICATE(signbit)
#undef COTANGENT_UNARY
#undef COTANGENT_BINARY
#undef COTANGENT_PREDICATE

inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float rsqrt(float x) { return 1 / __builtin_sqrt(x); }
inline double rsqrt(double x) { return 1 / __builtin_sqrt(x); }

// Whole quarter turns are taken out first, so that the results are exact at multiples of 1/2.
inline void sincospi(double x, double* sine, double* cosine) {
  const double reduced = __builtin_fmod(x, 2);
  const double quarters = __builtin_rint(2 * reduced);
  const double angle = (reduced - quarters / 2) * 3.14159265358979323846;
  const double s = __builtin_sin(angle);
  const double c = __builtin_cos(angle);
  const double turned[] = {s, c, 0 - s, -c, s};
  const int quadrant = quarters == quarters ? static_cast<int>(quarters) & 3 : 0;
  *sine = turned[quadrant];
  *cosine = turned[quadrant + 1];
}

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_SHIM_BUILTINS_CUH_
