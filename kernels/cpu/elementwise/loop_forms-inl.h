// Makes an `ElementwiseLoop` of a lambda without captures.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_ELEMENTWISE_LOOP_FORMS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_ELEMENTWISE_LOOP_FORMS_INL_H_
#undef COTANGENT_KERNELS_CPU_ELEMENTWISE_LOOP_FORMS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_LOOP_FORMS_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

template <typename T, typename Function>
HWY_FLATTEN void VectorLoop(const void* a, const void* b, const void* /*c*/, void* out,
                            int64_t count) {
  ForEachVector<T>(count, [=](auto lanes) HWY_ATTR {
    const Vector<T> x = lanes.Load(static_cast<const T*>(a));
    if constexpr (std::is_invocable_v<Function, Vector<T>>) {
      lanes.Store(Function()(x), static_cast<T*>(out));
    } else {
      lanes.Store(Function()(x, lanes.Load(static_cast<const T*>(b))), static_cast<T*>(out));
    }
  });
}

// `Function` maps one or two vectors of `T` to a third.
template <typename T, typename Function>
ElementwiseLoop OfVectors(Function) {
  return VectorLoop<T, Function>;
}

template <typename T, typename Result, typename Function>
HWY_FLATTEN void ElementLoop(const void* a, const void* b, const void* /*c*/, void* out,
                             int64_t count) {
  const auto* const x = static_cast<const T*>(a);
  [[maybe_unused]] const auto* const y = static_cast<const T*>(b);
  auto* const result = static_cast<Result*>(out);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      result[i] = static_cast<Result>(Function()(x[i]));
    } else {
      result[i] = static_cast<Result>(Function()(x[i], y[i]));
    }
  }
}

// `Function` maps one or two numbers to a third, and the compiler vectorises it. That suits
// integers and changes of width, whose best instructions differ for each type and target.
template <typename T, typename Result = T, typename Function>
ElementwiseLoop OfElements(Function) {
  return ElementLoop<T, Result, Function>;
}

// A comparison, whose results are bools. Null for any other op.
template <typename T>
ElementwiseLoop ComparisonLoop(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kEqual:
      return OfElements<T, uint8_t>([](T a, T b) { return a == b; });
    case kNotEqual:
      return OfElements<T, uint8_t>([](T a, T b) { return a != b; });
    case kLess:
      return OfElements<T, uint8_t>([](T a, T b) { return a < b; });
    case kLessEqual:
      return OfElements<T, uint8_t>([](T a, T b) { return a <= b; });
    default:
      return nullptr;
  }
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_LOOP_FORMS_INL_H_
