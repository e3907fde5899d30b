// The circular functions and their inverses, for vectors of float32 and float64.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_ELEMENTWISE_TRIGONOMETRY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_ELEMENTWISE_TRIGONOMETRY_INL_H_
#undef COTANGENT_KERNELS_CPU_ELEMENTWISE_TRIGONOMETRY_INL_H_
#else
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_TRIGONOMETRY_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "cotangent/kernels/cpu/elementwise/library_lanes-inl.h"
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

// Up to here, three parts of pi / 2 reduce an angle without loss.
template <typename V>
inline constexpr double kLargestReducedAngle = kHoldsFloat32<V> ? 0x1p17 : 0x1p30;

// sin(a + quarter_turns pi / 2), for an `a` that is not negative. It needs fused multiply-adds.
template <typename V>
HWY_INLINE V TurnedSine(V a, int quarter_turns) {
  constexpr bool kSingle = kHoldsFloat32<V>;
  const hn::DFromV<V> tag;
  // a = k pi / 2 + r, and the lowest two bits of `rounded` are the quadrant.
  const V rounder = SplatAs<V>(1.5 * kLeastWhole<V>);
  const V rounded = hn::MulAdd(a, SplatAs<V>(2 * std::numbers::inv_pi), rounder);
  const V k = hn::Sub(rounded, rounder);
  V r = hn::NegMulAdd(k, SplatAs<V>(std::numbers::pi / 2), a);
  r = hn::NegMulAdd(k, SplatAs<V>(kSingle ? -0x1.777a5cp-25 : 0x1.1a62633145c07p-54), r);
  r = hn::NegMulAdd(k, SplatAs<V>(kSingle ? -0x1.ee59dap-50 : -0x1.f1976b7ed8fbcp-110), r);
  const V z = hn::Mul(r, r);
  // (sin(r) / r - 1) / r^2, and (cos(r) - 1) / r^2.
  const V odd =
      kSingle ? Polynomial(z, -0.166666672F, 0.00833337195F, -0.00019849767F, 2.79770029e-06F)
              : Polynomial(z, -0.1666666666666664, 0.008333333333324073, -0.00019841269830900938,
                           2.7557314017532728e-06, -2.5050803117823375e-08, 1.5899143278742666e-10);
  const V even = kSingle ? Polynomial(z, -0.5F, 0.0416666456F, -0.0013887292F, 2.44287439e-05F)
                         : Polynomial(z, -0.5, 0.04166666666666658, -0.0013888888888870892,
                                      2.4801587287433327e-05, -2.755731375221842e-07,
                                      2.0875640693910084e-09, -1.1355326292281625e-11);
  const hn::RebindToUnsigned<decltype(tag)> words;
  const auto quadrant = hn::Add(BitsOfFloats(rounded), hn::Set(words, quarter_turns));
  const V y = hn::IfThenElse(hn::RebindMask(tag, hn::TestBit(quadrant, hn::Set(words, 1))),
                             hn::MulAdd(z, even, SplatAs<V>(1)), hn::MulAdd(hn::Mul(r, z), odd, r));
  const V half_turn = hn::BitCast(tag, hn::ShiftLeft<kSingle ? 30 : 62>(quadrant));
  return hn::Xor(y, hn::And(half_turn, hn::SignBit(tag)));
}

template <typename V>
HWY_INLINE V Sin(V x) {
  const V a = hn::Abs(x);
  return OrFromLibrary(
      hn::Lt(a, SplatAs<V>(kLargestReducedAngle<V>)), hn::Xor(TurnedSine(a, 0), hn::Xor(x, a)),
      [](double angle, double) { return std::sin(angle); }, x, x);
}

template <typename V>
HWY_INLINE V Cos(V x) {
  const V a = hn::Abs(x);
  return OrFromLibrary(
      hn::Lt(a, SplatAs<V>(kLargestReducedAngle<V>)), TurnedSine(a, 1),
      [](double angle, double) { return std::cos(angle); }, x, x);
}

// asin(a) up to a = 1/2, and beyond that asin(sqrt((1 - a) / 2)), which is acos(a) / 2.
template <typename V>
HWY_INLINE V ReducedArcsine(V a) {
  const V half = SplatAs<V>(0.5);
  const auto is_small = hn::Le(a, half);
  const V z = hn::IfThenElse(is_small, hn::Mul(a, a), hn::NegMulAdd(a, half, half));
  const V s = hn::IfThenElse(is_small, a, hn::Sqrt(z));
  // (asin(s) / s - 1) / s^2.
  const V rest =
      kHoldsFloat32<V>
          ? Polynomial(z, 0.166667327F, 0.0749595761F, 0.0453978926F, 0.0245025791F, 0.041661188F)
          : Polynomial(z, 0.16666666666666324, 0.07500000000156248, 0.04464285695802071,
                       0.03038195436980211, 0.02237186171562596, 0.017358268946704836,
                       0.013898388224001957, 0.012088499608734172, 0.006856298760096977,
                       0.018678683103166276, -0.014958020713791929, 0.031084741925644366);
  return hn::MulAdd(hn::Mul(s, z), rest, s);
}

template <typename V>
HWY_INLINE V Asin(V x) {
  const V a = hn::Abs(x);
  const V angle = ReducedArcsine(a);
  const V large = hn::NegMulAdd(angle, SplatAs<V>(2), SplatAs<V>(std::numbers::pi / 2));
  return hn::CopySign(hn::IfThenElse(hn::Le(a, SplatAs<V>(0.5)), angle, large), x);
}

template <typename V>
HWY_INLINE V Acos(V x) {
  const V a = hn::Abs(x);
  const V angle = hn::CopySign(ReducedArcsine(a), x);
  const V start = hn::IfThenElseZero(hn::Lt(x, SplatAs<V>(0)), SplatAs<V>(std::numbers::pi));
  return hn::IfThenElse(hn::Le(a, SplatAs<V>(0.5)),
                        hn::Sub(SplatAs<V>(std::numbers::pi / 2), angle),
                        hn::MulAdd(angle, SplatAs<V>(2), start));
}

// Finds the angle in the first octant, and reflects it into the point's own.
template <typename V>
HWY_INLINE V Atan2(V y, V x) {
  const V height = hn::Abs(y);
  const V width = hn::Abs(x);
  const auto is_steep = hn::Gt(height, width);
  const V ratio =
      hn::Div(hn::IfThenElse(is_steep, width, height), hn::IfThenElse(is_steep, height, width));
  // Two infinities lie on the diagonal, and two zeros on the axis.
  const V tie = hn::IfThenElseZero(hn::Gt(width, SplatAs<V>(0)), SplatAs<V>(1));
  const V t = hn::IfThenElse(hn::Eq(height, width), tie, ratio);
  const V z = hn::Mul(t, t);
  // (atan(t) / t - 1) / t^2.
  const V rest =
      kHoldsFloat32<V>
          ? Polynomial(z, -0.333333164F, 0.199990109F, -0.142687112F, 0.109737962F, -0.0846255571F,
                       0.0589141995F, -0.0320860259F, 0.0113820815F, -0.00189433387F)
          : Polynomial(z, -0.333333333333333, 0.1999999999998477, -0.14285714284299766,
                       0.11111111053247956, -0.09090907756838519, 0.0769228803381577,
                       -0.06666466933315682, 0.058808816812251516, -0.05255018368302939,
                       0.04727195940848918, -0.04231461404463522, 0.036883409466358937,
                       -0.030274643879426022, 0.02242735815806207, -0.014306511904187288,
                       0.007477119527946136, -0.003026235971959977, 0.0008802327451002837,
                       -0.0001625596876496178, 1.4248657515408807e-05);
  V angle = hn::MulAdd(hn::Mul(t, z), rest, t);
  angle = hn::IfThenElse(is_steep, hn::Sub(SplatAs<V>(std::numbers::pi / 2), angle), angle);
  angle = hn::IfThenElse(hn::IsNegative(x), hn::Sub(SplatAs<V>(std::numbers::pi), angle), angle);
  return hn::CopySign(angle, y);
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_TRIGONOMETRY_INL_H_
