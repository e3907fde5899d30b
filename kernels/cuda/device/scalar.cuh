// The elementwise primitives, on wide types. Each has its op's name in CamelCase, and the reference
// executor defines what it means.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_SCALAR_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_SCALAR_CUH_

#include "numbers.cuh"

namespace cotangent::cuda {

// Integers wrap, which only unsigned ones may do.
template <typename T>
__device__ auto Wrap(T x) {
  if constexpr (Float<T>) {
    return x;
  } else {
    return static_cast<UInt>(x);
  }
}

template <typename T>
__device__ bool Negative(T x) {
  if constexpr (Signed<T>) {
    return x < 0;
  } else {
    return false;
  }
}

// clang-format off
template <typename T> __device__ T Add(T a, T b) { return Wrap(a) + Wrap(b); }
template <typename T> __device__ T Sub(T a, T b) { return Wrap(a) - Wrap(b); }
template <typename T> __device__ T Mul(T a, T b) { return Wrap(a) * Wrap(b); }
template <typename T> __device__ T ChainMul(T a, T b) { return a == 0 ? 0 : Mul(a, b); }
template <typename T> __device__ T CotangentMul(T a, T b) { return b == 0 ? 0 : ChainMul(a, b); }
template <typename T> __device__ T Maximum(T a, T b) { return a > b || IsNan(a) ? a : b; }
template <typename T> __device__ T Minimum(T a, T b) { return a < b || IsNan(a) ? a : b; }
template <typename T> __device__ T Neg(T x) { return -Wrap(x); }
template <typename T> __device__ T Square(T x) { return Mul(x, x); }
template <typename T> __device__ T Sign(T x) { return x > 0 ? T(1) : Negative(x) ? T(-1) : x; }
template <typename T> __device__ T Abs(T x) { return Negative(x) ? Neg(x) : x; }

template <Float T> __device__ T Abs(T x) { return fabs(x); }
template <Float T> __device__ T Sqrt(T x) { return sqrt(x); }
template <Float T> __device__ T Rsqrt(T x) { return 1 / sqrt(x); }
template <Float T> __device__ T Pow(T a, T b) { return pow(a, b); }
template <Float T> __device__ T Exp(T x) { return exp(x); }
template <Float T> __device__ T Expm1(T x) { return expm1(x); }
template <Float T> __device__ T Log(T x) { return log(x); }
template <Float T> __device__ T Log1p(T x) { return log1p(x); }
template <Float T> __device__ T Sin(T x) { return sin(x); }
template <Float T> __device__ T Cos(T x) { return cos(x); }
template <Float T> __device__ T Asin(T x) { return asin(x); }
template <Float T> __device__ T Acos(T x) { return acos(x); }
template <Float T> __device__ T Atan2(T y, T x) { return atan2(y, x); }
template <Float T> __device__ T Sinh(T x) { return sinh(x); }
template <Float T> __device__ T Cosh(T x) { return cosh(x); }
template <Float T> __device__ T Tanh(T x) { return tanh(x); }
template <Float T> __device__ T Asinh(T x) { return asinh(x); }
template <Float T> __device__ T Acosh(T x) { return acosh(x); }
template <Float T> __device__ T Erf(T x) { return erf(x); }
template <Float T> __device__ T Erfc(T x) { return erfc(x); }
template <Float T> __device__ T Floor(T x) { return floor(x); }
template <Float T> __device__ T Ceil(T x) { return ceil(x); }
template <Float T> __device__ T Round(T x) { return rint(x); }

template <typename T> __device__ bool Equal(T a, T b) { return a == b; }
template <typename T> __device__ bool NotEqual(T a, T b) { return a != b; }
template <typename T> __device__ bool Less(T a, T b) { return a < b; }
template <typename T> __device__ bool LessEqual(T a, T b) { return a <= b; }
template <typename T> __device__ bool Greater(T a, T b) { return a > b; }
template <typename T> __device__ bool GreaterEqual(T a, T b) { return a >= b; }
template <typename T> __device__ bool And(T a, T b) { return a && b; }
template <typename T> __device__ bool Or(T a, T b) { return a || b; }
template <typename T> __device__ bool Not(T x) { return !x; }

template <typename T> __device__ T BitwiseAnd(T a, T b) { return a & b; }
template <typename T> __device__ T BitwiseOr(T a, T b) { return a | b; }
template <typename T> __device__ T BitwiseXor(T a, T b) { return a ^ b; }
template <typename T> __device__ T ShiftLeft(T x, T by) { return Wrap(by) < 64 ? Wrap(x) << by : 0; }
// clang-format on

// exp(-x) would overflow where the result is still subnormal.
template <Float T>
__device__ T Sigmoid(T x) {
  const T small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <typename T>
__device__ T ShiftRight(T x, T by) {
  return Wrap(by) < 64 ? x >> by : Negative(x) ? T(-1) : T(0);
}

// The one that takes its element as it is stored.
template <typename T>
__device__ Int BitCount(T x) {
  return __popcll(static_cast<UInt>(x) << (64 - 8 * sizeof(T)));
}

template <typename T>
__device__ T Div(T a, T b) {
  if constexpr (!Float<T>) {
    if (b == 0) return 0;
    if (Signed<T> && b == T(-1)) return Neg(a);
  }
  return a / b;
}

// With the sign of `a`.
template <typename T>
__device__ T Remainder(T a, T b) {
  if constexpr (Float<T>) {
    return fmod(a, b);
  } else {
    return b == 0 ? 0 : Sub(a, Mul(Div(a, b), b));
  }
}

template <typename T>
__device__ bool RoundedUp(T remainder, T b) {
  return remainder != 0 && Negative(remainder) != Negative(b);
}

template <typename T>
__device__ T Mod(T a, T b) {
  const T remainder = Remainder(a, b);
  return remainder + (RoundedUp(remainder, b) ? b : 0);
}

template <typename T>
__device__ T FloorDiv(T a, T b) {
  const T remainder = Remainder(a, b);
  if constexpr (Float<T>) {
    if (b == 0 || !isfinite(a)) return floor(a / b);
    return round((static_cast<double>(a) - remainder) / b) - RoundedUp(remainder, b);
  } else {
    return Div(a, b) - RoundedUp(remainder, b);
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_SCALAR_CUH_
