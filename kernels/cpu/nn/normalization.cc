#include "cotangent/kernels/cpu/nn/normalization.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/normalization.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// The scratch memory: two rows of sums for each thread, then three rows of floats.
class ColumnSums {
 public:
  ColumnSums(const NormProblem& p, void* scratch)
      : p_(p), pitch_(RoundUp(p.columns, kAlignment)), sums_(static_cast<double*>(scratch)) {}

  // Has each thread add its rows to its own two rows of sums, which start at zero.
  template <typename Add>
  void Gather(const Add& add) {
    const int shares = ParallelFor(p_.rows, p_.columns, [&](Share share) HWY_ATTR {
      double* own = sums_ + 2 * pitch_ * share.index;
      std::fill_n(own, 2 * pitch_, 0);
      add(share, own, own + pitch_);
    });
    for (int64_t i = 2 * pitch_; i < 2 * pitch_ * shares; ++i) sums_[i % (2 * pitch_)] += sums_[i];
  }

  double first(int64_t column) const { return sums_[column]; }
  double second(int64_t column) const { return sums_[pitch_ + column]; }
  float* spare_row(int index) const {
    return reinterpret_cast<float*>(sums_ + 2 * pitch_ * ThreadCount()) + index * pitch_;
  }

 private:
  const NormProblem& p_;
  int64_t pitch_;
  double* sums_;
};

template <typename Body>
void ForEachElement(const NormProblem& p, const Body& body) {
  ParallelFor(p.rows, p.columns, [&](Share share) HWY_ATTR {
    const int64_t columns = p.columns;
    for (int64_t at = share.begin * columns; at < share.end * columns; at += columns) {
      ForEachVector(columns, [&](auto lanes) HWY_ATTR { body(at, lanes); });
    }
  });
}

// The mean is `pivot + offset`, where the pivot is the row's first element. So a row of equal
// values has no rounding error in its mean, which would pass for their spread.
struct RowMoments {
  float pivot;
  float offset;
  float inverse_stddev;

  HWY_INLINE Floats Standardize(Floats x) const {
    return hn::Mul(hn::Sub(hn::Sub(x, Splat(pivot)), Splat(offset)), Splat(inverse_stddev));
  }
};

template <typename Term>
HWY_INLINE float MeanOver(int64_t count, const Term& term) {
  return static_cast<float>(SumOver(count, term) / static_cast<double>(count));
}

RowMoments MomentsOf(const NormProblem& p, const float* x) {
  const float pivot = x[0];
  const auto shifted = [&](auto lanes) HWY_ATTR { return hn::Sub(lanes.Load(x), Splat(pivot)); };
  const float offset = MeanOver(p.columns, shifted);
  const float variance = MeanOver(p.columns, [&](auto lanes) HWY_ATTR {
    const Floats centred = hn::Sub(shifted(lanes), Splat(offset));
    return hn::Mul(centred, centred);
  });
  return {pivot, offset, 1 / std::sqrt(variance + static_cast<float>(p.epsilon))};
}

void LayerNormImpl(const NormProblem& p, NormArrays a) {
  ParallelFor(p.rows, 2 * p.columns, [&](Share share) HWY_ATTR {
    for (int64_t at = share.begin * p.columns; at < share.end * p.columns; at += p.columns) {
      const RowMoments moments = MomentsOf(p, a.x + at);
      ForEachVector(p.columns, [&](auto lanes) HWY_ATTR {
        const Floats z = moments.Standardize(lanes.Load(a.x + at));
        lanes.Store(hn::MulAdd(z, lanes.Load(a.scale), lanes.Load(a.bias)), a.y + at);
      });
    }
  });
}

// With z the standardised x and h = g * scale:  dx = (h - mean(h) - z mean(h z)) / stddev.
RowMoments LayerNormRowGradient(const NormProblem& p, const NormGradientArrays& a, int64_t at) {
  const RowMoments moments = MomentsOf(p, a.x + at);
  if (!std::isfinite(moments.inverse_stddev) && ZeroIfNoCotangent(a.g + at, p.columns, a.dx + at))
    return moments;
  const auto z = [&](auto lanes) HWY_ATTR { return moments.Standardize(lanes.Load(a.x + at)); };
  const auto h = [&](auto lanes)
                     HWY_ATTR { return hn::Mul(lanes.Load(a.g + at), lanes.Load(a.scale)); };
  const float shift = MeanOver(p.columns, h);
  const float slope =
      MeanOver(p.columns, [&](auto lanes) HWY_ATTR { return hn::Mul(h(lanes), z(lanes)); });
  ForEachVector(p.columns, [&](auto lanes) HWY_ATTR {
    const Floats residual = hn::NegMulAdd(z(lanes), Splat(slope), hn::Sub(h(lanes), Splat(shift)));
    lanes.Store(hn::Mul(residual, Splat(moments.inverse_stddev)), a.dx + at);
  });
  return moments;
}

void LayerNormGradientImpl(const NormProblem& p, NormGradientArrays a, void* scratch) {
  ColumnSums sums(p, scratch);
  sums.Gather([&](Share share, double* dscale, double* dbias) HWY_ATTR {
    std::array<RowMoments, kTermsPerLane> moments;
    for (int64_t top = share.begin; top < share.end; top += kTermsPerLane) {
      const int64_t end = std::min(share.end, top + kTermsPerLane);
      for (int64_t row = top; row < end; ++row)
        moments[row - top] = LayerNormRowGradient(p, a, row * p.columns);
      const auto g = [&](int64_t row, auto lanes)
                         HWY_ATTR { return lanes.Load(a.g + row * p.columns); };
      AddColumnSums(top, end, p.columns, dbias, g);
      AddColumnSums(top, end, p.columns, dscale, [&](int64_t row, auto lanes) HWY_ATTR {
        const Floats z = moments[row - top].Standardize(lanes.Load(a.x + row * p.columns));
        return hn::IfThenZeroElse(hn::Eq(g(row, lanes), Splat(0.0F)), hn::Mul(g(row, lanes), z));
      });
    }
  });
  for (int64_t j = 0; j < p.columns; ++j) {
    a.dscale[j] = static_cast<float>(sums.first(j));
    a.dbias[j] = static_cast<float>(sums.second(j));
  }
}

void BatchNormImpl(const NormProblem& p, NormArrays a, float* mean, float* variance,
                   void* scratch) {
  const auto count = static_cast<double>(p.rows);
  const auto x = [&](int64_t row, auto lanes)
                     HWY_ATTR { return lanes.Load(a.x + row * p.columns); };
  ColumnSums sums(p, scratch);
  // The first row is the pivot, as the first element is in `RowMoments`.
  sums.Gather([&](Share share, double* totals, double*) HWY_ATTR {
    AddColumnSums(share.begin, share.end, p.columns, totals, [&](int64_t row, auto lanes) HWY_ATTR {
      return hn::Sub(x(row, lanes), x(0, lanes));
    });
  });
  for (int64_t j = 0; j < p.columns; ++j)
    mean[j] = static_cast<float>(a.x[j] + sums.first(j) / count);
  sums.Gather([&](Share share, double* squares, double*) HWY_ATTR {
    AddColumnSums(share.begin, share.end, p.columns, squares,
                  [&](int64_t row, auto lanes) HWY_ATTR {
                    const Floats centred = hn::Sub(x(row, lanes), lanes.Load(mean));
                    return hn::Mul(centred, centred);
                  });
  });

  float* gain = sums.spare_row(0);
  for (int64_t j = 0; j < p.columns; ++j) {
    variance[j] = static_cast<float>(sums.first(j) / count);
    gain[j] = static_cast<float>(a.scale[j] / std::sqrt(variance[j] + p.epsilon));
  }
  ForEachElement(p, [=](int64_t at, auto lanes) HWY_ATTR {
    const Floats centred = hn::Sub(lanes.Load(a.x + at), lanes.Load(mean));
    lanes.Store(hn::MulAdd(centred, lanes.Load(gain), lanes.Load(a.bias)), a.y + at);
  });
}

// With z the standardised x:  dx = scale (g - mean(g) - z mean(g z)) / stddev.
void BatchNormGradientImpl(const NormProblem& p, NormGradientArrays a, const float* mean,
                           const float* variance, void* scratch) {
  const auto g = [&](int64_t row, auto lanes)
                     HWY_ATTR { return lanes.Load(a.g + row * p.columns); };
  ColumnSums sums(p, scratch);
  sums.Gather([&](Share share, double* totals, double* products) HWY_ATTR {
    for (int64_t top = share.begin; top < share.end; top += kTermsPerLane) {
      const int64_t end = std::min(share.end, top + kTermsPerLane);
      AddColumnSums(top, end, p.columns, products, [&](int64_t row, auto lanes) HWY_ATTR {
        return hn::Mul(g(row, lanes), hn::Sub(lanes.Load(a.x + row * p.columns), lanes.Load(mean)));
      });
      AddColumnSums(top, end, p.columns, totals, g);
    }
  });

  const auto count = static_cast<double>(p.rows);
  float* gain = sums.spare_row(0);
  float* shift = sums.spare_row(1);
  float* slope = sums.spare_row(2);
  for (int64_t j = 0; j < p.columns; ++j) {
    const double inverse_stddev = 1 / std::sqrt(variance[j] + p.epsilon);
    a.dbias[j] = static_cast<float>(sums.first(j));
    a.dscale[j] = static_cast<float>(sums.second(j) * inverse_stddev);
    gain[j] = static_cast<float>(a.scale[j] * inverse_stddev);
    shift[j] = static_cast<float>(sums.first(j) / count);
    slope[j] = static_cast<float>(sums.second(j) * inverse_stddev * inverse_stddev / count);
  }
  ForEachElement(p, [=](int64_t at, auto lanes) HWY_ATTR {
    const Floats centred = hn::Sub(lanes.Load(a.x + at), lanes.Load(mean));
    const Floats residual =
        hn::NegMulAdd(centred, lanes.Load(slope), hn::Sub(lanes.Load(a.g + at), lanes.Load(shift)));
    lanes.Store(hn::Mul(residual, lanes.Load(gain)), a.dx + at);
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(LayerNormImpl);
HWY_EXPORT(LayerNormGradientImpl);
HWY_EXPORT(BatchNormImpl);
HWY_EXPORT(BatchNormGradientImpl);

int64_t NormProblem::scratch_bytes() const {
  return RoundUp(columns, kAlignment) * (2 * sizeof(double) * ThreadCount() + 3 * sizeof(float));
}

void LayerNorm(const NormProblem& problem, const NormArrays& arrays) {
  HWY_DYNAMIC_DISPATCH(LayerNormImpl)(problem, arrays);
}

void LayerNormGradient(const NormProblem& problem, const NormGradientArrays& arrays,
                       void* scratch) {
  HWY_DYNAMIC_DISPATCH(LayerNormGradientImpl)(problem, arrays, scratch);
}

void BatchNorm(const NormProblem& problem, const NormArrays& arrays, float* mean, float* variance,
               void* scratch) {
  HWY_DYNAMIC_DISPATCH(BatchNormImpl)(problem, arrays, mean, variance, scratch);
}

void BatchNormGradient(const NormProblem& problem, const NormGradientArrays& arrays,
                       const float* mean, const float* variance, void* scratch) {
  HWY_DYNAMIC_DISPATCH(BatchNormGradientImpl)(problem, arrays, mean, variance, scratch);
}

}  // namespace cotangent::cpu
#endif
