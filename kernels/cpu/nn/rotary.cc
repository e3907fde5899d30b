#include "cotangent/kernels/cpu/nn/rotary.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/rotary.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/nn/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE void RotateHalves(int64_t half, const T* x, const T* cos, const T* sin, T* y) {
  ForEachVector<T>(half, [&](auto lanes) HWY_ATTR {
    const Vector<T> a = lanes.Load(x);
    const Vector<T> b = lanes.Load(x + half);
    lanes.Store(hn::NegMulAdd(b, lanes.Load(sin), hn::Mul(a, lanes.Load(cos))), y);
    lanes.Store(hn::MulAdd(a, lanes.Load(sin + half), hn::Mul(b, lanes.Load(cos + half))),
                y + half);
  });
}

template <typename T>
HWY_INLINE void RotateNeighbours(int64_t width, const T* x, const T* cos, const T* sin, T* y) {
  ForEachVector<T>(width, [&](auto lanes) HWY_ATTR {
    const Vector<T> own = lanes.Load(x);
    const Vector<T> partners = hn::Reverse2(Tag<T>(), own);
    const Vector<T> turned = hn::OddEven(partners, hn::Neg(partners));
    lanes.Store(hn::MulAdd(turned, lanes.Load(sin), hn::Mul(own, lanes.Load(cos))), y);
  });
}

// `count` rows from row `first` on, which differ only along the last axis of the layouts.
template <typename T>
void RotateRun(const RotaryProblem& p, int64_t first, int64_t count, const T* x, const T* cos,
               const T* sin, T* y) {
  const int64_t width = p.width;
  const bool interleaved = p.interleaved;
  const int64_t x_step = p.x.strides.back();
  const int64_t cos_step = p.cos.strides.back();
  const int64_t sin_step = p.sin.strides.back();
  x += OffsetAt(p.x, first, p.x.rank());
  cos += OffsetAt(p.cos, first, p.x.rank());
  sin += OffsetAt(p.sin, first, p.x.rank());
  y += first * width;
  for (int64_t i = 0; i < count; ++i) {
    if (interleaved) {
      RotateNeighbours(width, x + i * x_step, cos + i * cos_step, sin + i * sin_step,
                       y + i * width);
    } else {
      RotateHalves(width / 2, x + i * x_step, cos + i * cos_step, sin + i * sin_step,
                   y + i * width);
    }
  }
}

void RotaryImpl(const RotaryProblem& p, const void* x, const void* cos, const void* sin, void* y) {
  const int64_t run = p.x.shape.back();
  ParallelFor(p.x.size(), p.width, [&](Share share) HWY_ATTR {
    for (int64_t row = share.begin; row < share.end;) {
      const int64_t count = std::min(share.end - row, run - row % run);
      WithFloatOrDouble(p.dtype, [&]<typename T>(T) HWY_ATTR {
        RotateRun(p, row, count, Typed<T>(x), Typed<T>(cos), Typed<T>(sin), Typed<T>(y));
      });
      row += count;
    }
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(RotaryImpl);

void Rotary(const RotaryProblem& problem, const void* x, const void* cos, const void* sin,
            void* y) {
  HWY_DYNAMIC_DISPATCH(RotaryImpl)(problem, x, cos, sin, y);
}

}  // namespace cotangent::cpu
#endif
