// Powers and floored division, for vectors of float32 and float64. All need fused multiply-adds.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_ELEMENTWISE_POWER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_ELEMENTWISE_POWER_INL_H_
#undef COTANGENT_KERNELS_CPU_ELEMENTWISE_POWER_INL_H_
#else
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_POWER_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "cotangent/kernels/cpu/elementwise/library_lanes-inl.h"
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

using Doubles = Vector<double>;

// A number with twice the digits of a double: head + tail.
struct LongDoubles {
  Doubles head;
  Doubles tail;
};

// `a` is zero, or is no smaller in magnitude than `b`.
HWY_INLINE LongDoubles ExactSum(Doubles a, Doubles b) {
  const Doubles sum = hn::Add(a, b);
  return {sum, hn::Add(hn::Sub(a, sum), b)};
}

HWY_INLINE LongDoubles LongProduct(LongDoubles a, LongDoubles b) {
  const Doubles head = hn::Mul(a.head, b.head);
  return {head,
          hn::MulAdd(a.head, b.tail, hn::MulAdd(a.tail, b.head, hn::MulSub(a.head, b.head, head)))};
}

// For a positive and finite x. As in `Log`, log(1 + f) = 2 s + s^3 (2/3 + s^2 P(s^2)).
HWY_INLINE LongDoubles LongLog(Doubles x) {
  const auto [k, f] = SplitBinary(x);
  const Doubles two = Splat(2.0);
  const Doubles inverse = hn::Div(Splat(1.0), hn::Add(f, two));
  const Doubles head = hn::Mul(f, inverse);
  const LongDoubles s = {head,
                         hn::Mul(hn::NegMulAdd(head, f, hn::NegMulAdd(head, two, f)), inverse)};
  const LongDoubles z = LongProduct(s, s);
  const Doubles rest = Polynomial(z.head, 0.3999999999999999, 0.2857142857143791,
                                  0.2222222221902231, 0.18181818711837627, 0.15384566437777072,
                                  0.13335987209183625, 0.11680899026958734, 0.1194265918216503);
  const LongDoubles series = ExactSum(Splat(2.0 / 3), hn::MulAdd(z.head, rest, Splat(0x1p-53 / 3)));
  const LongDoubles cubic = LongProduct(LongProduct(z, s), series);
  const LongDoubles first = ExactSum(hn::Mul(k, Splat(kLn2Head<Doubles>)), hn::Add(head, head));
  const LongDoubles second = ExactSum(first.head, cubic.head);
  const Doubles tails =
      hn::Add(hn::Add(first.tail, second.tail), hn::MulAdd(s.tail, two, cubic.tail));
  return ExactSum(second.head, hn::MulAdd(k, Splat(kLn2Tail<Doubles>), tails));
}

// Its error before the last rounding is well under half an ulp, so exact powers come out exact.
HWY_INLINE Doubles LongExp(LongDoubles x) {
  constexpr double kLimit = 750;
  const Doubles head = AtMost(AtLeast(x.head, -kLimit), kLimit);
  const Doubles k = hn::Round(hn::Mul(head, Splat(std::numbers::log2e)));
  const Doubles r = hn::NegMulAdd(k, Splat(std::numbers::ln2), head);
  const Doubles lost = hn::NegMulAdd(k, Splat(0x1.abc9e3b39803fp-56),
                                     hn::IfThenElseZero(hn::Eq(head, x.head), x.tail));
  const LongDoubles linear = ExactSum(Splat(1.0), r);
  const Doubles rest = hn::MulAdd(hn::Mul(r, r), ExpRemainder(r), linear.tail);
  const Doubles y = hn::Add(linear.head, hn::MulAdd(lost, hn::Add(linear.head, rest), rest));
  // 2^k may be out of range, so it goes in as two factors.
  const Doubles rounder = Splat(kExponentRounder<Doubles>);
  const Doubles half = hn::MulAdd(k, Splat(0.5), rounder);
  return hn::Mul(hn::Mul(y, PowerOfTwo(half)),
                 PowerOfTwo(hn::Add(hn::Sub(k, hn::Sub(half, rounder)), rounder)));
}

// a^b for a positive and finite `a`.
HWY_INLINE Doubles PowOfPositive(Doubles a, Doubles b) {
  return LongExp(LongProduct(LongLog(a), {b, Splat(0.0)}));
}

// Float64 has the digits that the product b log(a) needs.
HWY_INLINE Floats PowOfPositive(Floats a, Floats b) {
  const Tag<double> wide;
  const hn::Half<Tag<float>> half;
  const auto power = [&](Doubles exponent, Doubles f, Doubles factor) HWY_ATTR {
    const Doubles s = hn::Div(f, hn::Add(f, Splat(2.0)));
    const Doubles series =
        Polynomial(hn::Mul(s, s), 2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11);
    const Doubles log = hn::MulAdd(s, series, hn::Mul(exponent, Splat(std::numbers::ln2)));
    const Doubles x = AtMost(AtLeast(hn::Mul(log, factor), -110), 110);
    const Doubles rounder = Splat(kExponentRounder<Doubles>);
    const Doubles rounded = hn::MulAdd(x, Splat(std::numbers::log2e), rounder);
    const Doubles r = hn::NegMulAdd(hn::Sub(rounded, rounder), Splat(std::numbers::ln2), x);
    const Doubles y =
        Polynomial(r, 1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040);
    return hn::DemoteTo(half, hn::Mul(y, PowerOfTwo(rounded)));
  };
  const auto [k, f] = SplitBinary(a);
  return hn::Combine(
      Tag<float>(),
      power(hn::PromoteUpperTo(wide, k), hn::PromoteUpperTo(wide, f), hn::PromoteUpperTo(wide, b)),
      power(hn::PromoteLowerTo(wide, k), hn::PromoteLowerTo(wide, f), hn::PromoteLowerTo(wide, b)));
}

template <typename V>
HWY_INLINE V Pow(V a, V b) {
  const V zero = SplatAs<V>(0);
  const V one = SplatAs<V>(1);
  const V infinity = SplatAs<V>(kInfinity);
  const V base = hn::Abs(a);
  V y = PowOfPositive(base, b);
  const auto is_ordinary =
      hn::And(hn::And(hn::Gt(a, zero), hn::Lt(a, infinity)), hn::Lt(hn::Abs(b), infinity));
  if (hn::AllTrue(hn::DFromV<V>(), is_ordinary)) return y;

  // The special cases of C's pow, each of which overrides those before it.
  const V nan = hn::NaN(hn::DFromV<V>());
  const V limit = hn::IfThenZeroElse(hn::Xor(hn::Gt(base, one), hn::Gt(b, zero)), infinity);
  y = hn::IfThenElse(hn::Or(hn::Eq(base, zero), hn::Eq(base, infinity)), limit, y);
  y = hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), nan, y);
  y = hn::IfThenElse(hn::Or(hn::Eq(base, one), hn::Eq(b, zero)), one, y);
  const auto is_whole = hn::Eq(hn::Floor(b), b);
  const V half = hn::Mul(b, SplatAs<V>(0.5));
  y = hn::IfThenElse(hn::And(is_whole, hn::Lt(hn::Floor(half), half)), hn::CopySign(y, a), y);
  return hn::IfThenElse(hn::AndNot(is_whole, hn::And(hn::Lt(a, zero), hn::Lt(base, infinity))), nan,
                        y);
}

// Whether a remainder with the sign of the dividend is one divisor away from the floored one.
inline bool OpposesDivisor(double remainder, double b) {
  return remainder != 0 && (remainder < 0) != (b < 0);
}

inline double ScalarMod(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder + (OpposesDivisor(remainder, b) ? b : 0);
}

inline double ScalarFloorDiv(double a, double b) {
  if (b == 0 || !std::isfinite(a)) return std::floor(a / b);
  const double remainder = std::fmod(a, b);
  return std::round((a - remainder) / b) - (OpposesDivisor(remainder, b) ? 1 : 0);
}

// floor(a / b) for the exact quotient, where `HasSmallQuotient`. The division may round up to a
// whole number, which the sign of the remainder then shows.
template <typename V>
HWY_INLINE V FloorOfQuotient(V a, V b) {
  const V guess = hn::Floor(hn::Div(a, b));
  const V remainder = hn::Xor(hn::NegMulAdd(guess, b, a), hn::Xor(b, hn::Abs(b)));
  return hn::Sub(guess, hn::IfThenElseZero(hn::Lt(remainder, SplatAs<V>(0)), SplatAs<V>(1)));
}

template <typename V>
HWY_INLINE auto HasSmallQuotient(V a, V b) {
  return hn::And(hn::Lt(hn::Abs(a), hn::Mul(hn::Abs(b), SplatAs<V>(kLeastWhole<V> / 4))),
                 hn::IsFinite(b));
}

template <typename V>
HWY_INLINE V FlooredMod(V a, V b) {
  return OrFromLibrary(HasSmallQuotient(a, b), hn::NegMulAdd(FloorOfQuotient(a, b), b, a),
                       ScalarMod, a, b);
}

// A quotient of zero has the sign of the divisor.
template <typename V>
HWY_INLINE V FloorDiv(V a, V b) {
  const V quotient = FloorOfQuotient(a, b);
  const V y = hn::IfThenElse(hn::Eq(quotient, SplatAs<V>(0)), hn::CopySign(quotient, b), quotient);
  return OrFromLibrary(HasSmallQuotient(a, b), y, ScalarFloorDiv, a, b);
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_POWER_INL_H_
