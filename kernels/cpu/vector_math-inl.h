// The common functions of float32 and float64, a vector at a time. Each is within a few ulp over
// the whole range, and treats NaN, infinity and zero as the C library does. Highway's own are
// defined on part of the range only. The rarer functions are in kernels/cpu/elementwise.
//
// The polynomials are weighted fits of the stated functions.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
#undef COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
#else
#define COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
#endif

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "cotangent/kernels/cpu/piecewise_tables.h"
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename V>
inline constexpr bool kHoldsFloat32 = std::is_same_v<hn::TFromV<V>, float>;
template <typename V>
inline constexpr int kFractionBits = kHoldsFloat32<V> ? 23 : 52;
template <typename V>
inline constexpr int kExponentBias = kHoldsFloat32<V> ? 127 : 1023;
// From this number on, floats are whole.
template <typename V>
inline constexpr double kLeastWhole = kHoldsFloat32<V> ? 0x1p23 : 0x1p52;

template <typename V>
HWY_INLINE V SplatAs(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE auto BitsOfFloats(V x) {
  return hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), x);
}

// c0 + c2 x + c4 x^2 + ...
template <typename V>
HWY_INLINE V EvenTerms(V /*x*/, double c0, double /*c1*/ = 0) {
  return SplatAs<V>(c0);
}
template <typename V, typename... Rest>
HWY_INLINE V EvenTerms(V x, double c0, double /*c1*/, double c2, Rest... rest) {
  return hn::MulAdd(EvenTerms(x, c2, rest...), x, SplatAs<V>(c0));
}

template <typename V, typename... Rest>
HWY_INLINE V OddTerms(V x, double /*c0*/, Rest... rest) {
  return EvenTerms(x, rest...);
}

// c0 + c1 x + c2 x^2 + ... A long one goes as two chains in x^2, which halves its latency.
template <typename V, typename... Rest>
HWY_INLINE V Polynomial(V x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return SplatAs<V>(c0);
  } else if constexpr (sizeof...(rest) < 7) {
    return hn::MulAdd(Polynomial(x, rest...), x, SplatAs<V>(c0));
  } else {
    const V square = hn::Mul(x, x);
    const V upper = hn::MulAdd(OddTerms(square, rest...), x, EvenTerms(square, rest...));
    return hn::MulAdd(upper, x, SplatAs<V>(c0));
  }
}

// These pass a NaN in `x` on, which `hn::Max` and `hn::Min` do not promise.
template <typename V>
HWY_INLINE V AtLeast(V x, double low) {
  return hn::IfThenElse(hn::Lt(x, SplatAs<V>(low)), SplatAs<V>(low), x);
}
template <typename V>
HWY_INLINE V AtMost(V x, double high) {
  return hn::IfThenElse(hn::Gt(x, SplatAs<V>(high)), SplatAs<V>(high), x);
}

// Adding this to k rounds it to a whole number, from which `PowerOfTwo` makes 2^k.
template <typename V>
inline constexpr double kExponentRounder = 1.5 * kLeastWhole<V> + kExponentBias<V>;

// The lowest bits of `rounded` are a biased exponent. If they are zeros, the result is 0.
template <typename V>
HWY_INLINE V PowerOfTwo(V rounded) {
  return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<kFractionBits<V>>(BitsOfFloats(rounded)));
}

// (e^r - 1 - r) / r^2, for an r within ln 2 / 2 of zero.
template <typename V>
HWY_INLINE V ExpRemainder(V r) {
  if constexpr (kHoldsFloat32<V>) {
    return Polynomial(r, 0.49999997F, 0.166665435F, 0.0416672006F, 0.00836658012F, 0.00138825097F);
  } else {
    return Polynomial(r, 0.5000000000000004, 0.16666666666666677, 0.04166666666658309,
                      0.008333333333321202, 0.0013888888929936701, 0.00019841269887653284,
                      2.4801506895984783e-05, 2.7557242289023945e-06, 2.7625485332132007e-07,
                      2.5109824511593042e-08);
  }
}

// e^x = 2^k (1 + excess), where 1 + excess = e^r and r = x - k ln 2 is within ln 2 / 2 of zero.
template <typename V>
struct Exponential {
  V power;  // 2^(k + shift), or 0 if that is just below the normal numbers.
  V excess;
};

// ln 2 in two parts, the first so short that its product with any exponent is exact.
template <typename V>
inline constexpr double kLn2Head = kHoldsFloat32<V> ? 0x1.63p-1 : 0x1.62e42feep-1;
template <typename V>
inline constexpr auto kLn2Tail =
    kHoldsFloat32<V> ? std::numbers::ln2 - kLn2Head<V> : 0x1.a39ef35793c76p-33;

template <typename V>
HWY_INLINE Exponential<V> SplitExp(V x, V shift = SplatAs<V>(0)) {
  const V rounder = hn::Add(SplatAs<V>(kExponentRounder<V>), shift);
  const V rounded = hn::MulAdd(x, SplatAs<V>(std::numbers::log2e), rounder);
  const V k = hn::Sub(rounded, rounder);
  const V r =
      hn::NegMulAdd(k, SplatAs<V>(kLn2Tail<V>), hn::NegMulAdd(k, SplatAs<V>(kLn2Head<V>), x));
  return {PowerOfTwo(rounded), hn::MulAdd(hn::Mul(r, r), ExpRemainder(r), r)};
}

// 2^k is built this many powers of 2 too high, so that it is normal where e^x is subnormal. The
// last product takes them out again, and is the only one to round.
template <typename V>
inline constexpr double kSubnormalShift = kFractionBits<V> + 1;
template <typename V>
inline constexpr double kSubnormalFactor = 0.5 / kLeastWhole<V>;
// Here e^x rounds to 0, and the shifted 2^k is exactly 0. So the very negative scores of a mask
// cause no underflow, which would be slow.
template <typename V>
inline constexpr double kLeastExponent = kHoldsFloat32<V> ? -104.7 : -745.8;
// Here e^x has just overflowed.
template <typename V>
inline constexpr double kGreatestExponent = kHoldsFloat32<V> ? 89 : 710;

template <typename V>
HWY_INLINE V ExpOfNonPositive(V x) {
  const auto [power, excess] =
      SplitExp(AtLeast(x, kLeastExponent<V>), SplatAs<V>(kSubnormalShift<V>));
  const V factor = SplatAs<V>(kSubnormalFactor<V>);
  return hn::Mul(power, hn::MulAdd(excess, factor, factor));
}

// Whether e^x and e^-x are both well within the normal numbers, as they are in most vectors.
template <typename V>
HWY_INLINE auto HasNormalExp(V x) {
  return hn::Lt(hn::Abs(x), SplatAs<V>((kExponentBias<V> - 2) * std::numbers::ln2));
}

template <typename V>
HWY_INLINE V Exp(V x) {
  // With fused multiply-adds, this shortcut changes no bit.
  if (HWY_NATIVE_FMA && hn::AllTrue(hn::DFromV<V>(), HasNormalExp(x))) {
    const auto [power, excess] = SplitExp(x);
    return hn::MulAdd(power, excess, power);
  }
  // 2^k may overflow where e^x does not, so a factor of 2 is kept out of it.
  const auto grows = hn::Gt(x, SplatAs<V>(0));
  const V shift = hn::IfThenElse(grows, SplatAs<V>(-1), SplatAs<V>(kSubnormalShift<V>));
  const auto [power, excess] =
      SplitExp(AtMost(AtLeast(x, kLeastExponent<V>), kGreatestExponent<V>), shift);
  const V factor = hn::IfThenElse(grows, SplatAs<V>(2), SplatAs<V>(kSubnormalFactor<V>));
  return hn::Mul(power, hn::MulAdd(excess, factor, factor));
}

template <typename V>
HWY_INLINE V Expm1(V x) {
  const V one = SplatAs<V>(1);
  const V shift = hn::IfThenElseZero(hn::Gt(x, one), SplatAs<V>(-1));
  const auto [power, excess] = SplitExp(AtMost(AtLeast(x, -40), kGreatestExponent<V>), shift);
  const V y = hn::MulAdd(power, excess, hn::Sub(power, hn::MulAdd(shift, SplatAs<V>(0.5), one)));
  return hn::CopySign(hn::Mul(y, hn::Sub(one, shift)), x);
}

// x = 2^exponent (1 + excess), where 1 + excess is within a factor of sqrt(2) of 1.
template <typename V>
struct BinaryParts {
  V exponent;
  V excess;
};

// For a positive and normal x.
template <typename V>
HWY_INLINE BinaryParts<V> SplitNormal(V x) {
  const hn::DFromV<V> tag;
  const auto bits = BitsOfFloats(x);
  const auto one = BitsOfFloats(SplatAs<V>(1));
  // The sum carries into the exponent if the significand is sqrt(2) or more.
  const auto carry = hn::Sub(one, BitsOfFloats(SplatAs<V>(std::numbers::sqrt2 / 2)));
  const auto biased = hn::ShiftRight<kFractionBits<V>>(hn::Add(bits, carry));
  const auto significand = hn::Sub(hn::Add(bits, one), hn::ShiftLeft<kFractionBits<V>>(biased));
  const V exponent = hn::Or(hn::BitCast(tag, biased), SplatAs<V>(kLeastWhole<V>));
  return {hn::Sub(exponent, SplatAs<V>(kLeastWhole<V> + kExponentBias<V>)),
          hn::Sub(hn::BitCast(tag, significand), SplatAs<V>(1))};
}

template <typename V>
inline constexpr double kLeastNormal = std::numeric_limits<hn::TFromV<V>>::min();

// For a positive and finite x.
template <typename V>
HWY_INLINE BinaryParts<V> SplitBinary(V x) {
  const auto is_subnormal = hn::Lt(x, SplatAs<V>(kLeastNormal<V>));
  const auto [exponent, excess] =
      SplitNormal(hn::IfThenElse(is_subnormal, hn::Mul(x, SplatAs<V>(kLeastWhole<V>)), x));
  return {hn::Sub(exponent, hn::IfThenElseZero(is_subnormal, SplatAs<V>(kFractionBits<V>))),
          excess};
}

// With s = f / (2 + f), log(1 + f) = 2 atanh(s) = 2 s + s^3 P(s^2) = f - s (f - s^2 P(s^2)).
template <typename V>
HWY_INLINE V LogOfParts(BinaryParts<V> parts) {
  const auto [k, f] = parts;
  const V s = hn::Div(f, hn::Add(f, SplatAs<V>(2)));
  const V z = hn::Mul(s, s);
  const V series = kHoldsFloat32<V>
                       ? Polynomial(z, 0.666667759F, 0.399775863F, 0.298706949F)
                       : Polynomial(z, 0.6666666666666725, 0.3999999999946439, 0.2857142873286431,
                                    0.22222199445032453, 0.18183522998714077, 0.15315029627682444,
                                    0.14786778814617368);
  const V small = hn::MulSub(s, hn::NegMulAdd(z, series, f), hn::Mul(k, SplatAs<V>(kLn2Tail<V>)));
  return hn::MulAdd(k, SplatAs<V>(kLn2Head<V>), hn::Sub(f, small));
}

template <typename V>
HWY_INLINE V Log(V x) {
  const hn::DFromV<V> tag;
  const V infinity = hn::Inf(tag);
  if (hn::AllTrue(tag, hn::And(hn::Ge(x, SplatAs<V>(kLeastNormal<V>)), hn::Lt(x, infinity))))
    return LogOfParts(SplitNormal(x));
  const V zero = hn::Zero(tag);
  const V inside = hn::IfThenElse(hn::Eq(x, infinity), x, LogOfParts(SplitBinary(x)));
  const V outside = hn::IfThenElse(hn::Eq(x, zero), hn::Neg(infinity), hn::NaN(tag));
  return hn::IfThenElse(hn::Gt(x, zero), inside, outside);
}

// log(u), and a first-order term for what was lost in rounding 1 + x to u.
template <typename V>
HWY_INLINE V Log1p(V x) {
  const V one = SplatAs<V>(1);
  const V u = hn::Add(x, one);
  const V lost = hn::Div(hn::Sub(x, hn::Sub(u, one)), u);
  return hn::CopySign(hn::Add(Log(u), hn::IfThenZeroElse(hn::IsNaN(lost), lost)), x);
}

// Far from zero, it rounds to 1 or to e^x.
template <typename V>
HWY_INLINE V Sigmoid(V x) {
  const V one = SplatAs<V>(1);
  const auto [power, excess] = SplitExp(hn::Neg(x));
  const V y = hn::Div(one, hn::Add(one, hn::MulAdd(power, excess, power)));
  const auto is_ordinary = HasNormalExp(x);
  if (hn::AllTrue(hn::DFromV<V>(), is_ordinary)) return y;
  return hn::IfThenElse(is_ordinary, y, ExpOfNonPositive(AtMost(x, 0)));
}

// Whether two vectors hold a row of a `PiecewiseTable`, as with AVX-512.
template <typename V>
inline constexpr bool kHasPiecewiseTables =
    kHoldsFloat32<V> && 2 * hn::MaxLanes(hn::DFromV<V>()) == kPieceCount;

// The odd function that `table` gives for positive arguments.
template <typename V, int kDegree>
HWY_INLINE V OddPiecewise(const PiecewiseTable<kDegree>& table, V x) {
  const hn::DFromV<V> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  const V a = AtMost(hn::Abs(x), (kPieceCount - 1) * table.width);
  const V rounder = SplatAs<V>(kLeastWhole<V>);
  const V rounded = hn::MulAdd(a, SplatAs<V>(1 / table.width), rounder);
  const V r = hn::NegMulAdd(hn::Sub(rounded, rounder), SplatAs<V>(table.width), a);
  const auto piece =
      hn::IndicesFromVec(tag, hn::And(BitsOfFloats(rounded), hn::Set(words, kPieceCount - 1)));
  const auto look_up = [&](int row) HWY_ATTR {
    const float* const numbers = table.rows[row].data();
    return hn::TwoTablesLookupLanes(tag, hn::Load(tag, numbers),
                                    hn::Load(tag, numbers + kPieceCount / 2), piece);
  };
  V y = look_up(kDegree + 1);
  HWY_UNROLL(8)
  for (int row = kDegree; row > 0; --row) y = hn::MulAdd(y, r, look_up(row));
  return hn::CopySignToAbs(hn::Add(look_up(0), y), x);
}

// With e = e^(-2 |x|), tanh(|x|) = (1 - e) / (1 + e) = 1 - 2 e / (1 + e). The second form is right
// to the last bit as it nears 1, on which the slope 1 - tanh^2 depends. From 20 on, it rounds to 1.
template <typename V>
HWY_INLINE V Tanh(V x) {
  if constexpr (kHasPiecewiseTables<V>) return OddPiecewise(kTanhTable, x);
  const V a = AtMost(hn::Abs(x), 20);
  const auto [power, excess] = SplitExp(hn::Mul(a, SplatAs<V>(-2)));
  const V one = SplatAs<V>(1);
  const V e = hn::MulAdd(power, excess, power);
  const auto near = hn::Lt(a, SplatAs<V>(0.625));
  const V above = hn::IfThenElse(near, hn::NegMulAdd(power, excess, hn::Sub(one, power)),
                                 hn::Mul(e, SplatAs<V>(-2)));
  const V ratio = hn::Div(above, hn::MulAdd(power, excess, hn::Add(power, one)));
  return hn::CopySignToAbs(hn::Add(ratio, hn::IfThenZeroElse(near, one)), x);
}

// erf(x), for an x between -1 and 1. The polynomial is erf(x) / x - 1.
template <typename V>
HWY_INLINE V ErfOfSmall(V x) {
  const V z = hn::Mul(x, x);
  const V rest =
      kHoldsFloat32<V>
          ? Polynomial(z, 0.128379166F, -0.376126289F, 0.112836182F, -0.0268551335F, 0.00519074546F,
                       -0.000803084113F, 7.92054343e-05F)
          : Polynomial(z, 0.12837916709551256, -0.3761263890318347, 0.11283791670943219,
                       -0.026866170643026568, 0.005223977605728959, -0.0008548325919647471,
                       0.00012055293465100817, -1.4924712507297618e-05, 1.6447154840687233e-06,
                       -1.6206608148777194e-07, 1.3712627928136303e-08, -7.783070422855495e-10);
  return hn::MulAdd(x, rest, x);
}

// From 1 on, erf(a) = 1 - 2^t, whose second term is small enough to need few digits. From 4 on, it
// rounds to 1. The float64 function is in elementwise/special_functions-inl.h.
template <std::same_as<Floats> V>
HWY_INLINE V Erf(V x) {
  if constexpr (kHasPiecewiseTables<V>) return OddPiecewise(kErfTable, x);
  const Floats a = hn::Abs(x);
  const Floats one = Splat(1.0F);
  const Floats t =
      Polynomial(hn::Sub(hn::Min(a, Splat(4.0F)), one), -2.66841674F, -3.80721927F, -1.21643031F,
                 -0.0595914647F, 0.0137996683F, -0.00230888091F, 0.000191265804F);
  const Floats rounder = SplatAs<Floats>(kExponentRounder<Floats>);
  const Floats rounded = hn::Add(t, rounder);
  const Floats fraction = hn::Sub(t, hn::Sub(rounded, rounder));
  const Floats factor = Polynomial(fraction, 1, 0.693147182F, 0.240222335F, 0.0555035286F,
                                   0.00967195723F, 0.00133946177F);  // 2^fraction.
  const Floats large = hn::NegMulAdd(PowerOfTwo(rounded), factor, one);
  return hn::CopySignToAbs(hn::IfThenElse(hn::Ge(a, one), large, ErfOfSmall(a)), x);
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_VECTOR_MATH_INL_H_
