#include "cotangent/kernels/cpu/nn/pooling.h"

#include <algorithm>
#include <array>
#include <limits>

#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/pooling.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// The taps of a class of positions. Those of a small window are listed, which is faster.
class Taps {
 public:
  explicit Taps(const LoopNest& nest) : count_(nest.size()), cursor_(nest) {
    for (int64_t i = 0; IsListed() && i < count_; ++i) list_[i] = cursor_.Next().a;
  }

  // Calls `body` with the offset of each tap from the first, in C order.
  template <typename Body>
  HWY_INLINE void ForEach(const Body& body) {
    const int64_t count = count_;
    if (IsListed()) {
      for (int64_t i = 0; i < count; ++i) body(list_[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) body(cursor_.Next().a);
    }
  }

 private:
  bool IsListed() const { return count_ <= std::ssize(list_); }

  int64_t count_;
  NestCursor cursor_;
  std::array<int64_t, 256> list_;
};

// Calls `body(offset in the image, offset in the result, lanes)` for each vector of a class. Where
// positions are adjacent in both arrays, a vector spans several, so few channels waste no lanes.
template <typename T, typename Body>
HWY_INLINE void ForEachWindow(GatheredProduct& windows, int64_t channels, const Body& body) {
  LoopNest& rows = windows.rows;
  rows.AddInner({channels, {1, 1}});
  const bool has_runs = rows.inner().step.a == 1 && rows.inner().step.other == 1;
  const int64_t run = has_runs ? rows.inner().count : 1;
  LoopNest runs;
  for (const Loop& loop : rows.outer()) runs.AddInner(loop);
  if (!has_runs) runs.AddInner(rows.inner());
  const auto [count, step] = runs.inner();
  Odometer lines(runs.outer());
  for (int64_t left = runs.size(); left > 0; left -= count) {
    const Offsets line = lines.Next();
    const Offsets first = {windows.a_origin + line.a, windows.c_origin + line.other};
    for (int64_t i = 0; i < count; ++i) {
      ForEachVector<T>(run, [&](auto lanes) HWY_ATTR {
        body(first.a + i * step.a, first.other + i * step.other, lanes);
      });
    }
  }
}

template <typename T>
HWY_INLINE Vector<T> TapCount(const GatheredProduct& windows) {
  return Splat(static_cast<T>(std::max<int64_t>(windows.terms.size(), 1)));
}

template <typename T>
HWY_FLATTEN void PoolClass(PoolingKind kind, GatheredProduct& windows, int64_t channels, const T* x,
                           T* y) {
  Taps taps(windows.terms);
  const Vector<T> count = TapCount<T>(windows);
  ForEachWindow<T>(windows, channels, [&](int64_t window, int64_t position, auto lanes) HWY_ATTR {
    if (kind == PoolingKind::kAverage) {
      Vector<T> sum = Splat<T>(0);
      taps.ForEach([&](int64_t tap) HWY_ATTR { sum = hn::Add(sum, lanes.Load(x + window + tap)); });
      return lanes.Store(hn::Div(sum, count), y + position);
    }
    // NaN is tracked apart from the maximum, which shortens the chain from one tap to the next.
    Vector<T> peak = Splat(-std::numeric_limits<T>::infinity());
    Vector<T> nan = Splat<T>(0);
    taps.ForEach([&](int64_t tap) HWY_ATTR {
      const Vector<T> value = lanes.Load(x + window + tap);
      peak = hn::Max(peak, value);
      nan = hn::IfThenElse(hn::IsNaN(value), value, nan);
    });
    lanes.Store(hn::IfThenElse(hn::IsNaN(nan), nan, peak), y + position);
  });
}

template <typename T>
HWY_FLATTEN void UnpoolClass(PoolingKind kind, bool overlap, GatheredProduct& windows,
                             int64_t channels, const T* x, const T* y, const T* dy, T* dx) {
  Taps taps(windows.terms);
  const Vector<T> count = TapCount<T>(windows);
  ForEachWindow<T>(windows, channels, [&](int64_t window, int64_t position, auto lanes) HWY_ATTR {
    const auto add = [&](Vector<T> part, int64_t tap) HWY_ATTR {
      T* const to = dx + window + tap;
      lanes.Store(hn::Add(overlap ? lanes.Load(to) : Splat<T>(0), part), to);
    };
    Vector<T> owed = lanes.Load(dy + position);
    if (kind == PoolingKind::kAverage) {
      owed = hn::Div(owed, count);
      return taps.ForEach([&](int64_t tap) HWY_ATTR { add(owed, tap); });
    }
    const Vector<T> peak = lanes.Load(y + position);
    taps.ForEach([&](int64_t tap) HWY_ATTR {
      const Vector<T> value = lanes.Load(x + window + tap);
      const auto wins = hn::Or(hn::Eq(value, peak), hn::IsNaN(value));
      add(hn::IfThenElseZero(wins, owed), tap);
      owed = hn::IfThenZeroElse(wins, owed);
    });
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

// Elements of a block of the images, whose classes find it in the cache.
constexpr int64_t kBlockSize = 32 << 10;

// The most taps of a position that lie inside the image, along one axis.
int64_t TapsInside(const WindowGeometry& g, size_t axis) {
  return std::min(g.window[axis], (g.image[axis] - 1) / g.dilations[axis] + 1);
}

int64_t TapsInside(const WindowGeometry& g) {
  int64_t taps = 1;
  for (size_t axis = 0; axis < g.image.size(); ++axis) taps *= TapsInside(g, axis);
  return taps;
}

bool WindowsOverlap(const WindowGeometry& g) {
  for (size_t axis = 0; axis < g.image.size(); ++axis) {
    if ((g.window[axis] - 1) * g.dilations[axis] >= g.strides[axis]) return true;
  }
  return false;
}

}  // namespace

template <typename T>
Pooling<T>::Pooling(PoolingKind kind, const WindowGeometry& geometry)
    : kind_(kind),
      overlap_(WindowsOverlap(geometry)),
      walk_(WindowWalk::Forward(geometry)),
      batch_(geometry.batch),
      channels_(geometry.channels),
      pixels_(ElementCount(geometry.image)),
      positions_(ElementCount(geometry.positions)),
      position_work_(CeilDiv(channels_ * TapsInside(geometry), 2)) {}

template <typename T>
void Pooling<T>::Forward(const T* x, T* y) const {
  const int64_t positions = batch_ * positions_;
  const int64_t block = std::max<int64_t>(kBlockSize / channels_, 64);
  const int64_t unit = walk_.LargestUnit(std::min(block, positions / (4 * ThreadCount())));
  const auto pool = [&](GatheredProduct& windows) {
    HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(PoolClass<T>)(kind_, windows, channels_, x, y);
  };
  ParallelFor(positions / unit, unit * position_work_, [&](Share share) {
    for (int64_t first = share.begin; first < share.end; first += block / unit) {
      walk_.ForEachClass({first * unit, std::min(share.end, first + block / unit) * unit},
                         {channels_, 0, channels_}, pool);
    }
  });
}

// Windows may overlap, so a thread takes whole images, or if those are few then some of their
// channels.
template <typename T>
void Pooling<T>::Backward(const T* x, const T* y, const T* dy, T* dx) const {
  const int64_t lines = CeilDiv(channels_, kLineSize<T>);
  const int64_t slices = batch_ < ThreadCount() ? std::min<int64_t>(lines, ThreadCount()) : 1;
  const int64_t images = slices > 1 ? 1 : CeilDiv(kBlockSize, pixels_ * channels_);
  const int64_t image_work = positions_ * position_work_ + pixels_ * channels_;
  ParallelFor(batch_ * slices, image_work / slices, [&](Share share) {
    for (int64_t item = share.begin; item < share.end; item += images) {
      const Interval batch = {item / slices, item / slices + std::min(images, share.end - item)};
      const Interval own = Interval{0, lines}.Part(item % slices, slices);
      const int64_t first = own.begin * kLineSize<T>;
      const int64_t count = std::min(own.end * kLineSize<T>, channels_) - first;
      if (slices == 1) {
        std::fill(dx + batch.begin * pixels_ * channels_, dx + batch.end * pixels_ * channels_, 0);
      } else {
        for (int64_t pixel = batch.begin * pixels_; pixel < batch.end * pixels_; ++pixel)
          std::fill_n(dx + pixel * channels_ + first, count, 0);
      }
      const auto unpool = [&](GatheredProduct& windows) {
        windows.a_origin += first;
        windows.c_origin += first;
        HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(UnpoolClass<T>)(kind_, overlap_, windows, count, x, y, dy,
                                                          dx);
      };
      walk_.ForEachClass({batch.begin * positions_, batch.end * positions_},
                         {channels_, 0, channels_}, unpool);
    }
  });
}

std::vector<WindowGeometry> PoolingPasses(const WindowGeometry& g) {
  // Writing and reading an element between two passes costs about as much as so many taps.
  constexpr double kTapsPerElement = 6;
  const int64_t largest = std::max(ElementCount(g.image), ElementCount(g.positions));
  std::vector<WindowGeometry> passes;
  int64_t outer = ElementCount(g.image);
  int64_t inner = 1;
  double taps = 0;
  for (size_t axis = g.image.size(); axis-- > 0;) {
    outer /= g.image[axis];
    if (inner * g.positions[axis] > largest / outer) return {g};
    passes.push_back({g.batch * outer,
                      inner * g.channels,
                      {g.image[axis]},
                      {g.positions[axis]},
                      {g.window[axis]},
                      {g.strides[axis]},
                      {g.dilations[axis]},
                      {g.before[axis]},
                      {g.after[axis]}});
    inner *= g.positions[axis];
    taps += static_cast<double>(outer * inner) *
            (static_cast<double>(TapsInside(g, axis)) + kTapsPerElement);
  }
  // One sum of very many taps would also lose accuracy.
  constexpr int64_t kManyTaps = 1024;
  const bool is_cheaper = taps < static_cast<double>(inner) * static_cast<double>(TapsInside(g));
  return is_cheaper || TapsInside(g) > kManyTaps ? passes : std::vector{g};
}

template class Pooling<float>;
template class Pooling<double>;

}  // namespace cotangent::cpu
#endif
