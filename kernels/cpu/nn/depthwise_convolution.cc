#include "cotangent/kernels/cpu/nn/depthwise_convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/channelwise_product.h"
#include "cotangent/kernels/cpu/partial_sums.h"

namespace cotangent::cpu {
namespace {

// The pixels of a block, whose classes find their operands in the L2 cache.
template <typename T>
int64_t BlockPixels(int64_t channels) {
  return std::max<int64_t>(L2CacheBytes() / 4 / (channels * int64_t{sizeof(T)}), 64);
}

// The work of one pixel, in elements.
template <typename T>
int64_t WorkOf(const DepthwisePacking<T>& filters) {
  return filters.channels / 2 + filters.size() / (16 * filters.copies()) + 1;
}

// Calls `body(product, width)` for the parts of a class. Where its pixels are adjacent in both
// images, `copies` of them at a time count as one pixel with so many times the channels.
template <typename Body>
void InWideRows(GatheredProduct& product, int64_t channels, int64_t copies, const Body& body) {
  const Loop run = product.rows.inner();
  if (copies == 1 || run.step.a != channels || run.step.other != channels)
    return body(product, channels);
  const auto visit = [&](int64_t first, int64_t count, int64_t pixels) {
    if (count * pixels == 0) return;
    GatheredProduct wide = {.a_origin = product.a_origin + first * channels,
                            .b_origin = product.b_origin,
                            .c_origin = product.c_origin + first * channels,
                            .terms = product.terms};
    for (const Loop& loop : product.rows.outer()) wide.rows.AddInner(loop);
    wide.rows.AddInner({count, {pixels * channels, pixels * channels}});
    body(wide, pixels * channels);
  };
  visit(0, run.count / copies, copies);
  visit(run.count / copies * copies, 1, run.count % copies);
}

}  // namespace

template <typename T>
void DepthwisePacking<T>::operator()(const T* weights, T* packed) const {
  const int64_t tap_pitch = transposed ? -group * pitch() : group * pitch();
  T* const first = packed + (transposed ? size() + tap_pitch : 0);
  if (transposed && group > 1) {
    // A filter gives one row of the gradients of its group's channels.
    for (int64_t filter = 0; filter < channels; ++filter) {
      CopyMatrix<T>({weights + filter * group * taps, 1, taps}, taps, group,
                    first + filter % group * pitch() + filter / group * group, tap_pitch);
    }
    return;
  }
  for (int64_t row = 0; row < group; ++row) {
    for (int64_t copy = 0; copy < copies(); ++copy) {
      CopyMatrix<T>({weights + row * taps, 1, group * taps}, taps, channels,
                    first + row * pitch() + copy * channels, tap_pitch);
    }
  }
}

template <typename T>
DepthwiseConvolution<T>::DepthwiseConvolution(const WindowGeometry& g, bool transposed,
                                              int64_t group)
    : filters_{transposed, ElementCount(g.window), g.channels, group},
      walk_(transposed ? WindowWalk::Transposed(g) : WindowWalk::Forward(g)),
      pixels_(g.batch * ElementCount(transposed ? g.image : g.positions)) {}

template <typename T>
void DepthwiseConvolution<T>::Run(const T* source, const T* packed, T* result,
                                  Epilogue epilogue) const {
  const int64_t channels = filters_.channels;
  const int64_t block_pixels = BlockPixels<T>(channels);
  const int64_t unit = walk_.LargestUnit(std::min(block_pixels, pixels_ / (2 * ThreadCount())));
  const auto multiply = [&](const GatheredProduct& product, int64_t width) {
    if (filters_.group == 1) return MultiplyChannelwise(product, width, source, packed, result);
    MultiplyGroupwise(product, width, filters_.group, source, packed, filters_.pitch(), result);
  };
  BalancedFor(pixels_ / unit, unit * WorkOf(filters_), block_pixels / unit, [&](Share share) {
    const Interval units = {share.begin, share.end};
    const int64_t blocks = CeilDiv(units.size(), block_pixels / unit);
    for (int64_t block = 0; block < blocks; ++block) {
      const Interval part = units.Part(block, blocks);
      const Interval pixels = {part.begin * unit, part.end * unit};
      walk_.ForEachClass(pixels, {channels, filters_.group * filters_.pitch(), channels},
                         [&](GatheredProduct& product) {
                           InWideRows(product, channels, filters_.copies(), multiply);
                         });
      if (epilogue)
        (*epilogue)({pixels.begin * channels, pixels.size(), channels, channels}, share.index);
    }
  });
}

template <typename T>
DepthwiseWeightGradient<T>::DepthwiseWeightGradient(const WindowGeometry& g)
    : sums_{false, ElementCount(g.window), g.channels},
      walk_(WindowWalk::Forward(g)),
      positions_(g.batch * ElementCount(g.positions)) {
  // More parts than threads let those even out their work, if adding the parts up is cheap.
  const int64_t threads = ThreadCount();
  const int64_t parts_each = std::clamp<int64_t>(positions_ / (64 * sums_.taps * threads), 1, 8);
  parts_ = std::min(threads * parts_each, positions_);
}

// It takes the classes of the forward pass with their rows and terms exchanged, so that all the
// taps that meet a position share its cotangent.
template <typename T>
void DepthwiseWeightGradient<T>::Run(const T* x, const T* dy, T* dw, T* scratch) const {
  const int64_t channels = sums_.channels;
  // A short block also keeps the rounding error of a sum small.
  const int64_t block_pixels =
      std::min<int64_t>(BlockPixels<T>(2 * channels), 512 * sums_.copies());
  const int64_t unit = walk_.LargestUnit(std::min(block_pixels, positions_ / (2 * parts_)));
  BalancedFor(parts_, positions_ / parts_ * WorkOf(sums_), 1, [&](Share share) {
    for (int64_t part = share.begin; part < share.end; ++part) {
      T* const sums = scratch + part * sums_.size();
      std::fill_n(sums, sums_.size(), 0);
      const auto add = [&](GatheredProduct& product, int64_t width) {
        if (product.terms.size() == 0) return;
        std::swap(product.rows, product.terms);
        std::swap(product.b_origin, product.c_origin);
        product.accumulates = true;
        MultiplyChannelwise(product, width, x, dy, sums);
      };
      const Interval units = Interval{0, positions_ / unit}.Part(part, parts_);
      const int64_t blocks = CeilDiv(units.size(), block_pixels / unit);
      for (int64_t block = 0; block < blocks; ++block) {
        const Interval own = units.Part(block, blocks);
        walk_.ForEachClass(
            {own.begin * unit, own.end * unit}, {channels, sums_.pitch(), channels},
            [&](GatheredProduct& product) { InWideRows(product, channels, sums_.copies(), add); });
      }
    }
  });
  AddPartialSums(scratch, sums_.size(), parts_, sums_.size());
  for (int64_t tap = 0; tap < sums_.taps; ++tap)
    AddPartialSums(scratch + tap * sums_.pitch(), channels, sums_.copies(), channels);
  CopyMatrix<T>({scratch, 1, sums_.pitch()}, channels, sums_.taps, dw, sums_.taps);
}

template <typename T>
void SumAdjacent(const T* x, int64_t multiplier, int64_t count, T* y) {
  ParallelFor(count, 4 * multiplier, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i)
      y[i] = std::accumulate(x + i * multiplier, x + (i + 1) * multiplier, T{0});
  });
}

template struct DepthwisePacking<float>;
template struct DepthwisePacking<double>;
template class DepthwiseConvolution<float>;
template class DepthwiseConvolution<double>;
template class DepthwiseWeightGradient<float>;
template class DepthwiseWeightGradient<double>;
template void SumAdjacent(const float*, int64_t, int64_t, float*);
template void SumAdjacent(const double*, int64_t, int64_t, double*);

}  // namespace cotangent::cpu
