// Layer norm and RMS norm.

#include <algorithm>

#include "cotangent/kernels/cpu/nn/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/layer_norm.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/nn/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kCostOfElement = 2;

template <typename Strip, typename T>
class Standardizer {
 public:
  HWY_INLINE Standardizer(const LayerNormProblem& p, const Strip& strip, const T* x)
      : x_(x), pivot_(strip.Constant(0)), offset_(strip.Constant(0)) {
    const double share = 1 / static_cast<double>(strip.length);
    if (p.centred) {
      pivot_ = strip.Read(x + strip.offset);
      offset_ =
          strip.Sum([&](auto at) HWY_ATTR { return hn::Sub(at.Load(x), at.Of(pivot_)); }, share);
    }
    const auto square = [&](auto at) HWY_ATTR {
      strip.PrefetchNext(at, x);
      const Vector<T> centred = Centred(at);
      return hn::Mul(centred, centred);
    };
    const auto inverse_root = [&](Vector<T> variance) HWY_ATTR {
      return hn::Div(Splat<T>(1), hn::Sqrt(hn::Add(variance, Splat(static_cast<T>(p.epsilon)))));
    };
    inverse_stddev_ = strip.Map(inverse_root, strip.Sum(square, share));
  }

  template <typename Place>
  HWY_INLINE Vector<T> OverStddev(const Place& at, Vector<T> v) const {
    return hn::Mul(v, at.Of(inverse_stddev_));
  }

  template <typename Place>
  HWY_INLINE Vector<T> Standardized(const Place& at) const {
    return OverStddev(at, Centred(at));
  }

 private:
  template <typename Place>
  HWY_INLINE Vector<T> Centred(const Place& at) const {
    return hn::Sub(hn::Sub(at.Load(x_), at.Of(pivot_)), at.Of(offset_));
  }

  const T* x_;
  typename Strip::Statistic pivot_;
  typename Strip::Statistic offset_;
  typename Strip::Statistic inverse_stddev_;
};

template <typename T, typename Strip>
HWY_NOINLINE HWY_FLATTEN void Normalize(LayerNormProblem p, Strip strip, StripArrays<T> a,
                                        const T* scale, const T* bias) {
  const Standardizer<Strip, T> x(p, strip, a.input);
  strip.ForEach([&](auto at) HWY_ATTR {
    // Adding -0 changes nothing, not even the sign of a zero.
    const Vector<T> shift = p.centred ? at.Parameter(bias) : Splat<T>(-0.0);
    at.Store(hn::MulAdd(x.Standardized(at), at.Parameter(scale), shift), a.result);
  });
}

// With z the standardised x and h = g * scale:  dx = (h - mean(h) - z mean(h z)) / stddev, but
// without mean(h) in RMS norm. The parameters' gradients are added to `dscale` and `dbias`,
// unless those are null.
template <typename T, typename Strip>
HWY_NOINLINE HWY_FLATTEN void Differentiate(LayerNormProblem p, Strip strip, StripArrays<T> a,
                                            const T* scale, T* dscale, T* dbias) {
  const Standardizer<Strip, T> x(p, strip, a.input);
  const T* g = a.cotangent;
  const auto h = [&](auto at) HWY_ATTR { return hn::Mul(at.Load(g), at.Parameter(scale)); };
  const double share = 1 / static_cast<double>(strip.length);
  const auto shift = p.centred ? strip.Sum(h, share) : strip.Constant(0);
  const auto slope = strip.Sum(
      [&](auto at) HWY_ATTR {
        strip.PrefetchNext(at, g);
        return hn::Mul(h(at), x.Standardized(at));
      },
      share);
  strip.ForEach([&](auto at) HWY_ATTR {
    const Vector<T> z = x.Standardized(at);
    const Vector<T> cotangent = at.Load(g);
    const Vector<T> residual = hn::NegMulAdd(z, at.Of(slope), hn::Sub(h(at), at.Of(shift)));
    at.Store(x.OverStddev(at, residual), a.result);
    if (!dscale) return;
    at.AddToParameter(hn::IfThenZeroElse(hn::Eq(cotangent, Splat<T>(0)), hn::Mul(cotangent, z)),
                      dscale);
    if (p.centred) at.AddToParameter(cotangent, dbias);
  });
  LetZeroCotangentsWin(strip, slope, g, a.result);
}

// Each thread has four rows of scratch memory: the totals of both parameters' gradients in double,
// and then their sums over its latest strips in `T`.
template <typename T>
void DifferentiateAll(const LayerNormProblem& p, const NormGradientArrays& a, double* scratch) {
  const int64_t pitch = RoundUp(p.lines.length, kAlignment);
  const Strips<T> strips(p.lines, {Typed<T>(a.x), Typed<T>(a.g), Typed<T>(a.dx)});
  const auto run = [&](Share share) HWY_ATTR {
    double* totals = scratch + 4 * pitch * share.index;
    T* sums = reinterpret_cast<T*>(totals + 2 * pitch);
    std::fill_n(totals, 2 * pitch, 0);
    for (int64_t begin = share.begin; begin < share.end; begin += kTermsPerLane) {
      std::fill_n(sums, 2 * pitch, 0);
      strips.Visit(begin, std::min(share.end, begin + kTermsPerLane),
                   [&](auto strip, StripArrays<T> arrays) HWY_ATTR {
                     Differentiate(p, strip, arrays, Typed<T>(a.scale), sums, sums + pitch);
                   });
#pragma omp simd
      for (int64_t j = 0; j < 2 * pitch; ++j) totals[j] += sums[j];
    }
  };
  const int shares = ParallelFor(strips.count(), kCostOfElement * strips.elements_in_each(), run);
  for (int64_t share = 1; share < shares; ++share) {
#pragma omp simd
    for (int64_t j = 0; j < 2 * pitch; ++j) scratch[j] += scratch[4 * pitch * share + j];
  }
  std::copy_n(scratch, p.lines.length, Typed<T>(a.dscale));
  if (p.centred) std::copy_n(scratch + pitch, p.lines.length, Typed<T>(a.dbias));
}

void LayerNormImpl(const LayerNormProblem& p, const NormArrays& a) {
  WithFloatOrDouble(p.lines.dtype, [&]<typename T>(T) HWY_ATTR {
    ForEachStrip<T>(p.lines, {Typed<T>(a.x), nullptr, Typed<T>(a.y)}, kCostOfElement,
                    [&](auto strip, StripArrays<T> arrays) HWY_ATTR {
                      Normalize(p, strip, arrays, Typed<T>(a.scale), Typed<T>(a.bias));
                    });
  });
}

void LayerNormGradientImpl(const LayerNormProblem& p, const NormGradientArrays& a, void* scratch) {
  WithFloatOrDouble(p.lines.dtype, [&]<typename T>(T) HWY_ATTR {
    if (a.dscale) return DifferentiateAll<T>(p, a, Typed<double>(scratch));
    ForEachStrip<T>(p.lines, {Typed<T>(a.x), Typed<T>(a.g), Typed<T>(a.dx)}, kCostOfElement,
                    [&](auto strip, StripArrays<T> arrays) HWY_ATTR {
                      Differentiate<T>(p, strip, arrays, Typed<T>(a.scale), nullptr, nullptr);
                    });
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(LayerNormImpl);
HWY_EXPORT(LayerNormGradientImpl);

int64_t LayerNormProblem::gradient_scratch_bytes() const {
  return 4 * RoundUp(lines.length, kAlignment) * ThreadCount() * int64_t{sizeof(double)};
}

void LayerNorm(const LayerNormProblem& problem, const NormArrays& arrays) {
  HWY_DYNAMIC_DISPATCH(LayerNormImpl)(problem, arrays);
}

void LayerNormGradient(const LayerNormProblem& problem, const NormGradientArrays& arrays,
                       void* scratch) {
  HWY_DYNAMIC_DISPATCH(LayerNormGradientImpl)(problem, arrays, scratch);
}

}  // namespace cotangent::cpu
#endif
