#include "cotangent/kernels/cpu/nn/winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/partial_sums.h"

namespace cotangent::cpu {
namespace {

using winograd::kPoints;
using winograd::kTaps;
using winograd::Planes;
using winograd::Tiling;

constexpr int64_t kLine = kLineSize<float>;
constexpr int64_t kWidestPanel = kPanelColumns + kLine;

// The channels of a block of the weights' gradient, and the tiles that are summed at a time.
constexpr int64_t kBlockChannels = 64;
constexpr int64_t kChunkTiles = 64;
// A spare line keeps the planes from falling in the same sets of the cache.
constexpr int64_t kGradientPlane = std::max(kBlockChannels, kChunkTiles) * kWidestPanel + kLine;
constexpr int64_t kGradientScratch = 3 * kPoints * kGradientPlane;
constexpr int64_t kBlockSums = kBlockChannels * kTaps * kWidestPanel;

Tiling ResultTiling(const Shape& size, int64_t channels) {
  return {size[0], size[1], channels, CeilDiv(size[0], 2), CeilDiv(size[1], 2)};
}

Tiling SourceTiling(const Shape& size, int64_t channels, const Tiling& result, int64_t top,
                    int64_t left) {
  return {size[0], size[1], channels, result.tiles_down, result.tiles_across, top, left};
}

}  // namespace

bool WinogradPays(const ConvolutionShape& shape, bool transforms_weights_each_time) {
  const WindowGeometry& g = shape.geometry;
  const Shape ones = {1, 1};
  const auto is_thin = [](int64_t padding) { return padding >= 0 && padding <= 2; };
  if (shape.groups != 1 || g.window != Shape{3, 3} || g.strides != ones || g.dilations != ones ||
      !std::ranges::all_of(g.before, is_thin) || !std::ranges::all_of(g.after, is_thin)) {
    return false;
  }
  // Costs in multiply-adds for each pair of channels. The direct algorithm skips the padding.
  auto direct = static_cast<double>(g.batch);
  double points = direct * kPoints;
  for (const int axis : {0, 1}) {
    direct *= static_cast<double>(3 * std::min(g.image[axis], g.positions[axis]) - 2);
    points *= static_cast<double>(CeilDiv(g.positions[axis], 2));
  }
  const double transforms =
      12.0 / static_cast<double>(g.channels) + 12.0 / static_cast<double>(shape.filters);
  // The transformed weights are larger, and have to come through the caches.
  const double weights = transforms_weights_each_time ? 500 : 150;
  return points * (1.05 + transforms) + weights < direct;
}

void WinogradPacking::operator()(const float* weights, float* packed) const {
  const PanelGrid<float> grid(outputs);
  ParallelFor(grid.count() * inputs, 2 * kPoints * grid.width(), [&](Share share) {
    alignas(kAlignment) std::array<float, kTaps * kWidestPanel> taps;
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t input = item % inputs;
      const Interval columns = grid.ColumnsOf({item / inputs, item / inputs + 1});
      const int64_t pitch = grid.PitchOf(columns.size());
      if (transposed) {
        PackPanel<float>({weights + (input * outputs + columns.begin) * kTaps, 1, kTaps}, kTaps,
                         columns.size(), &taps[(kTaps - 1) * pitch], -pitch);
      } else {
        PackPanel<float>({weights + (columns.begin * inputs + input) * kTaps, 1, inputs * kTaps},
                         kTaps, columns.size(), taps.data(), pitch);
      }
      float* const panel = packed + columns.begin * kPoints * inputs;
      winograd::TransformFilters(taps.data(), {panel + input * pitch, inputs * pitch, pitch});
    }
  });
}

WinogradConvolution::WinogradConvolution(const ConvolutionShape& shape, bool transposed)
    : direct_(shape, transposed),
      filters_{transposed, direct_.packing().inputs, direct_.packing().outputs} {
  const WindowGeometry& g = shape.geometry;
  result_ = ResultTiling(transposed ? g.image : g.positions, filters_.outputs);
  source_ = transposed ? SourceTiling(g.positions, filters_.inputs, result_, 2 - g.before[0],
                                      2 - g.before[1])
                       : SourceTiling(g.image, filters_.inputs, result_, g.before[0], g.before[1]);
  tiles_ = g.batch * result_.tiles_down * result_.tiles_across;

  // Weights that stream through the L2 cache need more tiles to pay for that than ones that stay.
  const bool weights_stay = filters_.size() * int64_t{sizeof(float)} <= L2CacheBytes() / 3;
  const int64_t threads = ThreadCount();
  int64_t blocks = CeilDiv(tiles_, (weights_stay ? 3 : 6) * kMicroRows);
  const int64_t panels = PanelGrid<float>(filters_.outputs).count();
  const bool is_uneven = blocks % threads != 0 && blocks < 4 * threads;
  panel_blocks_ = is_uneven && panels % threads == 0 ? threads : 1;
  if (panel_blocks_ == 1) blocks = RoundUp(blocks, threads);
  block_tiles_ = CeilDiv(tiles_, blocks);
  if (blocks >= 4 * threads) block_tiles_ = RoundUp(block_tiles_, kMicroRows / 2);
  tile_blocks_ = CeilDiv(tiles_, block_tiles_);
}

auto WinogradConvolution::TaskAt(int64_t index) const -> Task {
  const int64_t first = index % tile_blocks_ * block_tiles_;
  const Interval panels = {0, PanelGrid<float>(filters_.outputs).count()};
  return {{first, std::min(tiles_, first + block_tiles_)},
          panels.Part(index / tile_blocks_, panel_blocks_)};
}

// An odd number of lines, so that the planes do not fall in the same sets of the cache.
int64_t WinogradConvolution::PlanePitch(int64_t channels) const {
  return (block_tiles_ * CeilDiv(channels, kLine) | 1) * kLine;
}

int64_t WinogradConvolution::ThreadScratchSize() const {
  return kPoints * (PlanePitch(filters_.inputs) + PlanePitch(kWidestPanel));
}

// A flag for each task, and then the planes of each thread or else the direct algorithm's weights.
int64_t WinogradConvolution::scratch_bytes() const {
  const int64_t floats = std::max(ThreadCount() * ThreadScratchSize(), direct_.packing().size());
  return RoundUp(TaskCount(), kAlignment) + floats * int64_t{sizeof(float)};
}

bool WinogradConvolution::RunTask(const Task& task, const float* source, const float* packed,
                                  float* result, float* scratch) const {
  const PanelGrid<float> grid(filters_.outputs);
  const int64_t inputs = filters_.inputs;
  const Planes patches = {scratch, PlanePitch(inputs), RoundUp(inputs, kLine)};
  winograd::TransformPatches(source_, task.tiles, {0, inputs}, source, patches);
  const float* const end =
      packed + grid.PitchOf(grid.ColumnsOf(task.panels).end) * kPoints * inputs;
  const bool streams = filters_.size() * int64_t{sizeof(float)} > L2CacheBytes() / 3;
  for (int64_t panel = task.panels.begin; panel < task.panels.end; ++panel) {
    const Interval columns = grid.ColumnsOf({panel, panel + 1});
    const int64_t pitch = grid.PitchOf(columns.size());
    const Planes products = {scratch + kPoints * patches.plane_pitch, PlanePitch(pitch), pitch};
    const int64_t size = inputs * pitch;
    const float* weights = packed + columns.begin * kPoints * inputs;
    for (int64_t point = 0; point < kPoints; ++point, weights += size) {
      const int64_t upcoming = streams ? std::min(size, end - (weights + size)) : 0;
      const ProductShape shape = {task.tiles.size(), columns.size(), inputs};
      Lookahead lookahead = LookaheadOver(std::span(weights + size, upcoming), shape);
      MultiplyPanels<float>(shape, {patches.data + point * patches.plane_pitch, patches.row_pitch},
                            {weights, inputs, columns.size()}, {},
                            products.data + point * products.plane_pitch, pitch, &lookahead);
    }
    if (!winograd::RestoreResults(result_, task.tiles, columns, products, result)) return false;
  }
  return true;
}

void WinogradConvolution::ForEachRunOfPixels(Interval tiles,
                                             absl::FunctionRef<void(Interval)> body) const {
  const Tiling& t = result_;
  Interval run = {};
  for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
    const int64_t across = tile % t.tiles_across;
    const int64_t down = tile / t.tiles_across % t.tiles_down;
    const int64_t image = tile / t.tiles_across / t.tiles_down;
    count = std::min(tiles.end - tile, t.tiles_across - across);
    for (int64_t y = 2 * down; y < std::min(2 * down + 2, t.height); ++y) {
      const int64_t line = (image * t.height + y) * t.width;
      if (line + 2 * across != run.end) {
        if (run.size() > 0) body(run);
        run.begin = line + 2 * across;
      }
      run.end = line + std::min(2 * (across + count), t.width);
    }
  }
  body(run);
}

void WinogradConvolution::Run(const float* source, absl::FunctionRef<const float*()> weights,
                              const float* packed, float* result, std::byte* scratch,
                              Epilogue epilogue) const {
  bool* const is_finite = reinterpret_cast<bool*>(scratch);
  auto* const floats = reinterpret_cast<float*>(scratch + RoundUp(TaskCount(), kAlignment));
  const auto finish = [&](const Task& task, int thread) {
    if (!epilogue) return;
    const int64_t width = filters_.outputs;
    const Interval columns = PanelGrid<float>(width).ColumnsOf(task.panels);
    ForEachRunOfPixels(task.tiles, [&](Interval pixels) {
      (*epilogue)({pixels.begin * width + columns.begin, pixels.size(), columns.size(), width},
                  thread);
    });
  };
  const int64_t work = block_tiles_ * filters_.size() / panel_blocks_ / kMultiplyAddsPerElement;
  BalancedFor(TaskCount(), work, 1, [&](Share share) {
    for (int64_t index = share.begin; index < share.end; ++index) {
      const Task task = TaskAt(index);
      is_finite[index] =
          RunTask(task, source, packed, result, floats + share.index * ThreadScratchSize());
      if (is_finite[index]) finish(task, share.index);
    }
  });
  if (std::count(is_finite, is_finite + TaskCount(), false) == 0) return;

  direct_.packing()(weights(), floats);
  BalancedFor(TaskCount(), work, 1, [&](Share share) {
    for (int64_t index = share.begin; index < share.end; ++index) {
      if (is_finite[index]) continue;
      const Task task = TaskAt(index);
      ForEachRunOfPixels(task.tiles, [&](Interval pixels) {
        direct_.RunBlock(pixels, task.panels, false, source, floats, result);
      });
      finish(task, share.index);
    }
  });
}

WinogradWeightGradient::WinogradWeightGradient(const ConvolutionShape& shape) : direct_(shape) {
  const WindowGeometry& g = shape.geometry;
  dy_ = ResultTiling(g.positions, shape.filters);
  x_ = SourceTiling(g.image, g.channels, dy_, g.before[0], g.before[1]);
  tiles_ = g.batch * dy_.tiles_down * dy_.tiles_across;
  blocks_ = CeilDiv(g.channels, kBlockChannels) * PanelGrid<float>(shape.filters).count();
  const int64_t threads = ThreadCount();
  const bool has_enough_blocks = blocks_ % threads == 0 || blocks_ >= 4 * threads;
  const int64_t parts_each = std::clamp<int64_t>(tiles_ / (8 * kChunkTiles * threads), 1, 4);
  parts_ = has_enough_blocks ? 1 : std::min(threads * parts_each, tiles_);
}

int64_t WinogradWeightGradient::scratch_bytes() const {
  const int64_t sets = parts_ == 1 ? ThreadCount() : blocks_ * parts_;
  const int64_t floats = ThreadCount() * kGradientScratch + sets * kBlockSums;
  return std::max(floats * int64_t{sizeof(float)}, direct_.scratch_bytes());
}

auto WinogradWeightGradient::BlockAt(int64_t index) const -> Block {
  const int64_t channel_blocks = CeilDiv(x_.channels, kBlockChannels);
  const int64_t first = index % channel_blocks * kBlockChannels;
  const int64_t panel = index / channel_blocks;
  return {{first, std::min(x_.channels, first + kBlockChannels)},
          PanelGrid<float>(dy_.channels).ColumnsOf({panel, panel + 1})};
}

void WinogradWeightGradient::Sum(const Block& block, Interval tiles, const float* x,
                                 const float* dy, float* sums, float* scratch) const {
  const int64_t channels = block.channels.size();
  const int64_t filters = block.filters.size();
  const int64_t pitch = PanelGrid<float>(filters).PitchOf(filters);
  const Planes patches = {scratch, kGradientPlane, RoundUp(channels, kLine)};
  const Planes cotangents = {scratch + kPoints * kGradientPlane, kGradientPlane, pitch};
  const Planes totals = {scratch + 2 * kPoints * kGradientPlane, kGradientPlane, pitch};
  const int64_t chunks = CeilDiv(tiles.size(), kChunkTiles);
  for (int64_t index = 0; index < chunks; ++index) {
    const Interval chunk = tiles.Part(index, chunks);
    winograd::TransformPatches(x_, chunk, block.channels, x, patches);
    winograd::TransformCotangents(dy_, chunk, block.filters, dy, cotangents);
    // The zeros that fill up the panel are multiplied too, so that all of `sums` is defined.
    for (int64_t at = 0; at < kPoints * kGradientPlane; at += kGradientPlane) {
      MultiplyPanels<float>(
          {channels, pitch, chunk.size()}, {patches.data + at, 1, patches.row_pitch},
          {cotangents.data + at, chunk.size(), pitch},
          {index == 0 ? nullptr : totals.data + at, pitch}, totals.data + at, pitch);
    }
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    winograd::RestoreFilterGradients({totals.data + channel * pitch, kGradientPlane, pitch},
                                     sums + channel * kTaps * pitch);
  }
}

bool WinogradWeightGradient::Store(const Block& block, const float* sums, float* dw) const {
  const int64_t filters = block.filters.size();
  const int64_t pitch = PanelGrid<float>(filters).PitchOf(filters);
  const int64_t size = block.channels.size() * kTaps;
  float* const corner = dw + (block.filters.begin * x_.channels + block.channels.begin) * kTaps;
  CopyMatrix<float>({sums, 1, pitch}, filters, size, corner, x_.channels * kTaps);
  return winograd::AreFinite(sums, size * pitch);
}

void WinogradWeightGradient::Run(const float* x, const float* dy, float* dw, float* scratch) const {
  const int64_t work = tiles_ * kPoints * x_.channels * dy_.channels / kMultiplyAddsPerElement;
  float* const all_sums = scratch + ThreadCount() * kGradientScratch;
  std::atomic<bool> is_finite = true;
  BalancedFor(blocks_ * parts_, work / (blocks_ * parts_), 1, [&](Share share) {
    for (int64_t task = share.begin; task < share.end; ++task) {
      const Block block = BlockAt(task % blocks_);
      float* const sums = all_sums + (parts_ == 1 ? share.index : task) * kBlockSums;
      Sum(block, Interval{0, tiles_}.Part(task / blocks_, parts_), x, dy, sums,
          scratch + share.index * kGradientScratch);
      if (parts_ == 1 && !Store(block, sums, dw)) is_finite = false;
    }
  });
  ParallelFor(parts_ == 1 ? 0 : blocks_, parts_ * kBlockSums, [&](Share share) {
    for (int64_t index = share.begin; index < share.end; ++index) {
      const Block block = BlockAt(index);
      const int64_t pitch = PanelGrid<float>(dy_.channels).PitchOf(block.filters.size());
      float* const sums = all_sums + index * kBlockSums;
      AddPartialSums(sums, block.channels.size() * kTaps * pitch, parts_, blocks_ * kBlockSums);
      if (!Store(block, sums, dw)) is_finite = false;
    }
  });
  if (!is_finite) direct_.Run(x, dy, dw, scratch);
}

}  // namespace cotangent::cpu
