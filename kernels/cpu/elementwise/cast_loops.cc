// Casts round once, to nearest. Integers wrap, except that a float saturates and NaN becomes 0.

#include <cstring>
#include <limits>
#include <type_traits>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/cast_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/elementwise/loop_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

template <int64_t kWidth>
void Copy(const void* from, const void* /*b*/, const void* /*c*/, void* to, int64_t count) {
  std::memmove(to, from, count * kWidth);
}

// `Function` maps a tag and a vector of `From` to a vector of that tag, which has as many lanes.
template <typename From, typename To, typename Function>
HWY_FLATTEN void CastLoop(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                          int64_t count) {
  using Wider = std::conditional_t<(sizeof(From) > sizeof(To)), From, To>;
  const hn::Rebind<From, Tag<Wider>> from_tag;
  const hn::Rebind<To, Tag<Wider>> to_tag;
  const auto* const from = static_cast<const From*>(a);
  auto* const to = static_cast<To*>(out);
  int64_t i = 0;
  for (; i + kLanes<Wider> <= count; i += kLanes<Wider>)
    hn::StoreU(Function()(to_tag, hn::LoadU(from_tag, from + i)), to_tag, to + i);
  if (i == count) return;
  hn::StoreN(Function()(to_tag, hn::LoadN(from_tag, from + i, count - i)), to_tag, to + i,
             count - i);
}

struct Saturate {
  template <typename ToTag, typename V>
  HWY_INLINE hn::Vec<ToTag> operator()(ToTag tag, V x) const {
    using From = hn::TFromV<V>;
    using To = hn::TFromD<ToTag>;
    x = hn::IfThenZeroElse(hn::IsNaN(x), x);
    if constexpr (sizeof(To) < 4) {
      return hn::DemoteTo(tag, (*this)(hn::Rebind<int32_t, ToTag>(), x));
    } else if constexpr (sizeof(To) < sizeof(From)) {
      return hn::DemoteTo(tag, x);
    } else if constexpr (sizeof(To) > sizeof(From)) {
      return hn::ConvertTo(tag, hn::PromoteTo(hn::Rebind<double, ToTag>(), x));
    } else {
      return hn::ConvertTo(tag, x);
    }
  }
};

// Keeps 13 bits of the fraction, and sets the last of them if any that are dropped were set. That
// fits a float32, and rounding it to a 16-bit float gives what rounding `x` would.
template <typename V>
HWY_INLINE auto RoundToOdd(V x) {
  const hn::DFromV<V> doubles;
  const hn::RebindToUnsigned<decltype(doubles)> words;
  const auto bits = hn::BitCast(words, x);
  const auto dropped = hn::Set(words, (uint64_t{1} << (52 - 13)) - 1);
  const auto sticky = hn::Add(hn::And(bits, dropped), dropped);
  return hn::DemoteTo(hn::Rebind<float, decltype(doubles)>(),
                      hn::BitCast(doubles, hn::AndNot(dropped, hn::Or(bits, sticky))));
}

// Likewise for an int32 that float32 may not hold, whose lowest 8 bits are dropped.
HWY_INLINE Floats RoundToOdd(Vector<int32_t> x) {
  const Vector<int32_t> dropped = hn::IfThenZeroElse(
      hn::And(hn::Lt(x, Splat(1 << 24)), hn::Gt(x, Splat(-(1 << 24)))), Splat(0xFF));
  const Vector<int32_t> sticky = hn::Add(hn::And(x, dropped), dropped);
  return hn::ConvertTo(Tag<float>(), hn::AndNot(dropped, hn::Or(x, sticky)));
}

// Without F16C, Highway's conversions of float16 mishandle infinity and NaN.
constexpr bool kHasFloat16Instructions = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

template <typename V>
HWY_INLINE auto Float16Bits(V x) {
  const hn::DFromV<V> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  const auto word = [&](uint32_t value) HWY_ATTR { return hn::Set(words, value); };
  const auto is_below = [&](V a, float limit) HWY_ATTR {
    return hn::RebindMask(words, hn::Lt(a, hn::Set(floats, limit)));
  };
  const V magnitude = hn::Abs(x);
  const auto bits = hn::BitCast(words, magnitude);
  // The exponent's bias goes from 127 to 15, and the fraction rounds to even at its 13th bit.
  const auto is_odd = hn::And(hn::ShiftRight<13>(bits), word(1));
  const auto normal = hn::ShiftRight<13>(hn::Sub(hn::Add(bits, is_odd), word((112 << 23) - 0xFFF)));
  // The last place of 0.5 is that of a subnormal float16.
  const V half = hn::Set(floats, 0.5F);
  const auto subnormal =
      hn::Sub(hn::BitCast(words, hn::Add(magnitude, half)), hn::BitCast(words, half));
  const auto finite = hn::IfThenElse(is_below(magnitude, 0x1p-14F), subnormal, normal);
  const auto special =
      hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)), word(0x7E00), word(0x7C00));
  const auto sign = hn::ShiftRight<16>(hn::Xor(hn::BitCast(words, x), bits));
  return hn::Or(sign, hn::IfThenElse(is_below(magnitude, 0x1p16F), finite, special));
}

template <typename Words>
HWY_INLINE auto Float16Value(Words bits) {
  const hn::DFromV<Words> words;
  const hn::RebindToFloat<decltype(words)> floats;
  const auto shifted =
      hn::BitCast(floats, hn::ShiftLeft<13>(hn::And(bits, hn::Set(words, 0x7FFF))));
  const auto finite = hn::Mul(shifted, hn::Set(floats, 0x1p112F));
  const auto is_special = hn::Ge(finite, hn::Set(floats, 0x1p16F));
  return hn::CopySignToAbs(hn::Or(finite, hn::IfThenElseZero(is_special, hn::Inf(floats))),
                           hn::BitCast(floats, hn::ShiftLeft<16>(bits)));
}

// These four hold a 16-bit float as its bits.
struct ToFloat16 {
  template <typename ToTag, typename V>
  HWY_INLINE hn::Vec<ToTag> operator()(ToTag tag, V x) const {
    if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
      return (*this)(tag, RoundToOdd(x));
    } else if constexpr (kHasFloat16Instructions) {
      return hn::BitCast(tag, hn::DemoteTo(hn::Rebind<hwy::float16_t, ToTag>(), x));
    } else {
      return hn::TruncateTo(tag, Float16Bits(x));
    }
  }
};

struct FromFloat16 {
  template <typename ToTag, typename V>
  HWY_INLINE hn::Vec<ToTag> operator()(ToTag tag, V x) const {
    if constexpr (kHasFloat16Instructions) {
      return hn::PromoteTo(tag, hn::BitCast(hn::Rebind<hwy::float16_t, ToTag>(), x));
    } else {
      return Float16Value(hn::PromoteTo(hn::RebindToUnsigned<ToTag>(), x));
    }
  }
};

struct ToBFloat16 {
  template <typename ToTag, typename V>
  HWY_INLINE hn::Vec<ToTag> operator()(ToTag tag, V x) const {
    if constexpr (!std::is_same_v<hn::TFromV<V>, float>) {
      return (*this)(tag, RoundToOdd(x));
    } else {
      const hn::Rebind<uint32_t, ToTag> words;
      const auto bits = hn::BitCast(words, x);
      const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
      const auto rounded = hn::Add(hn::Add(bits, is_odd), hn::Set(words, 0x7FFF));
      const auto is_nan = hn::RebindMask(words, hn::IsNaN(x));
      return hn::TruncateTo(
          tag, hn::ShiftRight<16>(hn::IfThenElse(is_nan, hn::Set(words, 0x7FC00000), rounded)));
    }
  }
};

struct FromBFloat16 {
  template <typename ToTag, typename V>
  HWY_INLINE hn::Vec<ToTag> operator()(ToTag tag, V x) const {
    return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<ToTag>(), x)));
  }
};

// Calls `find` with a value of the C++ type of an integer type, float32 or float64.
template <typename Find>
ElementwiseLoop ByType(DataType dtype, const Find& find) {
  ElementwiseLoop loop = nullptr;
  [&]<typename... T>(T... zero) { ((loop = DataTypeOf<T>() == dtype ? find(zero) : loop), ...); }(
      int8_t{}, int16_t{}, int32_t{}, int64_t{}, uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{},
      float{}, double{});
  return loop;
}

template <typename T>
using UnsignedIfInteger = std::conditional_t<std::is_integral_v<T>, hwy::MakeUnsigned<T>, T>;

template <typename From, typename To>
ElementwiseLoop PlainCast() {
  return OfElements<From, To>([](From x) { return x; });
}

// Signs matter only where an integer is extended or becomes a float, so many pairs share a loop.
template <typename From, typename To>
ElementwiseLoop NumberCast() {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return CastLoop<From, To, Saturate>;
  } else if constexpr (sizeof(From) == sizeof(To) &&
                       std::is_integral_v<From> == std::is_integral_v<To>) {
    return Copy<sizeof(To)>;
  } else if constexpr (std::is_integral_v<To> && sizeof(To) < sizeof(From)) {
    return PlainCast<UnsignedIfInteger<From>, UnsignedIfInteger<To>>();
  } else {
    return PlainCast<From, UnsignedIfInteger<To>>();
  }
}

template <typename From, typename To>
ElementwiseLoop TruthCast() {
  return OfElements<From, To>([](From x) { return static_cast<int>(x != 0); });
}

template <typename Narrow>
ElementwiseLoop NarrowingCast(DataType from) {
  if (from == DataType::kFloat32) return CastLoop<float, uint16_t, Narrow>;
  return from == DataType::kFloat64 ? CastLoop<double, uint16_t, Narrow> : nullptr;
}

ElementwiseLoop AnyCast(DataType from, DataType to) {
  using enum DataType;
  if (from == to && SizeOf(to) <= 2) return SizeOf(to) == 1 ? Copy<1> : Copy<2>;
  if (from == kInt32 && to == kBFloat16) return CastLoop<int32_t, uint16_t, ToBFloat16>;
  if (to == kFloat16) return NarrowingCast<ToFloat16>(from);
  if (to == kBFloat16) return NarrowingCast<ToBFloat16>(from);
  if (from == kFloat16 && to == kFloat32) return CastLoop<uint16_t, float, FromFloat16>;
  if (from == kBFloat16 && to == kFloat32) return CastLoop<uint16_t, float, FromBFloat16>;
  if (from == kBool)
    return ByType(to, []<typename To>(To) { return TruthCast<uint8_t, UnsignedIfInteger<To>>(); });
  return ByType(from, [to]<typename From>(From) {
    if (to == kBool) return TruthCast<UnsignedIfInteger<From>, uint8_t>();
    return ByType(to, []<typename To>(To) { return NumberCast<From, To>(); });
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(AnyCast);

ElementwiseLoop FindCastLoop(DataType from, DataType to) {
  return HWY_DYNAMIC_DISPATCH(AnyCast)(from, to);
}

}  // namespace cotangent::cpu
#endif
