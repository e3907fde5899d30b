#include "cotangent/kernels/cpu/nn/convolution_weight_gradient.h"

#include <algorithm>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/partial_sums.h"

namespace cotangent::cpu {
namespace {

constexpr int64_t kChunkPositions = 256;
constexpr int64_t kMostBlockFilters = 256;

}  // namespace

template <typename T>
ConvolutionWeightGradient<T>::ConvolutionWeightGradient(const ConvolutionShape& shape,
                                                        LaneFormat format)
    : walk_(WindowWalk::OverPositions(shape.geometry)),
      format_(format),
      groups_(shape.groups),
      channels_(shape.geometry.channels / groups_),
      filters_(shape.filters / groups_),
      taps_(ElementCount(shape.geometry.window)),
      positions_(shape.geometry.batch * ElementCount(shape.geometry.positions)) {
  // The sums of a block stay in the L2 cache, unless those of a single panel are too large for it.
  const int64_t width = PanelGrid<T>(filters_).width();
  const int64_t fitting = L2CacheBytes() / 2 / int64_t{sizeof(T)} / (channels_ * taps_);
  const int64_t panels = std::clamp(fitting, width, kMostBlockFilters) / width;
  block_filters_ = std::min(filters_, EvenBlock(CeilDiv(filters_, width), panels) * width);
  blocks_ = groups_ * CeilDiv(filters_, block_filters_);

  // More parts than threads let those even out their work, if adding the parts up is cheap.
  const int64_t threads = ThreadCount();
  const bool has_enough_blocks = blocks_ % threads == 0 || blocks_ >= 4 * threads;
  const int64_t operands = positions_ * (channels_ + filters_);
  const int64_t affordable = operands / (channels_ * taps_ * filters_);
  const int64_t parts_each = std::clamp<int64_t>(affordable / (8 * threads), 1, 8);
  parts_ = has_enough_blocks ? 1 : std::min(threads * parts_each, CeilDiv(positions_, 32));
}

template <typename T>
int64_t ConvolutionWeightGradient<T>::StorageSize() const {
  return Panels<T>::Size(std::min(positions_, kChunkPositions), block_filters_);
}

template <typename T>
int64_t ConvolutionWeightGradient<T>::scratch_bytes() const {
  const int64_t sets = parts_ == 1 ? std::min<int64_t>(ThreadCount(), blocks_) : blocks_ * parts_;
  return (ThreadCount() * StorageSize() + sets * SumsSize()) * sizeof(T);
}

template <typename T>
Interval ConvolutionWeightGradient<T>::FiltersOf(int64_t block) const {
  const int64_t group = block / (blocks_ / groups_);
  const int64_t first = group * filters_ + block % (blocks_ / groups_) * block_filters_;
  return {first, std::min(first + block_filters_, (group + 1) * filters_)};
}

template <typename T>
void ConvolutionWeightGradient<T>::Sum(Interval filters, int64_t part, const T* x, const T* dy,
                                       T* sums, T* storage) const {
  const int64_t unit = walk_.LargestUnit(std::min(kChunkPositions, positions_ / (4 * parts_)));
  const Interval units = Interval{0, positions_ / unit}.Part(part, parts_);
  const int64_t chunks = CeilDiv(units.size(), kChunkPositions / unit);
  const Matrix<T> cotangents = {dy + filters.begin, groups_ * filters_};
  const T* const images = x + filters.begin / filters_ * channels_;
  std::fill_n(sums, channels_ * taps_ * filters.size(), 0);
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const Interval own = units.Part(chunk, chunks);
    const Interval positions = {own.begin * unit, own.end * unit};
    Panels<T> panels =
        Pack(cotangents.From(positions.begin, 0), positions.size(), filters.size(), storage);
    panels.format = format_;
    walk_.ForEachClass(positions, {groups_ * channels_, 1, filters.size()},
                       [&](GatheredProduct& product) {
                         if (product.terms.size() == 0) return;
                         product.rows.AddInner({channels_, {1, taps_ * filters.size()}});
                         product.b_origin -= positions.begin;
                         product.accumulates = true;
                         MultiplyGathered(product, images, panels, sums);
                       });
  }
}

template <typename T>
void ConvolutionWeightGradient<T>::Store(Interval filters, const T* sums, T* dw) const {
  const int64_t size = channels_ * taps_;
  CopyMatrix<T>({sums, 1, filters.size()}, filters.size(), size, dw + filters.begin * size, size);
}

template <typename T>
void ConvolutionWeightGradient<T>::Run(const T* x, const T* dy, T* dw, T* scratch) const {
  const int64_t block_work = positions_ * SumsSize() / kMultiplyAddsPerElement + SumsSize();
  T* const all_sums = scratch + ThreadCount() * StorageSize();
  BalancedFor(blocks_ * parts_, block_work / parts_, 1, [&](Share share) {
    for (int64_t task = share.begin; task < share.end; ++task) {
      const Interval filters = FiltersOf(task % blocks_);
      T* const sums = all_sums + (parts_ == 1 ? share.index : task) * SumsSize();
      Sum(filters, task / blocks_, x, dy, sums, scratch + share.index * StorageSize());
      if (parts_ == 1) Store(filters, sums, dw);
    }
  });
  if (parts_ == 1) return;
  ParallelFor(blocks_, parts_ * SumsSize(), [&](Share share) {
    for (int64_t block = share.begin; block < share.end; ++block) {
      const Interval filters = FiltersOf(block);
      T* const sums = all_sums + block * SumsSize();
      AddPartialSums(sums, channels_ * taps_ * filters.size(), parts_, blocks_ * SumsSize());
      Store(filters, sums, dw);
    }
  });
}

template class ConvolutionWeightGradient<float>;
template class ConvolutionWeightGradient<double>;

}  // namespace cotangent::cpu
