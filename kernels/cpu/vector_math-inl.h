// Float32 functions, a vector at a time. Each is within a few ulp over the whole range, and treats
// NaN, infinity and zero as the C library does. Highway's own are defined on part of the range
// only.
//
// The polynomials are weighted minimax fits of the stated functions.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
#undef COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
#else
#define COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
#endif

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "cotangent/kernels/cpu/vector_loops-inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// c0 + c1 x + c2 x^2 + ...
template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(c0);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(c0));
  }
}

// Of two numbers, x86 gives the second if either is NaN, so these pass a NaN in `x` on.
HWY_INLINE Floats AtLeast(Floats x, float low) { return hn::Max(Splat(low), x); }
HWY_INLINE Floats AtMost(Floats x, float high) { return hn::Min(Splat(high), x); }

// e^x = 2^k (1 + excess), where 1 + excess = e^r and r = x - k ln 2 is within ln 2 / 2 of zero.
struct Exponential {
  Floats power;  // 2^(k + shift), or 0 if that exponent is -127.
  Floats excess;
};

HWY_INLINE Exponential SplitExp(Floats x, Floats shift = Splat(0.0F)) {
  // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
  const Floats rounder = hn::Add(Splat(0x1.8p23F + 127), shift);
  const Floats rounded = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), rounder);
  const Floats k = hn::Sub(rounded, rounder);
  // ln 2 in two parts, the first so short that its product with k is exact.
  Floats r = hn::NegMulAdd(k, Splat(0.693359375F), x);  // NOLINT(modernize-use-std-numbers)
  r = hn::NegMulAdd(k, Splat(-2.12194440e-4F), r);
  // (e^r - 1 - r) / r^2.
  const Floats rest =
      Polynomial(r, 0.49999997F, 0.166665435F, 0.0416672006F, 0.00836658012F, 0.00138825097F);
  const hn::RebindToUnsigned<Tag<float>> bits;
  return {hn::BitCast(Tag<float>(), hn::ShiftLeft<23>(hn::BitCast(bits, rounded))),
          hn::MulAdd(hn::Mul(r, r), rest, r)};
}

// 2^k is built this many powers of 2 too high, so that it is normal where e^x is subnormal. The
// last product takes them out again, and is the only one to round.
inline constexpr float kSubnormalShift = 24;
inline constexpr float kSubnormalFactor = 0x1p-24F;
// Here e^x rounds to 0, and the shifted 2^k is exactly 0. So the very negative scores of a mask
// cause no underflow, which would be slow.
inline constexpr float kLeastExponent = -104.7F;

// e^x, for an x that is not positive.
HWY_INLINE Floats Decay(Floats x) {
  const auto [power, excess] = SplitExp(AtLeast(x, kLeastExponent), Splat(kSubnormalShift));
  const Floats factor = Splat(kSubnormalFactor);
  return hn::Mul(power, hn::MulAdd(excess, factor, factor));
}

HWY_INLINE Floats Exp(Floats x) {
  // 2^k may overflow where e^x does not, so a factor of 2 is kept out of it.
  const auto grows = hn::Gt(x, Splat(0.0F));
  const Floats shift = hn::IfThenElse(grows, Splat(-1.0F), Splat(kSubnormalShift));
  const auto [power, excess] = SplitExp(AtMost(AtLeast(x, kLeastExponent), 89), shift);
  const Floats factor = hn::IfThenElse(grows, Splat(2.0F), Splat(kSubnormalFactor));
  return hn::Mul(power, hn::MulAdd(excess, factor, factor));
}

HWY_INLINE Floats Log(Floats x) {
  const Floats zero = Splat(0.0F);
  const Floats outside = hn::IfThenElse(hn::Eq(x, zero), Splat(-kInfinity), hn::NaN(Tag<float>()));
  const Floats inside = hn::IfThenElse(hn::IsInf(x), x, hn::Log(Tag<float>(), x));
  return hn::IfThenElse(hn::Gt(x, zero), inside, outside);
}

HWY_INLINE Floats Expm1(Floats x) {
  const Floats shift = hn::IfThenElseZero(hn::Gt(x, Splat(1.0F)), Splat(-1.0F));
  const auto [power, excess] = SplitExp(AtMost(AtLeast(x, -20), 89), shift);
  const Floats one = Splat(1.0F);
  const Floats y = hn::MulAdd(power, excess, hn::Sub(power, hn::MulAdd(shift, Splat(0.5F), one)));
  return hn::CopySign(hn::Mul(y, hn::Sub(one, shift)), x);
}

// log(u), and a first-order term for what was lost in rounding 1 + x to u.
HWY_INLINE Floats Log1p(Floats x) {
  const Floats one = Splat(1.0F);
  const Floats u = hn::Add(x, one);
  const Floats lost = hn::Div(hn::Sub(x, hn::Sub(u, one)), u);
  return hn::CopySign(hn::Add(Log(u), hn::IfThenZeroElse(hn::IsNaN(lost), lost)), x);
}

HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats small = Decay(hn::Neg(hn::Abs(x)));
  const Floats one = Splat(1.0F);
  return hn::Div(hn::IfThenElse(hn::Lt(x, Splat(0.0F)), small, one), hn::Add(one, small));
}

// With e = e^(-2 |x|), tanh(|x|) = (1 - e) / (1 + e) = 1 - 2 e / (1 + e). The second form is right
// to the last bit as it nears 1, on which the slope 1 - tanh^2 depends. From 10 on, it rounds to 1.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats a = AtMost(hn::Abs(x), 10);
  const auto [power, excess] = SplitExp(hn::Mul(a, Splat(-2.0F)));
  const Floats one = Splat(1.0F);
  const Floats e = hn::MulAdd(power, excess, power);
  const auto near = hn::Lt(a, Splat(0.625F));
  const Floats above = hn::IfThenElse(near, hn::NegMulAdd(power, excess, hn::Sub(one, power)),
                                      hn::Mul(e, Splat(-2.0F)));
  const Floats ratio = hn::Div(above, hn::MulAdd(power, excess, hn::Add(power, one)));
  return hn::CopySignToAbs(hn::Add(ratio, hn::IfThenZeroElse(near, one)), x);
}

HWY_INLINE Floats Erf(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats one = Splat(1.0F);
  // erf(a) / a - 1, in a^2.
  const Floats rest = Polynomial(hn::Mul(a, a), 0.128379166F, -0.37612626F, 0.112836003F,
                                 -0.0268544443F, 0.00518953567F, -0.000802084222F, 7.88912294e-05F);
  // log(erfc(a)), in a - 1. From 4 on, erf rounds to 1.
  const Floats log_tail =
      Polynomial(hn::Sub(hn::Min(a, Splat(4.0F)), one), -1.84960556F, -2.63895845F, -0.843227029F,
                 -0.0410256386F, 0.0090256501F, -0.00115027057F);
  return hn::CopySign(
      hn::IfThenElse(hn::Ge(a, one), hn::Sub(one, Decay(log_tail)), hn::Mul(a, hn::Add(rest, one))),
      x);
}

// The greatest of `count` elements, passing over NaN.
HWY_INLINE float Peak(const float* x, int64_t count) {
  Floats peak = Splat(-kInfinity);
  ForEachVector(count, [&](auto lanes)
                           HWY_ATTR { peak = hn::Max(lanes.Or(lanes.Load(x), -kInfinity), peak); });
  return hn::ReduceMax(Tag<float>(), peak);
}

// y = factor * softmax(scale * x), given the `Peak` of x and a positive scale. `y` may be `x`.
HWY_INLINE void SoftmaxRow(const float* x, int64_t count, float peak, float scale, float factor,
                           float* y) {
  MapVectors(count, y, [=](auto lanes) HWY_ATTR {
    return Decay(hn::Mul(hn::Sub(lanes.Load(x), Splat(peak)), Splat(scale)));
  });
  const double total = SumOver(count, [=](auto lanes) HWY_ATTR { return lanes.Load(y); });
  const Floats share = Splat(static_cast<float>(factor / total));
  MapVectors(count, y, [=](auto lanes) HWY_ATTR { return hn::Mul(lanes.Load(y), share); });
}

// dx = scale * y * (g - sum(g * y)), where y is a softmax. `dx` may be `g`.
HWY_INLINE void SoftmaxRowGradient(const float* y, const float* g, int64_t count, float scale,
                                   float* dx) {
  const auto mean = static_cast<float>(
      SumOver(count, [&](auto lanes) HWY_ATTR { return hn::Mul(lanes.Load(y), lanes.Load(g)); }));
  if (std::isnan(mean) && ZeroIfNoCotangent(g, count, dx)) return;
  ForEachVector(count, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::Mul(hn::Mul(lanes.Load(y), Splat(scale)), hn::Sub(lanes.Load(g), Splat(mean))),
                dx);
  });
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
