// The float32 and float64 ops that are computed to within a few ulp.

#include <cmath>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/function_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/elementwise/loop_forms-inl.h"
#include "cotangent/kernels/cpu/elementwise/power-inl.h"
#include "cotangent/kernels/cpu/elementwise/special_functions-inl.h"
#include "cotangent/kernels/cpu/elementwise/trigonometry-inl.h"
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// These need fused multiply-adds. On a target without any, they come from the C library.
template <typename T>
ElementwiseLoop ExactProductLoop(ScalarOp op) {
  using enum ScalarOp;
  if constexpr (kHasFusedMultiplyAdd) {
    using V = Vector<T>;
    switch (op) {
      case kSin:
        return OfVectors<T>([](V x) HWY_ATTR { return Sin(x); });
      case kCos:
        return OfVectors<T>([](V x) HWY_ATTR { return Cos(x); });
      case kErfc:
        return OfVectors<T>([](V x) HWY_ATTR { return Erfc(x); });
      case kPow:
        return OfVectors<T>([](V a, V b) HWY_ATTR { return Pow(a, b); });
      case kMod:
        return OfVectors<T>([](V a, V b) HWY_ATTR { return FlooredMod(a, b); });
      case kFloorDiv:
        return OfVectors<T>([](V a, V b) HWY_ATTR { return FloorDiv(a, b); });
      default:
        return nullptr;
    }
  } else {
    switch (op) {
      case kSin:
        return OfElements<T>([](T x) { return std::sin(x); });
      case kCos:
        return OfElements<T>([](T x) { return std::cos(x); });
      case kErfc:
        return OfElements<T>([](double x) { return std::erfc(x); });
      case kPow:
        return OfElements<T>([](T a, T b) { return std::pow(a, b); });
      case kMod:
        return OfElements<T>([](T a, T b) { return ScalarMod(a, b); });
      case kFloorDiv:
        return OfElements<T>([](T a, T b) { return ScalarFloorDiv(a, b); });
      default:
        return nullptr;
    }
  }
}

template <typename T>
ElementwiseLoop TypedFunctionLoop(ScalarOp op) {
  using enum ScalarOp;
  using V = Vector<T>;
  switch (op) {
    case kExp:
      return OfVectors<T>([](V x) HWY_ATTR { return Exp(x); });
    case kSigmoid:
      return OfVectors<T>([](V x) HWY_ATTR { return Sigmoid(x); });
    case kTanh:
      return OfVectors<T>([](V x) HWY_ATTR { return Tanh(x); });
    case kErf:
      return OfVectors<T>([](V x) HWY_ATTR { return Erf(x); });
    case kExpm1:
      return OfVectors<T>([](V x) HWY_ATTR { return Expm1(x); });
    case kLog:
      return OfVectors<T>([](V x) HWY_ATTR { return Log(x); });
    case kLog1p:
      return OfVectors<T>([](V x) HWY_ATTR { return Log1p(x); });
    case kAsin:
      return OfVectors<T>([](V x) HWY_ATTR { return Asin(x); });
    case kAcos:
      return OfVectors<T>([](V x) HWY_ATTR { return Acos(x); });
    case kSinh:
      return OfVectors<T>([](V x) HWY_ATTR { return Sinh(x); });
    case kCosh:
      return OfVectors<T>([](V x) HWY_ATTR { return Cosh(x); });
    case kAsinh:
      return OfVectors<T>([](V x) HWY_ATTR { return Asinh(x); });
    case kAcosh:
      return OfVectors<T>([](V x) HWY_ATTR { return Acosh(x); });
    case kAtan2:
      return OfVectors<T>([](V a, V b) HWY_ATTR { return Atan2(a, b); });
    default:
      return ExactProductLoop<T>(op);
  }
}

ElementwiseLoop FunctionLoop(ScalarOp op, DataType dtype) {
  return dtype == DataType::kFloat32 ? TypedFunctionLoop<float>(op) : TypedFunctionLoop<double>(op);
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(FunctionLoop);

ElementwiseLoop FindFunctionLoop(ScalarOp op, DataType dtype) {
  return HWY_DYNAMIC_DISPATCH(FunctionLoop)(op, dtype);
}

}  // namespace cotangent::cpu
#endif
