#include "cotangent/kernels/cpu/nn/convolution.h"

#include <algorithm>
#include <span>
#include <utility>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/caches.h"

namespace cotangent::cpu {
namespace {

// A block needs enough pixels of each class to fill the microkernel.
constexpr int64_t kLeastPixels = 256;

// In elements. A block of the weights stays in the L2 cache, beside the next one and a block of
// pixels.
template <typename T>
int64_t WeightBlockSize() {
  return L2CacheBytes() * 5 / 16 / int64_t{sizeof(T)};
}

// Consecutive input channels of one panel, within one block of the packed filters.
struct FilterRun {
  int64_t group_start;  // In the weights.
  Interval inputs;
  Interval columns;
  int64_t offset;  // Of the first channel's first tap, in the packed filters.
  int64_t pitch;   // From one channel to the next.
  int64_t tap_pitch;
};

// Visits all the runs, on all threads. A block has so many input channels.
template <typename T, typename Visit>
void ForEachRun(const FilterPacking<T>& filters, const PanelGrid<T>& grid, int64_t block,
                const Visit& visit) {
  const int64_t taps = filters.taps;
  const int64_t inputs = filters.inputs;
  const int64_t depth = taps * inputs;
  // An item is one input channel of one panel.
  ParallelFor(filters.groups * grid.count() * inputs, 2 * taps * grid.width(), [&](Share share) {
    for (int64_t item = share.begin, count = 0; item < share.end; item += count) {
      const int64_t input = item % inputs;
      const int64_t panel = item / inputs % grid.count();
      const int64_t group = item / inputs / grid.count();
      const Interval columns = grid.ColumnsOf({panel, panel + 1});
      const int64_t pitch = grid.PitchOf(columns.size());
      const int64_t first = input / block * block;
      const int64_t block_size = std::min(block, inputs - first);
      count = std::min(share.end - item, first + block_size - input);
      const int64_t offset = group * filters.group_size() + columns.begin * depth +
                             (first * taps + input - first) * pitch;
      visit(FilterRun{group * depth * filters.outputs,
                      {input, input + count},
                      columns,
                      offset,
                      pitch,
                      block_size * pitch});
    }
  });
}

}  // namespace

template <typename T>
int64_t FilterPacking<T>::BlockInputs() const {
  const int64_t width = std::min(PanelGrid<T>(outputs).width(), RoundUp(outputs, kLineSize<T>));
  const int64_t lines = std::max<int64_t>(WeightBlockSize<T>() / (taps * width * kLineSize<T>), 1);
  return std::min(inputs, EvenBlock(CeilDiv(inputs, kLineSize<T>), lines) * kLineSize<T>);
}

template <typename T>
void FilterPacking<T>::operator()(const T* weights, T* packed) const {
  const int64_t depth = taps * inputs;
  ForEachRun(*this, PanelGrid<T>(outputs), BlockInputs(), [&](const FilterRun& run) {
    const auto& [group_start, channels, columns, offset, pitch, tap_pitch] = run;
    const T* const from = weights + group_start;
    T* to = packed + offset;
    if (taps == 1) {
      const Matrix<T> all = transposed ? Matrix<T>{from, outputs} : Matrix<T>{from, 1, inputs};
      return PackPanel(all.From(channels.begin, columns.begin), channels.size(), columns.size(), to,
                       pitch);
    }
    for (int64_t i = channels.begin; i < channels.end; ++i, to += pitch) {
      if (transposed) {
        PackPanel<T>({from + (i * outputs + columns.begin) * taps, 1, taps}, taps, columns.size(),
                     to + (taps - 1) * tap_pitch, -tap_pitch);
      } else {
        PackPanel<T>({from + columns.begin * depth + i * taps, 1, depth}, taps, columns.size(), to,
                     tap_pitch);
      }
    }
  });
}

template <typename T>
std::function<void(const T*, T*)> FilterPacking<T>::Inverse() const {
  return [*this, grid = PanelGrid<T>(outputs), block = BlockInputs()](const T* packed, T* weights) {
    const int64_t depth = taps * inputs;
    ForEachRun(*this, grid, block, [&](const FilterRun& run) {
      const auto& [group_start, channels, columns, offset, pitch, tap_pitch] = run;
      const T* from = packed + offset;
      T* const to = weights + group_start;
      for (int64_t i = channels.begin; i < channels.end; ++i, from += pitch) {
        if (transposed) {
          CopyMatrix<T>({from + (taps - 1) * tap_pitch, 1, -tap_pitch}, columns.size(), taps,
                        to + (i * outputs + columns.begin) * taps, taps);
        } else {
          CopyMatrix<T>({from, 1, tap_pitch}, columns.size(), taps,
                        to + columns.begin * depth + i * taps, depth);
        }
      }
    });
  };
}

template <typename T>
Convolution<T>::Convolution(const ConvolutionShape& shape, bool transposed, LaneFormat format)
    : walk_(transposed ? WindowWalk::Transposed(shape.geometry)
                       : WindowWalk::Forward(shape.geometry)),
      format_(format) {
  const WindowGeometry& g = shape.geometry;
  filters_ = {transposed, shape.groups, ElementCount(g.window), g.channels / shape.groups,
              shape.filters / shape.groups};
  source_pixels_ = g.batch * ElementCount(g.image);
  result_pixels_ = g.batch * ElementCount(g.positions);
  if (transposed) {
    std::swap(filters_.inputs, filters_.outputs);
    std::swap(source_pixels_, result_pixels_);
  }
}

template <typename T>
void Convolution<T>::RunBlock(Interval pixels, Interval panels, bool is_repeated, const T* source,
                              const T* packed, T* result) const {
  const auto [transposed, groups, taps, inputs, outputs] = filters_;
  const PanelGrid<T> grid(outputs);
  const int64_t depth = taps * inputs;
  const int64_t block_inputs = filters_.BlockInputs();
  // So a block of the weights is whole panels, or some rows of one, and is contiguous either way.
  const int64_t fitting = block_inputs < inputs ? 1 : WeightBlockSize<T>() / (depth * grid.width());
  const int64_t block_panels = EvenBlock(panels.size(), std::max<int64_t>(fitting, 1));
  const T* const start = packed + grid.ColumnsOf(panels).begin * depth;
  // Where the weights that the thread will probably want next stop following each other in memory.
  const int64_t last_column = is_repeated ? grid.ColumnsOf(panels).end : outputs;
  const T* const end =
      packed + (groups - 1) * filters_.group_size() + grid.PitchOf(last_column) * depth;

  const auto multiply = [&](int64_t group, Interval columns, Interval channels) {
    const int64_t pitch = grid.PitchOf(columns.size());
    const Panels<T> weights = {packed + group * filters_.group_size() + columns.begin * depth +
                                   channels.begin * taps * pitch,
                               taps * channels.size(), columns.size(), format_};
    const int64_t size = weights.depth * pitch;
    const T* next = weights.data + size;
    if (next == end && is_repeated && weights.data != start) next = start;
    Lookahead lookahead = LookaheadOver(std::span(next, std::min(size, end - next)),
                                        {pixels.size(), weights.columns, weights.depth});
    walk_.ForEachClass(pixels, {groups * inputs, channels.size(), groups * outputs},
                       [&](GatheredProduct& product) {
                         product.terms.AddInner({channels.size(), {1, 1}});
                         product.accumulates = channels.begin > 0;
                         MultiplyGathered(product, source + group * inputs + channels.begin,
                                          weights, result + group * outputs + columns.begin,
                                          &lookahead);
                       });
  };
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t panel = panels.begin; panel < panels.end; panel += block_panels) {
      const Interval columns = grid.ColumnsOf({panel, std::min(panels.end, panel + block_panels)});
      for (int64_t input = 0; input < inputs; input += block_inputs)
        multiply(group, columns, {input, std::min(inputs, input + block_inputs)});
    }
  }
}

template <typename T>
void Convolution<T>::Run(const T* source, const T* packed, T* result, Epilogue epilogue) const {
  const PanelGrid<T> grid(filters_.outputs);
  const int64_t threads = ThreadCount();
  const int64_t width = filters_.groups * filters_.outputs;
  const int64_t source_size = source_pixels_ * filters_.groups * filters_.inputs;
  const int64_t pixel_work = filters_.size() / kMultiplyAddsPerElement + width / 2 + 1;
  // Each thread reads all of one operand, so the larger is the one to share out.
  const bool shares_panels =
      filters_.groups == 1 && filters_.size() > source_size && grid.count() >= 2 * threads;

  const int64_t pixel_bytes = (source_size / result_pixels_ + width) * sizeof(T);
  const int64_t block_pixels = std::max(L2CacheBytes() / 4 / pixel_bytes, kLeastPixels);
  const int64_t unit = walk_.LargestUnit(
      shares_panels ? block_pixels : std::min(block_pixels, result_pixels_ / (4 * threads)));
  const auto run = [&](Interval units, Interval panels, int thread) {
    const int64_t columns = filters_.groups * grid.ColumnsOf(panels).size();
    const int64_t blocks = CeilDiv(units.size(), block_pixels / unit);
    for (int64_t block = 0; block < blocks; ++block) {
      const Interval part = units.Part(block, blocks);
      const Interval pixels = {part.begin * unit, part.end * unit};
      RunBlock(pixels, panels, block + 1 < blocks, source, packed, result);
      const int64_t first = pixels.begin * width + grid.ColumnsOf(panels).begin;
      if (epilogue) (*epilogue)({first, pixels.size(), columns, width}, thread);
    }
  };
  if (shares_panels) {
    BalancedFor(grid.count(), result_pixels_ * pixel_work / grid.count(), 2, [&](Share share) {
      run({0, result_pixels_ / unit}, {share.begin, share.end}, share.index);
    });
  } else {
    BalancedFor(
        result_pixels_ / unit, unit * pixel_work, CeilDiv(kLeastPixels, unit),
        [&](Share share) { run({share.begin, share.end}, {0, grid.count()}, share.index); });
  }
}

template struct FilterPacking<float>;
template struct FilterPacking<double>;
template class Convolution<float>;
template class Convolution<double>;

}  // namespace cotangent::cpu
