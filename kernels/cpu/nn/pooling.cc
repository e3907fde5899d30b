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

HWY_INLINE Floats CountOf(std::span<const int64_t> taps) {
  return Splat(static_cast<float>(std::max<size_t>(taps.size(), 1)));
}

// These two take one image, and a range of its positions.
void PoolImage(const Pooling& pool, int64_t begin, int64_t end, const float* x, float* y) {
  const int64_t channels = pool.channels();
  const bool average = pool.kind() == Pooling::Kind::kAverage;
  for (int64_t position = begin; position < end; ++position) {
    const std::span<const int64_t> taps = pool.Taps(position);
    ForEachVector(channels, [&](auto lanes) HWY_ATTR {
      Floats result = Splat(average ? 0 : -std::numeric_limits<float>::infinity());
      for (const int64_t tap : taps) {
        result =
            average ? hn::Add(result, lanes.Load(x + tap)) : MaxOrNan(result, lanes.Load(x + tap));
      }
      lanes.Store(average ? hn::Div(result, CountOf(taps)) : result, y + position * channels);
    });
  }
}

void UnpoolImage(const Pooling& pool, int64_t end, const float* x, const float* y, const float* g,
                 float* dx) {
  const int64_t channels = pool.channels();
  const bool average = pool.kind() == Pooling::Kind::kAverage;
  for (int64_t position = 0; position < end; ++position) {
    const std::span<const int64_t> taps = pool.Taps(position);
    ForEachVector(channels, [&](auto lanes) HWY_ATTR {
      const auto add = [&](Floats part, int64_t tap)
                           HWY_ATTR { lanes.Store(hn::Add(lanes.Load(dx + tap), part), dx + tap); };
      Floats owed = lanes.Load(g + position * channels);
      if (average) {
        owed = hn::Div(owed, CountOf(taps));
        for (const int64_t tap : taps) add(owed, tap);
        return;
      }
      const Floats peak = lanes.Load(y + position * channels);
      for (const int64_t tap : taps) {
        const Floats value = lanes.Load(x + tap);
        const auto wins = hn::Or(hn::Eq(value, peak), hn::IsNaN(value));
        add(hn::IfThenElseZero(wins, owed), tap);
        owed = hn::IfThenZeroElse(wins, owed);
      }
    });
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

// Along one axis, the elements under the taps of one position: `count` of them, a dilation apart.
struct Covered {
  int64_t first;
  int64_t count;
};

Covered CoveredAt(const WindowGeometry& g, size_t axis, int64_t position) {
  const int64_t start = position * g.strides[axis] - g.before[axis];
  const int64_t dilation = g.dilations[axis];
  const auto taps_below = [&](int64_t element) {
    return element <= start ? 0 : std::min((element - 1 - start) / dilation + 1, g.window[axis]);
  };
  const int64_t skipped = taps_below(0);
  const int64_t count = taps_below(g.image[axis]) - skipped;
  return {count > 0 ? start + skipped * dilation : 0, count};
}

// Along an axis, any two of a position, a tap and an element determine the third.
int64_t MostTaps(const WindowGeometry& g) {
  constexpr double kBeyondAnyMemory = 0x1p56;
  double taps = 1;
  for (size_t axis = 0; axis < g.image.size(); ++axis) {
    std::array sizes = {g.positions[axis], g.window[axis], g.image[axis]};
    std::ranges::sort(sizes);
    taps *= static_cast<double>(sizes[0]) * static_cast<double>(sizes[1]);
  }
  return static_cast<int64_t>(std::min(taps, kBeyondAnyMemory));
}

}  // namespace

HWY_EXPORT(PoolImage);
HWY_EXPORT(UnpoolImage);

Pooling::Pooling(Kind kind, const WindowGeometry& geometry)
    : kind_(kind),
      batch_(geometry.batch),
      channels_(geometry.channels),
      image_floats_(channels_ * ElementCount(geometry.image)) {
  taps_.reserve(MostTaps(geometry));
  starts_.reserve(ElementCount(geometry.positions) + 1);
  starts_.push_back(0);

  Shape position(geometry.positions.size());
  std::vector<Covered> covered(position.size());
  // Adds the taps of one position along `axis` and all later ones.
  const auto add_taps = [&](const auto& self, size_t axis, int64_t offset) -> void {
    if (axis == covered.size()) return taps_.push_back(offset * channels_);
    const int64_t first = offset * geometry.image[axis] + covered[axis].first;
    for (int64_t tap = 0; tap < covered[axis].count; ++tap)
      self(self, axis + 1, first + tap * geometry.dilations[axis]);
  };
  for (int64_t left = ElementCount(geometry.positions); left > 0; --left) {
    for (size_t axis = 0; axis < covered.size(); ++axis)
      covered[axis] = CoveredAt(geometry, axis, position[axis]);
    if (std::ranges::all_of(covered, &Covered::count)) add_taps(add_taps, 0, 0);
    starts_.push_back(std::ssize(taps_));
    for (int64_t axis = std::ssize(position) - 1; axis >= 0; --axis) {
      if (++position[axis] < geometry.positions[axis]) break;
      position[axis] = 0;
    }
  }
}

int64_t Pooling::TableBytes(const WindowGeometry& geometry) {
  return (MostTaps(geometry) + ElementCount(geometry.positions) + 1) * sizeof(int64_t);
}

void Pooling::Forward(const float* x, float* y) const {
  ParallelFor(batch_ * positions(), channels_ * std::ssize(taps_) / positions(), [&](Share share) {
    for (int64_t n = share.begin / positions(); n * positions() < share.end; ++n) {
      const int64_t first = n * positions();
      HWY_DYNAMIC_DISPATCH(PoolImage)(*this, std::max<int64_t>(share.begin - first, 0),
                                      std::min(share.end - first, positions()),
                                      x + n * image_floats_, y + first * channels_);
    }
  });
}

void Pooling::Backward(const float* x, const float* y, const float* g, float* dx) const {
  ParallelFor(batch_, channels_ * std::ssize(taps_), [&](Share share) {
    for (int64_t n = share.begin; n < share.end; ++n) {
      const int64_t image = n * image_floats_;
      const int64_t pooled = n * positions() * channels_;
      std::fill_n(dx + image, image_floats_, 0);
      HWY_DYNAMIC_DISPATCH(UnpoolImage)(*this, positions(), x + image, y + pooled, g + pooled,
                                        dx + image);
    }
  });
}

}  // namespace cotangent::cpu
#endif
