// Batch, group and instance norm. A group is the elements that share their statistics.
//
// With d = x - mean and h = g * scale, the gradient is
//   dx = (h - mean(h) - d mean(h d) / (variance + epsilon)) / stddev,
// where the means run over a group. They follow from each channel's sum(g) and sum(g d).

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "cotangent/kernels/cpu/nn/channel_job.h"
#include "cotangent/kernels/cpu/nn/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/channel_norm.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/nn/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kCostOfElement = 2;
// About this many elements of the result go to the epilogue at once, while they are in the L1
// cache.
constexpr int64_t kBlockElements = 4096;

template <typename V>
HWY_INLINE V Centred(V x, V pivot, V offset) {
  return hn::Sub(hn::Sub(x, pivot), offset);
}

// dx = g gain - shift - d slope.
template <typename V>
HWY_INLINE V InputGradient(V g, V centred, V gain, V shift, V slope) {
  return hn::NegMulAdd(centred, slope, hn::MulSub(g, gain, shift));
}

// With the channels first, a group is some planes: contiguous runs of one channel's positions.
template <typename T>
class PlanarGroup {
 public:
  PlanarGroup(const ChannelJob<T>& job, int64_t index) : job_(job) {
    const bool batch = job.whole_batch();
    planes_ = batch ? job.examples : job.channels_in_group();
    first_plane_ = batch ? index : index * planes_;
    plane_step_ = batch ? job.channels : 1;
    if (job.has_statistics()) {
      pivot_ = job.mean[index];
      variance_ = job.variance[index];
      return;
    }
    TakeMoments();
    if (!batch || job.g) return;
    job.mean[index] = pivot_ + offset_;
    job.variance[index] = variance_;
  }

  HWY_FLATTEN void Normalize(int thread) const {
    const double inverse_stddev = job_.InverseStddev(variance_);
    for (int64_t k = 0, done = 0; k < planes_; ++k) {
      const Vector<T> gain = Splat(static_cast<T>(job_.scale[Channel(k)] * inverse_stddev));
      const Vector<T> bias = Splat(job_.bias[Channel(k)]);
      Plane(k).ForEach([=, d = Centring(), y = job_.result](auto at)
                           HWY_ATTR { at.Store(hn::MulAdd(d(at), gain, bias), y); });
      const int64_t waiting = k + 1 - done;
      if (job_.epilogue && (k + 1 == planes_ || waiting * job_.positions >= kBlockElements)) {
        (*job_.epilogue)(
            {Plane(done).offset, waiting, job_.positions, plane_step_ * job_.positions}, thread);
        done = k + 1;
      }
    }
  }

  HWY_FLATTEN void Differentiate(const ChannelRows<T>& rows) const {
    const T* g = job_.g;
    const auto d = Centring();
    const double inverse_stddev = job_.InverseStddev(variance_);
    if (!std::isfinite(variance_ * inverse_stddev) && ZeroIfNoCotangent()) return;
    double shift = 0;
    double slope = 0;
    for (int64_t k = 0; k < planes_; ++k) {
      const double sum = Plane(k).Total([&](auto at) HWY_ATTR { return at.Load(g); });
      const double product =
          Plane(k).Total([&](auto at) HWY_ATTR { return hn::Mul(at.Load(g), d(at)); });
      const int64_t channel = Channel(k);
      rows.dbias[channel] += sum;
      rows.dscale[channel] += product * inverse_stddev;
      shift += job_.scale[channel] * sum;
      slope += job_.scale[channel] * product;
    }
    const Vector<T> shifts = Splat(static_cast<T>(shift / size() * inverse_stddev));
    const Vector<T> slopes =
        Splat(static_cast<T>(slope / size() * inverse_stddev * inverse_stddev * inverse_stddev));
    for (int64_t k = 0; k < planes_; ++k) {
      const Vector<T> gain = Splat(static_cast<T>(job_.scale[Channel(k)] * inverse_stddev));
      Plane(k).ForEach([=, dx = job_.result](auto at) HWY_ATTR {
        at.Store(InputGradient(at.Load(g), d(at), gain, shifts, slopes), dx);
      });
    }
  }

 private:
  double size() const { return static_cast<double>(planes_ * job_.positions); }
  int64_t Channel(int64_t k) const {
    return job_.whole_batch() ? first_plane_ : first_plane_ % job_.channels + k;
  }
  // `count` planes from the k-th on, which must be adjacent.
  Row<T> Plane(int64_t k, int64_t count = 1) const {
    return {{0, 1, (first_plane_ + k * plane_step_) * job_.positions, count * job_.positions, 1}};
  }
  auto Centring() const {
    return [x = job_.x, pivot = pivot_, offset = offset_](auto at)
               HWY_ATTR { return Centred(at.Load(x), Splat(pivot), Splat(offset)); };
  }

  template <typename Term>
  HWY_INLINE T Mean(const Term& term) const {
    const int64_t adjacent = plane_step_ == 1 ? planes_ : 1;
    double total = 0;
    for (int64_t k = 0; k < planes_; k += adjacent) total += Plane(k, adjacent).Total(term);
    return static_cast<T>(total / size());
  }

  HWY_FLATTEN void TakeMoments() {
    pivot_ = job_.x[Plane(0).offset];
    offset_ = Mean(Centring());
    variance_ = Mean([d = Centring()](auto at) HWY_ATTR { return hn::Mul(d(at), d(at)); });
  }

  HWY_NOINLINE bool ZeroIfNoCotangent() const {
    for (int64_t k = 0; k < planes_; ++k) {
      if (!Plane(k).IsZero(job_.g, 0)) return false;
    }
    for (int64_t k = 0; k < planes_; ++k) Plane(k).SetToZero(job_.result, 0);
    return true;
  }

  const ChannelJob<T>& job_;
  int64_t planes_;
  int64_t first_plane_;
  int64_t plane_step_;
  T pivot_;
  T offset_ = 0;
  T variance_;
};

// With the channels last, all groups of an example are processed together, as one matrix whose
// columns are the channels. In batch norm that matrix holds the whole batch.
template <typename T>
class InterleavedGroups {
 public:
  // Its passes are parallel, unless it is made inside a parallel region.
  InterleavedGroups(const ChannelJob<T>& job, int64_t example, int thread)
      : job_(job),
        own_(job, job.scratch, thread),
        thread_(thread),
        height_(job.whole_batch() ? job.examples * job.positions : job.positions),
        start_(example * height_ * job.channels),
        width_(job.channels_in_group()) {
    std::fill_n(own_.offset, job.channels, 0);
    if (job.has_statistics()) {
      std::copy_n(job.mean, job.channels, own_.pivot);
      std::copy_n(job.variance, job.channels, own_.variance);
    } else {
      TakeMoments();
    }
    for (int64_t c = 0; c < job.channels; ++c)
      own_.gain[c] = static_cast<T>(job.scale[c] * job.InverseStddev(own_.variance[c]));
  }

  void Normalize() const {
    Fill([d = Centring(), gain = own_.gain, bias = job_.bias](int64_t row, auto lanes)
             HWY_ATTR { return hn::MulAdd(d(row, lanes), lanes.Load(gain), lanes.Load(bias)); });
    for (int64_t c = 0; job_.whole_batch() && c < job_.channels; ++c) {
      job_.mean[c] = own_.pivot[c] + own_.offset[c];
      job_.variance[c] = own_.variance[c];
    }
  }

  void Differentiate() const {
    const auto g = RowsOf(job_.g);
    const auto d = Centring();
    SumColumns(
        g, [=](int64_t row, auto lanes) HWY_ATTR { return hn::Mul(g(row, lanes), d(row, lanes)); });
    for (int64_t first = 0; first < job_.channels; first += width_) PrepareGradient(first);
    Fill([=, own = own_](int64_t row, auto lanes) HWY_ATTR {
      return InputGradient(g(row, lanes), d(row, lanes), lanes.Load(own.gain),
                           lanes.Load(own.shift), lanes.Load(own.slope));
    });
    for (int64_t first = 0; first < job_.channels; first += width_) {
      if (!IsNanWithoutCotangent(first)) continue;
      for (int64_t c = first; c < first + width_; ++c) extent().SetToZero(job_.result, c);
    }
  }

 private:
  double group_size() const { return static_cast<double>(height_ * width_); }
  StripExtent extent() const { return {0, job_.channels, start_, height_, job_.channels}; }

  auto RowsOf(const T* array) const {
    return [top = array + start_, pitch = job_.channels](int64_t row, auto lanes)
               HWY_ATTR { return lanes.Load(top + row * pitch); };
  }
  auto Centring() const {
    return [x = RowsOf(job_.x), pivot = own_.pivot, offset = own_.offset](int64_t row, auto lanes)
               HWY_ATTR { return Centred(x(row, lanes), lanes.Load(pivot), lanes.Load(offset)); };
  }

  // Leaves the sums of the first term in `own_.sums`, and those of a second in `own_.products`.
  template <typename... Terms>
  void SumColumns(const Terms&... terms) const {
    const int64_t channels = job_.channels;
    const int shares = ParallelFor(height_, channels, [&](Share share) HWY_ATTR {
      const ChannelRows<T> rows(job_, job_.scratch, thread_ + share.index);
      std::fill_n(rows.sums, channels, 0);
      std::fill_n(rows.products, channels, 0);
      for (int64_t top = share.begin; top < share.end; top += kTermsPerLane) {
        const int64_t end = std::min(share.end, top + kTermsPerLane);
        double* sums = rows.sums;
        (AddColumnSums<T>(top, end, channels, std::exchange(sums, rows.products), terms), ...);
      }
    });
    for (int share = 1; share < shares; ++share) {
      const ChannelRows<T> rows(job_, job_.scratch, thread_ + share);
      for (int64_t c = 0; c < channels; ++c) {
        own_.sums[c] += rows.sums[c];
        own_.products[c] += rows.products[c];
      }
    }
  }

  template <typename Element>
  void Fill(const Element& element) const {
    ParallelFor(height_, job_.channels, [&](Share share) HWY_ATTR {
      const Element own = element;  // Stores cannot alias a local copy.
      const int64_t channels = job_.channels;
      const int64_t rows_in_block = CeilDiv(kBlockElements, channels);
      for (int64_t top = share.begin; top < share.end; top += rows_in_block) {
        const int64_t end = std::min(share.end, top + rows_in_block);
        const int64_t first = start_ + top * channels;
        T* out = job_.result + first;
        for (int64_t row = top; row < end; ++row, out += channels)
          ForEachVector<T>(channels,
                           [&](auto lanes) HWY_ATTR { lanes.Store(own(row, lanes), out); });
        if (job_.epilogue)
          (*job_.epilogue)({first, end - top, channels, channels}, thread_ + share.index);
      }
    });
  }

  // Gives each channel the mean of its group, from `own_.sums`.
  void SpreadMeans(T* means) const {
    for (int64_t first = 0; first < job_.channels; first += width_) {
      const double total = std::accumulate(own_.sums + first, own_.sums + first + width_, 0.0);
      std::fill_n(means + first, width_, static_cast<T>(total / group_size()));
    }
  }

  void TakeMoments() const {
    for (int64_t first = 0; first < job_.channels; first += width_)
      std::fill_n(own_.pivot + first, width_, job_.x[start_ + first]);
    const auto d = Centring();
    SumColumns(d);
    SpreadMeans(own_.offset);
    SumColumns([d](int64_t row, auto lanes)
                   HWY_ATTR { return hn::Mul(d(row, lanes), d(row, lanes)); });
    SpreadMeans(own_.variance);
  }

  // These two take the first channel of a group.
  bool IsNanWithoutCotangent(int64_t first) const {
    if (std::isfinite(own_.variance[first]) && own_.variance[first] + job_.epsilon > 0)
      return false;
    for (int64_t c = first; c < first + width_; ++c) {
      if (!extent().IsZero(job_.g, c)) return false;
    }
    return true;
  }

  void PrepareGradient(int64_t first) const {
    const double inverse_stddev = job_.InverseStddev(own_.variance[first]);
    const int64_t end = IsNanWithoutCotangent(first) ? first : first + width_;
    double shift = 0;
    double slope = 0;
    for (int64_t c = first; c < end; ++c) {
      own_.dbias[c] += own_.sums[c];
      own_.dscale[c] += own_.products[c] * inverse_stddev;
      shift += job_.scale[c] * own_.sums[c];
      slope += job_.scale[c] * own_.products[c];
    }
    slope = slope / group_size() * inverse_stddev * inverse_stddev * inverse_stddev;
    std::fill_n(own_.shift + first, width_, static_cast<T>(shift / group_size() * inverse_stddev));
    std::fill_n(own_.slope + first, width_, static_cast<T>(slope));
  }

  const ChannelJob<T>& job_;
  ChannelRows<T> own_;
  int thread_;
  int64_t height_;
  int64_t start_;
  int64_t width_;  // Of a group.
};

template <typename T>
void Run(const ChannelJob<T>& job) {
  const int64_t size = job.examples * job.channels * job.positions;
  if (!job.channels_last) {
    const int64_t groups = job.whole_batch() ? job.channels : job.examples * job.groups;
    ParallelFor(groups, kCostOfElement * size / groups, [&](Share share) HWY_ATTR {
      const ChannelRows<T> rows(job, job.scratch, share.index);
      for (int64_t i = share.begin; i < share.end; ++i) {
        const PlanarGroup<T> group(job, i);
        if (job.g) {
          group.Differentiate(rows);
        } else {
          group.Normalize(share.index);
        }
      }
    });
    return;
  }
  const auto run = [&](Share share) HWY_ATTR {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const InterleavedGroups<T> groups(job, i, share.index);
      if (job.g) {
        groups.Differentiate();
      } else {
        groups.Normalize();
      }
    }
  };
  // Threads take whole examples if those divide evenly enough, and otherwise share each pass.
  const int64_t count = job.whole_batch() ? 1 : job.examples;
  if (count % ThreadCount() == 0 || count >= 4 * int64_t{ThreadCount()}) {
    ParallelFor(count, kCostOfElement * size / count, run);
  } else {
    run({0, count, 0});
  }
}

void ChannelNormImpl(const ChannelNormProblem& p, const NormArrays& a, void* mean, void* variance,
                     void* scratch, const Epilogue& epilogue) {
  WithFloatOrDouble(p.dtype, [&]<typename T>(T) HWY_ATTR {
    Run<T>({p, Typed<T>(a.x), Typed<T>(a.scale), Typed<T>(a.bias), nullptr, Typed<T>(a.y),
            Typed<T>(mean), Typed<T>(variance), scratch, epilogue});
  });
}

void ChannelNormGradientImpl(const ChannelNormProblem& p, const NormGradientArrays& a,
                             const void* mean, const void* variance, void* scratch) {
  WithFloatOrDouble(p.dtype, [&]<typename T>(T) HWY_ATTR {
    for (int thread = 0; thread < ThreadCount(); ++thread) {
      const ChannelRows<T> rows(p, scratch, thread);
      std::fill(rows.dscale, rows.sums, 0);
    }
    Run<T>({p, Typed<T>(a.x), Typed<T>(a.scale), nullptr, Typed<T>(a.g), Typed<T>(a.dx),
            const_cast<T*>(Typed<T>(mean)), const_cast<T*>(Typed<T>(variance)), scratch});
    const ChannelRows<T> totals(p, scratch, 0);
    for (int thread = 1; thread < ThreadCount(); ++thread) {
      const ChannelRows<T> rows(p, scratch, thread);
      std::transform(rows.dscale, rows.sums, totals.dscale, totals.dscale, std::plus());
    }
    std::copy_n(totals.dscale, p.channels, Typed<T>(a.dscale));
    std::copy_n(totals.dbias, p.channels, Typed<T>(a.dbias));
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(ChannelNormImpl);
HWY_EXPORT(ChannelNormGradientImpl);

int64_t ChannelNormProblem::scratch_bytes() const {
  return ChannelRows<double>::kCount * RoundUp(channels, kAlignment) * ThreadCount() *
         int64_t{sizeof(double)};
}

void ChannelNorm(const ChannelNormProblem& problem, const NormArrays& arrays, void* mean,
                 void* variance, void* scratch, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(ChannelNormImpl)(problem, arrays, mean, variance, scratch, epilogue);
}

void ChannelNormGradient(const ChannelNormProblem& problem, const NormGradientArrays& arrays,
                         const void* mean, const void* variance, void* scratch) {
  HWY_DYNAMIC_DISPATCH(ChannelNormGradientImpl)(problem, arrays, mean, variance, scratch);
}

}  // namespace cotangent::cpu
#endif
