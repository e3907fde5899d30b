// The hyperbolic functions, their inverses and the error functions, for vectors of float32 and
// float64.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_ELEMENTWISE_SPECIAL_FUNCTIONS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_ELEMENTWISE_SPECIAL_FUNCTIONS_INL_H_
#undef COTANGENT_KERNELS_CPU_ELEMENTWISE_SPECIAL_FUNCTIONS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_SPECIAL_FUNCTIONS_INL_H_
#endif

#include <numbers>

#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

// e^a / 2 for an `a` that is not negative, which is finite for a little longer than e^a.
template <typename V>
HWY_INLINE V HalfExp(V a) {
  const auto [power, excess] = SplitExp(AtMost(a, kGreatestExponent<V> + 1), SplatAs<V>(-3));
  return hn::Mul(power, hn::MulAdd(excess, SplatAs<V>(4), SplatAs<V>(4)));
}

template <typename V>
HWY_INLINE V Cosh(V x) {
  const V half = HalfExp(hn::Abs(x));
  return hn::Add(half, hn::Div(SplatAs<V>(0.25), half));
}

template <typename V>
HWY_INLINE V Sinh(V x) {
  const V a = hn::Abs(x);
  const V z = hn::Mul(a, a);
  // (sinh(a) / a - 1) / a^2.
  const V rest =
      kHoldsFloat32<V>
          ? Polynomial(z, 0.166666672F, 0.00833331514F, 0.000198416572F, 2.79007577e-06F)
          : Polynomial(z, 0.16666666666666666, 0.008333333333333413, 0.00019841269841280347,
                       2.7557319198230695e-06, 2.50521173629663e-08, 1.6057663972753108e-10,
                       7.747570296334116e-13);
  const V half = HalfExp(a);
  const V large = hn::Sub(half, hn::Div(SplatAs<V>(0.25), half));
  return hn::CopySign(
      hn::IfThenElse(hn::Lt(a, SplatAs<V>(1)), hn::MulAdd(hn::Mul(a, z), rest, a), large), x);
}

// log(1 + excess), or else log(2 a) where `a` is so large that `excess` may have overflowed.
template <typename V>
HWY_INLINE V InverseHyperbolic(V a, V excess) {
  const auto is_huge = hn::Gt(a, SplatAs<V>(kLeastWhole<V>));
  return hn::Add(Log1p(hn::IfThenElse(is_huge, a, excess)),
                 hn::IfThenElseZero(is_huge, SplatAs<V>(std::numbers::ln2)));
}

// a + sqrt(a^2 + 1) = 1 + a + a^2 / (1 + sqrt(a^2 + 1)).
template <typename V>
HWY_INLINE V Asinh(V x) {
  const V a = hn::Abs(x);
  const V one = SplatAs<V>(1);
  const V share = hn::Div(a, hn::Add(one, hn::Sqrt(hn::MulAdd(a, a, one))));
  return hn::CopySign(InverseHyperbolic(a, hn::MulAdd(a, share, a)), x);
}

// With t = x - 1, x + sqrt(x^2 - 1) = 1 + t + sqrt(t^2 + 2 t).
template <typename V>
HWY_INLINE V Acosh(V x) {
  const V t = hn::Sub(x, SplatAs<V>(1));
  const V y = InverseHyperbolic(x, hn::Add(t, hn::Sqrt(hn::MulAdd(t, t, hn::Add(t, t)))));
  return hn::IfThenElse(hn::Lt(t, SplatAs<V>(0)), hn::NaN(hn::DFromV<V>()), y);
}

// erfc(a) for an `a` of at least 1/2, as e^(-a^2) (1 + P(q)) / (1 + 2 a) with q = (a - 3) / (a +
// 3).
template <typename V>
HWY_INLINE V ErfcOfLarge(V a) {
  a = AtMost(a, kHoldsFloat32<V> ? 10.2 : 27.5);
  const V q = hn::Div(hn::Sub(a, SplatAs<V>(3)), hn::Add(a, SplatAs<V>(3)));
  const V p =
      kHoldsFloat32<V>
          ? Polynomial(q, 0.253008068F, -0.135621041F, -0.04756267F, 0.129642382F, -0.119269885F,
                       0.0683411211F, -0.0237788595F, 0.00237623532F, 0.00185664406F,
                       -0.000505658041F)
          : Polynomial(q, 0.25300805826972966, -0.13562110612458134, -0.04756229435345191,
                       0.12964515870278237, -0.11927366341527897, 0.06830802734311296,
                       -0.02377051491873805, 0.002529391831979418, 0.001888690352516682,
                       -0.0007798324336763236, -0.00010515968183734181, 0.0001251003399861558,
                       4.9485448754241945e-06, -2.010434322759234e-05, -7.272342954679208e-07,
                       3.4814470953730067e-06, 3.4502163785972723e-07, -6.295919408216865e-07,
                       -1.2180955354409206e-07, 1.1153031765118859e-07, 2.2950957390896756e-08,
                       -1.5328681103199032e-08);
  const V square = hn::Mul(a, a);
  const V lost = hn::MulSub(a, a, square);
  const V rough =
      hn::Div(ExpOfNonPositive(hn::Neg(square)), hn::MulAdd(a, SplatAs<V>(2), SplatAs<V>(1)));
  // (1 + p) e^(-lost) - 1, to first order.
  return hn::MulAdd(rough, hn::Sub(p, hn::MulAdd(p, lost, lost)), rough);
}

// erf(a) = 1 - e^(a P(a)), where P is log(erfc(a)) / a. From 6 on, it rounds to 1.
HWY_INLINE Vector<double> Erf(Vector<double> x) {
  const Vector<double> a = AtMost(hn::Abs(x), 6);
  const auto [power, excess] = SplitExp(hn::Mul(
      a, Polynomial(a, -1.1283791670955126, -0.6366197723675916, -0.10277260330122782,
                    0.01912844699049102, 0.0002091948900844994, -0.001696207961610728,
                    0.0005901339557843425, -2.5910028114221774e-05, -6.440595671271451e-05,
                    2.954717311370495e-05, -3.126896124974571e-06, -3.182871866183025e-06,
                    2.0829669283165194e-06, -6.038838943531015e-07, 3.0905859373569274e-08,
                    5.692189091281675e-08, -3.138095636808369e-08, 9.857954522118351e-09,
                    -2.1578275748660094e-09, 3.4205468664144057e-10, -3.8841683277732554e-11,
                    3.011055303284291e-12, -1.4310153624431847e-13, 3.1490457248899785e-15)));
  return hn::CopySign(hn::NegMulAdd(power, excess, hn::Sub(Splat(1.0), power)), x);
}

// It needs fused multiply-adds.
template <typename V>
HWY_INLINE V Erfc(V x) {
  const V a = hn::Abs(x);
  const V tail = ErfcOfLarge(a);
  const V large = hn::IfThenElse(hn::Lt(x, SplatAs<V>(0)), hn::Sub(SplatAs<V>(2), tail), tail);
  return hn::IfThenElse(hn::Lt(a, SplatAs<V>(0.5)), hn::Sub(SplatAs<V>(1), ErfOfSmall(x)), large);
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_SPECIAL_FUNCTIONS_INL_H_
