// Integers wrap, and a division by zero gives zero. Ops that treat signed and unsigned integers
// alike have one loop for each width. A bool is a byte, which is true unless it is zero.

#include <algorithm>
#include <bit>
#include <type_traits>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/integer_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/elementwise/loop_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Unsigned, and too wide to be promoted to an int, which could overflow.
template <typename T>
HWY_INLINE auto Wrapping(T x) {
  return static_cast<std::common_type_t<unsigned, std::make_unsigned_t<T>>>(x);
}

template <typename T>
HWY_INLINE bool IsNegative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// The type in which any two integers of type `T` can be divided exactly.
template <typename T>
using ExactFor =
    std::conditional_t<sizeof(T) <= 2, float, std::conditional_t<sizeof(T) == 4, double, T>>;

// Rounds towards zero. There is no vector division of integers, but a float's is exact enough if
// its significand has bits to spare. Dividing by -1 may overflow, so that is a negation.
template <typename Exact, typename T>
HWY_INLINE T Quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const auto divisor = static_cast<T>(b + (b == 0) + 2 * negates);
  const auto quotient = static_cast<T>(static_cast<Exact>(a) / static_cast<Exact>(divisor));
  return static_cast<T>(Wrapping(quotient) * Wrapping(static_cast<T>((b != 0) - 2 * negates)));
}

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

// Rounds down, so that the remainder has the sign of `b`. Masks take the place of branches, which
// would keep the compiler from vectorising it.
template <typename Exact, typename T>
HWY_INLINE Division<T> FloorDivision(T a, T b) {
  const T quotient = Quotient<Exact>(a, b);
  const auto all_if = [](bool condition) { return static_cast<T>(-static_cast<int>(condition)); };
  const T remainder =
      static_cast<T>(Wrapping(a) - Wrapping(quotient) * Wrapping(b)) & all_if(b != 0);
  const T rounded_up = all_if(remainder != 0) & all_if(IsNegative(static_cast<T>(remainder ^ b)));
  return {static_cast<T>(quotient + rounded_up), static_cast<T>(remainder + (b & rounded_up))};
}

template <ScalarOp kOp, typename Exact>
struct Divide {
  template <typename T>
  HWY_INLINE T operator()(T a, T b) const {
    if constexpr (kOp == ScalarOp::kDiv) return Quotient<Exact>(a, b);
    const Division<T> division = FloorDivision<Exact>(a, b);
    return kOp == ScalarOp::kMod ? division.remainder : division.quotient;
  }
};

// Most 64-bit integers are indices and counts, which are small enough to divide as doubles.
template <ScalarOp kOp, typename T>
void DivisionLoop(const void* a, const void* b, const void* c, void* out, int64_t count) {
  if constexpr (sizeof(T) == 8) {
    constexpr uint64_t kBias = std::is_signed_v<T> ? uint64_t{1} << 50 : 0;
    uint64_t bits = 0;
#pragma omp simd reduction(| : bits)
    for (int64_t i = 0; i < count; ++i) {
      bits |= (Wrapping(static_cast<const T*>(a)[i]) + kBias) |
              (Wrapping(static_cast<const T*>(b)[i]) + kBias);
    }
    if (bits >> 51 == 0) return ElementLoop<T, T, Divide<kOp, double>>(a, b, c, out, count);
  }
  ElementLoop<T, T, Divide<kOp, ExactFor<T>>>(a, b, c, out, count);
}

// A count that is negative, or no less than the width, shifts every bit out.
template <typename T>
HWY_INLINE auto IsShortShift(Vector<T> count) {
  using Bits = std::make_unsigned_t<T>;
  return hn::RebindMask(Tag<T>(),
                        hn::Lt(hn::BitCast(Tag<Bits>(), count), Splat<Bits>(8 * sizeof(T))));
}

template <typename T>
HWY_INLINE Vector<T> ShiftedLeft(Vector<T> x, Vector<T> count) {
  const auto is_short = IsShortShift<T>(count);
  return hn::IfThenElseZero(is_short, hn::Shl(x, hn::IfThenElseZero(is_short, count)));
}

template <typename T>
HWY_INLINE Vector<T> ShiftedRight(Vector<T> x, Vector<T> count) {
  const auto is_short = IsShortShift<T>(count);
  const Vector<T> y = hn::Shr(x, hn::IfThenElse(is_short, count, Splat<T>(8 * sizeof(T) - 1)));
  return std::is_signed_v<T> ? y : hn::IfThenElseZero(is_short, y);
}

template <typename T>
void Select(const void* condition, const void* a, const void* b, void* out, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = static_cast<const T*>(a)[i];
    const T if_false = static_cast<const T*>(b)[i];
    const T mask = static_cast<const uint8_t*>(condition)[i] ? static_cast<T>(-1) : 0;
    static_cast<T*>(out)[i] = (if_true & mask) | (if_false & ~mask);
  }
}

// The ops that do not depend on the sign, for an unsigned `T`.
template <typename T>
ElementwiseLoop WidthLoop(ScalarOp op) {
  using enum ScalarOp;
  using V = Vector<T>;
  switch (op) {
    case kSelect:
      return Select<T>;
    case kAdd:
      return OfElements<T>([](T a, T b) { return a + b; });
    case kSub:
      return OfElements<T>([](T a, T b) { return a - b; });
    case kMul:
      return OfElements<T>([](T a, T b) { return Wrapping(a) * Wrapping(b); });
    case kNeg:
      return OfElements<T>([](T x) { return 0 - x; });
    case kShiftLeft:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return ShiftedLeft<T>(a, b); });
    case kBitCount:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::PopulationCount(x); });
    case kBitwiseAnd:
      return OfElements<T>([](T a, T b) { return a & b; });
    case kBitwiseOr:
      return OfElements<T>([](T a, T b) { return a | b; });
    case kBitwiseXor:
      return OfElements<T>([](T a, T b) { return a ^ b; });
    default:
      return nullptr;
  }
}

template <typename T>
ElementwiseLoop TypedIntegerLoop(ScalarOp op) {
  using enum ScalarOp;
  using V = Vector<T>;
  if (const ElementwiseLoop loop = WidthLoop<std::make_unsigned_t<T>>(op)) return loop;
  switch (op) {
    case kDiv:
      return DivisionLoop<kDiv, T>;
    case kFloorDiv:
      return DivisionLoop<kFloorDiv, T>;
    case kMod:
      return DivisionLoop<kMod, T>;
    case kMaximum:
      return OfElements<T>([](T a, T b) { return a > b ? a : b; });
    case kMinimum:
      return OfElements<T>([](T a, T b) { return a < b ? a : b; });
    case kAbs:
      return OfElements<T>([](T x) { return IsNegative(x) ? 0 - Wrapping(x) : Wrapping(x); });
    case kSign:
      return OfElements<T>([](T x) { return (x > 0) - IsNegative(x); });
    case kShiftRight:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return ShiftedRight<T>(a, b); });
    default:
      return ComparisonLoop<T>(op);
  }
}

ElementwiseLoop BoolLoop(ScalarOp op) {
  using enum ScalarOp;
  using T = uint8_t;
  switch (op) {
    case kEqual:
      return OfElements<T>([](T a, T b) { return (a != 0) == (b != 0); });
    case kNotEqual:
      return OfElements<T>([](T a, T b) { return (a != 0) != (b != 0); });
    case kAnd:
      return OfElements<T>([](T a, T b) { return (a < b ? a : b) != 0; });
    case kOr:
      return OfElements<T>([](T a, T b) { return (a | b) != 0; });
    case kNot:
      return OfElements<T>([](T x) { return x == 0; });
    case kSelect:
      return Select<T>;
    default:
      return nullptr;
  }
}

ElementwiseLoop ShortFloatLoop(ScalarOp op) {
  if (op == ScalarOp::kNeg) return OfElements<uint16_t>([](uint16_t x) { return x ^ 0x8000; });
  if (op == ScalarOp::kAbs) return OfElements<uint16_t>([](uint16_t x) { return x & 0x7FFF; });
  return op == ScalarOp::kSelect ? Select<uint16_t> : nullptr;
}

ElementwiseLoop IntegerLoop(ScalarOp op, DataType dtype) {
  using enum DataType;
  switch (dtype) {
    case kBool:
      return BoolLoop(op);
    case kInt8:
      return TypedIntegerLoop<int8_t>(op);
    case kInt16:
      return TypedIntegerLoop<int16_t>(op);
    case kInt32:
      return TypedIntegerLoop<int32_t>(op);
    case kInt64:
      return TypedIntegerLoop<int64_t>(op);
    case kUInt8:
      return TypedIntegerLoop<uint8_t>(op);
    case kUInt16:
      return TypedIntegerLoop<uint16_t>(op);
    case kUInt32:
      return TypedIntegerLoop<uint32_t>(op);
    case kUInt64:
      return TypedIntegerLoop<uint64_t>(op);
    case kFloat16:
    case kBFloat16:
      return ShortFloatLoop(op);
    case kFloat32:
      return op == ScalarOp::kSelect ? Select<uint32_t> : nullptr;
    case kFloat64:
      return op == ScalarOp::kSelect ? Select<uint64_t> : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(IntegerLoop);

ElementwiseLoop FindIntegerLoop(ScalarOp op, DataType dtype) {
  return HWY_DYNAMIC_DISPATCH(IntegerLoop)(op, dtype);
}

}  // namespace cotangent::cpu
#endif
