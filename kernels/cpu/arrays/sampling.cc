#include "cotangent/kernels/cpu/arrays/sampling.h"

#include <algorithm>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/arrays/indexing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/sampling.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

IndexedAxis PixelAxis(const SamplingProblem& p) {
  return {p.pixels, p.channels, IndexKind::kSigned};
}

// Calls `body(offset of the image, point)` for a share of the points, counted across the batch.
template <typename Body>
HWY_INLINE void ForEachPoint(const SamplingProblem& p, Share share, const Body& body) {
  for (int64_t example = share.begin / p.points; example * p.points < share.end; ++example) {
    const int64_t end = std::min(share.end, (example + 1) * p.points);
    for (int64_t point = std::max(share.begin, example * p.points); point < end; ++point)
      body(example * p.pixels * p.channels, point);
  }
}

template <typename V>
HWY_INLINE V ChainMul(V cotangent, V slope) {
  return hn::IfThenElseZero(hn::Ne(cotangent, hn::Zero(hn::DFromV<V>())),
                            hn::Mul(cotangent, slope));
}

// `kTaps` is the number of taps, or 0 if that is known only at run time.
template <int kTaps, typename AnyTag, typename T>
void SampleShare(AnyTag tag, const SamplingProblem p, Share share, const T* images,
                 const int64_t* indices, const T* weights, T* samples) {
  const int64_t taps = kTaps > 0 ? kTaps : p.taps;
  constexpr int64_t kCount = hn::MaxLanes(AnyTag());
  const size_t rest = p.channels % kCount;
  const int64_t whole = p.channels / kCount * kCount;
  const IndexedAxis axis = PixelAxis(p);
  const int64_t all = p.batch * p.points;
  ForEachPoint(p, share, [&](int64_t image, int64_t point) HWY_ATTR {
    const auto sample = [&](int64_t channel, const auto& load) HWY_ATTR {
      auto sum = hn::Zero(tag);
#pragma GCC unroll 4
      for (int64_t i = 0; i < taps; ++i) {
        const int64_t tap = point + i * all;
        const auto pixel = load(images + image + axis.Offset(indices[tap]) + channel);
        const auto weight = hn::Set(tag, weights[tap]);
        sum = hn::MaskedMulAddOr(sum, hn::Ne(weight, hn::Zero(tag)), weight, pixel, sum);
      }
      return sum;
    };
    T* to = samples + point * p.channels;
    for (int64_t channel = 0; channel < whole; channel += kCount)
      hn::StoreU(sample(channel, [&](const T* x) HWY_ATTR { return hn::LoadU(tag, x); }), tag,
                 to + channel);
    if (rest == 0) return;
    hn::StoreN(sample(whole, [&](const T* x) HWY_ATTR { return hn::LoadN(tag, x, rest); }), tag,
               to + whole, rest);
  });
}

// For the channels from `first` up to `last` of one example. Tails are not masked, since the next
// point often reads the same pixel, and a load cannot be forwarded from a masked store.
template <typename T>
void SpreadChannels(const SamplingProblem p, int64_t example, int64_t first, int64_t last,
                    const T* cotangents, const int64_t* indices, const T* weights, T* gradient) {
  const IndexedAxis axis = PixelAxis(p);
  const int64_t all = p.batch * p.points;
  T* image = gradient + example * p.pixels * p.channels;
  for (int64_t point = example * p.points; point < (example + 1) * p.points; ++point) {
    int64_t channel = first;
    const auto spread = [&](auto tag) HWY_ATTR {
      constexpr int64_t kCount = hn::MaxLanes(decltype(tag)());
      for (; channel + kCount <= last; channel += kCount) {
        const auto g = hn::LoadU(tag, cotangents + point * p.channels + channel);
        for (int64_t tap = point; tap < p.taps * all; tap += all) {
          T* sum = image + axis.Offset(indices[tap]) + channel;
          hn::StoreU(hn::Add(hn::LoadU(tag, sum), ChainMul(g, hn::Set(tag, weights[tap]))), tag,
                     sum);
        }
      }
    };
    spread(Tag<T>());
    spread(hn::CappedTag<T, 4>());
    spread(hn::CappedTag<T, 2>());
    spread(hn::CappedTag<T, 1>());
  }
}

template <typename T>
void WeighShare(const SamplingProblem p, Share share, const T* cotangents, const int64_t* indices,
                const T* images, T* gradient) {
  const IndexedAxis axis = PixelAxis(p);
  const int64_t all = p.batch * p.points;
  ForEachPoint(p, share, [&](int64_t image, int64_t point) HWY_ATTR {
    for (int64_t tap = point; tap < p.taps * all; tap += all) {
      const T* pixel = images + image + axis.Offset(indices[tap]);
      Vector<T> sum = Splat<T>(0);
      ForEachVector<T>(p.channels, [&](auto lanes) HWY_ATTR {
        sum =
            hn::Add(sum, ChainMul(lanes.Load(cotangents + point * p.channels), lanes.Load(pixel)));
      });
      gradient[tap] = hn::ReduceSum(Tag<T>(), sum);
    }
  });
}

// Calls `kernel` with the float arrays in their type.
template <typename Kernel>
void InType(DataType dtype, const void* a, const void* b, void* result, const Kernel& kernel) {
  const auto as = [&]<typename T>(T) {
    kernel(static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(result));
  };
  if (dtype == DataType::kFloat32) return as(float{});
  as(double{});
}

int64_t CostOfPoint(const SamplingProblem& p) { return p.taps * (p.channels + 8); }

void SampleImpl(const SamplingProblem& p, const void* images, const int64_t* indices,
                const void* weights, void* samples) {
  InType(p.dtype, images, weights, samples, [&]<typename T>(const T* x, const T* w, T* y) {
    ParallelFor(p.batch * p.points, CostOfPoint(p), [&](Share share) {
      // A wide vector would straddle two cache lines for the few channels of a colour image.
      const hn::CappedTag<T, 4> narrow;
      if (p.channels > 4) return SampleShare<0>(Tag<T>(), p, share, x, indices, w, y);
      if (p.taps == 4) return SampleShare<4>(narrow, p, share, x, indices, w, y);
      SampleShare<0>(narrow, p, share, x, indices, w, y);
    });
  });
}

void SamplePlanesImpl(const SamplingProblem& p, const void* images, const int64_t* indices,
                      const void* weights, void* samples) {
  const IndexedAxis axis = {p.pixels, 1, IndexKind::kSigned};
  InType(p.dtype, images, weights, samples, [&]<typename T>(const T* x, const T* w, T* y) {
    ParallelFor(p.batch * p.channels, 4 * p.points * p.taps, [=](Share share) {
      for (int64_t plane = share.begin; plane < share.end; ++plane) {
        const T* const from = x + plane * p.pixels;
        T* const to = y + plane * p.points;
        for (int64_t tap = 0; tap < p.taps; ++tap) {
          const int64_t first = (tap * p.batch + plane / p.channels) * p.points;
          for (int64_t i = 0; i < p.points; ++i) {
            const T pixel = from[axis.Offset(indices[first + i])];
            to[i] = (tap > 0 ? to[i] : 0) + (w[first + i] == 0 ? 0 : w[first + i] * pixel);
          }
        }
      }
    });
  });
}

// Threads must not meet in a pixel, so they share out the examples and the channels.
void AddImageGradientImpl(const SamplingProblem& p, const void* cotangents, const int64_t* indices,
                          const void* weights, void* gradient) {
  const int64_t width = RoundUp(CeilDiv(p.channels, CeilDiv(ThreadCount(), p.batch)), 16);
  const int64_t blocks = CeilDiv(p.channels, width);
  InType(p.dtype, cotangents, weights, gradient, [&](const auto* g, const auto* w, auto* dx) {
    ParallelFor(p.batch * blocks, p.points * CostOfPoint(p) / blocks, [&](Share share) {
      for (int64_t item = share.begin; item < share.end; ++item) {
        const int64_t first = item % blocks * width;
        SpreadChannels(p, item / blocks, first, std::min(first + width, p.channels), g, indices, w,
                       dx);
      }
    });
  });
}

void WeightGradientImpl(const SamplingProblem& p, const void* cotangents, const int64_t* indices,
                        const void* images, void* gradient) {
  InType(p.dtype, cotangents, images, gradient, [&](const auto* g, const auto* x, auto* dw) {
    ParallelFor(p.batch * p.points, CostOfPoint(p),
                [&](Share share) { WeighShare(p, share, g, indices, x, dw); });
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(SampleImpl);
HWY_EXPORT(SamplePlanesImpl);
HWY_EXPORT(AddImageGradientImpl);
HWY_EXPORT(WeightGradientImpl);

void Sample(const SamplingProblem& problem, const void* images, const int64_t* indices,
            const void* weights, void* samples) {
  HWY_DYNAMIC_DISPATCH(SampleImpl)(problem, images, indices, weights, samples);
}

void SamplePlanes(const SamplingProblem& problem, const void* images, const int64_t* indices,
                  const void* weights, void* samples) {
  HWY_DYNAMIC_DISPATCH(SamplePlanesImpl)(problem, images, indices, weights, samples);
}

void AddImageGradient(const SamplingProblem& problem, const void* cotangents,
                      const int64_t* indices, const void* weights, void* gradient) {
  HWY_DYNAMIC_DISPATCH(AddImageGradientImpl)(problem, cotangents, indices, weights, gradient);
}

void WeightGradient(const SamplingProblem& problem, const void* cotangents, const int64_t* indices,
                    const void* images, void* gradient) {
  HWY_DYNAMIC_DISPATCH(WeightGradientImpl)(problem, cotangents, indices, images, gradient);
}

}  // namespace cotangent::cpu
#endif
