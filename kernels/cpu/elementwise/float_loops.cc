// The float32 and float64 ops that IEEE 754 defines exactly. Assembled chains give the same bits.

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/float_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/elementwise/loop_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

template <typename V>
HWY_INLINE auto IsZero(V x) {
  return hn::Eq(x, hn::Zero(hn::DFromV<V>()));
}

template <typename T>
ElementwiseLoop TypedFloatLoop(ScalarOp op) {
  using enum ScalarOp;
  using V = Vector<T>;
  switch (op) {
    case kAdd:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case kSub:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
    case kMul:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    case kDiv:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
    case kChainMul:
      return OfVectors<T>([](V a, V b)
                              HWY_ATTR { return hn::IfThenZeroElse(IsZero(a), hn::Mul(a, b)); });
    case kCotangentMul:
      return OfVectors<T>([](V a, V b) HWY_ATTR {
        return hn::IfThenZeroElse(hn::Or(IsZero(a), IsZero(b)), hn::Mul(a, b));
      });
    case kMaximum:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return MaxOrNan(a, b); });
    case kMinimum:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return MinOrNan(a, b); });
    case kNeg:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::Neg(x); });
    case kAbs:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::Abs(x); });
    case kSign:
      return OfVectors<T>([](V x) HWY_ATTR {
        return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat<T>(0)), hn::CopySign(Splat<T>(1), x), x);
      });
    case kSqrt:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::Sqrt(x); });
    case kRsqrt:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::Div(Splat<T>(1), hn::Sqrt(x)); });
    // Without SSE4, Highway rounds through integers, which have no negative zero.
    case kFloor:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::CopySign(hn::Floor(x), x); });
    case kCeil:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::CopySign(hn::Ceil(x), x); });
    case kRound:
      return OfVectors<T>([](V x) HWY_ATTR { return hn::CopySign(hn::Round(x), x); });
    default:
      return ComparisonLoop<T>(op);
  }
}

ElementwiseLoop FloatLoop(ScalarOp op, DataType dtype) {
  return dtype == DataType::kFloat32 ? TypedFloatLoop<float>(op) : TypedFloatLoop<double>(op);
}

// Highway numbers its targets from the best down.
InstructionSet OwnInstructionSet() {
  if (!HWY_ARCH_X86_64 || HWY_TARGET > HWY_AVX2) return InstructionSet::kBaseline;
  return HWY_TARGET == HWY_AVX2 ? InstructionSet::kAvx2 : InstructionSet::kAvx512;
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(FloatLoop);
HWY_EXPORT(OwnInstructionSet);

ElementwiseLoop FindFloatLoop(ScalarOp op, DataType dtype) {
  return HWY_DYNAMIC_DISPATCH(FloatLoop)(op, dtype);
}

InstructionSet LoopInstructionSet() { return HWY_DYNAMIC_DISPATCH(OwnInstructionSet)(); }

}  // namespace cotangent::cpu
#endif
