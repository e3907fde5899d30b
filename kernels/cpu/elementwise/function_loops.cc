// The float32 and float64 ops that are computed to within a few ulp.

#include <cmath>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/function_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/elementwise/loop_forms-inl.h"
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

bool RoundedUp(double remainder, double b) { return remainder != 0 && (remainder < 0) != (b < 0); }

template <typename T>
ElementwiseLoop LibraryLoop(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kFloorDiv:
      return OfElements<T>([](double a, double b) {
        if (b == 0 || !std::isfinite(a)) return std::floor(a / b);
        const double remainder = std::fmod(a, b);
        return std::round((a - remainder) / b) - RoundedUp(remainder, b);
      });
    case kMod:
      return OfElements<T>([](double a, double b) {
        const double remainder = std::fmod(a, b);
        return remainder + (RoundedUp(remainder, b) ? b : 0);
      });
    case kSigmoid:
      return OfElements<T>([](T x) {
        const T small = std::exp(-std::abs(x));
        return (x < 0 ? small : 1) / (1 + small);
      });
    case kPow:
      return OfElements<T>([](T a, T b) { return std::pow(a, b); });
    case kAtan2:
      return OfElements<T>([](T a, T b) { return std::atan2(a, b); });
    case kExp:
      return OfElements<T>([](T x) { return std::exp(x); });
    case kExpm1:
      return OfElements<T>([](T x) { return std::expm1(x); });
    case kLog:
      return OfElements<T>([](T x) { return std::log(x); });
    case kLog1p:
      return OfElements<T>([](T x) { return std::log1p(x); });
    case kErf:
      return OfElements<T>([](T x) { return std::erf(x); });
    case kErfc:
      return OfElements<T>([](T x) { return std::erfc(x); });
    case kSin:
      return OfElements<T>([](T x) { return std::sin(x); });
    case kCos:
      return OfElements<T>([](T x) { return std::cos(x); });
    case kAsin:
      return OfElements<T>([](T x) { return std::asin(x); });
    case kAcos:
      return OfElements<T>([](T x) { return std::acos(x); });
    case kSinh:
      return OfElements<T>([](T x) { return std::sinh(x); });
    case kCosh:
      return OfElements<T>([](T x) { return std::cosh(x); });
    case kTanh:
      return OfElements<T>([](T x) { return std::tanh(x); });
    case kAsinh:
      return OfElements<T>([](T x) { return std::asinh(x); });
    case kAcosh:
      return OfElements<T>([](T x) { return std::acosh(x); });
    default:
      return nullptr;
  }
}

ElementwiseLoop FunctionLoop(ScalarOp op, DataType dtype) {
  using enum ScalarOp;
  if (dtype == DataType::kFloat64) return LibraryLoop<double>(op);
  switch (op) {
    case kExp:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Exp(x); });
    case kExpm1:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Expm1(x); });
    case kLog:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Log(x); });
    case kLog1p:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Log1p(x); });
    case kErf:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Erf(x); });
    case kTanh:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Tanh(x); });
    case kSigmoid:
      return OfVectors<float>([](Floats x) HWY_ATTR { return Sigmoid(x); });
    default:
      return LibraryLoop<float>(op);
  }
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
