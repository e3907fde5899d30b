#include "cotangent/kernels/cpu/nn/convolution.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/parallel.h"

namespace cotangent::cpu {
namespace {

// A block of the source and a block of the weights stay in the L2 cache together.
constexpr int64_t kSourceBlockFloats = 32 << 10;
constexpr int64_t kWeightBlockFloats = 48 << 10;
constexpr int64_t kLeastPixels = 256;

constexpr int64_t kChunkPositions = 256;
constexpr int64_t kChunkColumns = 256;

// Part `index` of `count` even ones.
Interval PartOf(Interval whole, int64_t index, int64_t count) {
  return {whole.begin + whole.size() * index / count,
          whole.begin + whole.size() * (index + 1) / count};
}

}  // namespace

void FilterPacking::operator()(const float* weights, float* packed) const {
  const PanelGrid<float> grid(outputs);
  const int64_t depth = taps * inputs;
  ParallelFor(grid.count(), 4 * depth * grid.width(), [&](Share share) {
    for (int64_t panel = share.begin; panel < share.end; ++panel) {
      const Interval columns = grid.ColumnsOf({panel, panel + 1});
      for (int64_t tap = 0; tap < taps; ++tap) {
        const Matrix<float> b = transposed
                                    ? Matrix<float>{weights + taps - 1 - tap, outputs * taps, taps}
                                    : Matrix<float>{weights + tap, taps, inputs * taps};
        PackRows(b.From(0, columns.begin), {tap * inputs, (tap + 1) * inputs}, depth,
                 columns.size(), packed + columns.begin * depth);
      }
    }
  });
}

Convolution::Convolution(const WindowGeometry& g, int64_t filters, bool transposed)
    : filters_{transposed, ElementCount(g.window), transposed ? filters : g.channels,
               transposed ? g.channels : filters},
      batch_(g.batch),
      source_pixels_(ElementCount(transposed ? g.positions : g.image)),
      result_pixels_(ElementCount(transposed ? g.image : g.positions)),
      classes_(transposed ? InputGradientClasses(g, filters) : ForwardClasses(g, filters)) {}

void Convolution::RunBlock(Interval pixels, const float* source, Panels<float> weights,
                           float* result) const {
  const RowOffsets image = {source_pixels_ * filters_.inputs, result_pixels_ * filters_.outputs};
  const int64_t first = pixels.begin / result_pixels_;
  for (const RowClass& table : classes_) {
    const auto row_of = [&](int64_t pixel) {
      return std::ranges::lower_bound(table.rows, pixel * filters_.outputs - first * image.c, {},
                                      &RowOffsets::c);
    };
    MultiplyGathered({.rows = {row_of(pixels.begin), row_of(pixels.end)},
                      .stretches = table.stretches,
                      .repeats = CeilDiv(pixels.size(), result_pixels_),
                      .period = image},
                     source + first * image.a, weights, result + first * image.c);
  }
}

void Convolution::RunPart(Interval pixels, Interval panels, const float* source,
                          const float* packed, float* result) const {
  const PanelGrid<float> grid(filters_.outputs);
  const Panels<float> weights = {packed, filters_.taps * filters_.inputs, filters_.outputs};
  const int64_t weight_blocks = std::min(
      panels.size(), CeilDiv(panels.size() * grid.width() * weights.depth, kWeightBlockFloats));
  const int64_t image_floats = source_pixels_ * filters_.inputs;
  for (int64_t next = pixels.begin; next < pixels.end;) {
    // Whole images if they are small, and otherwise bands of one.
    const int64_t within = next % result_pixels_;
    const int64_t images = within == 0 ? (pixels.end - next) / result_pixels_ : 0;
    const int64_t most_images = kSourceBlockFloats / image_floats;
    int64_t count = 0;
    if (images > 0 && most_images > 0) {
      count = CeilDiv(images, CeilDiv(images, most_images)) * result_pixels_;
    } else {
      const int64_t left = std::min(pixels.end - next, result_pixels_ - within);
      const int64_t band =
          std::max(result_pixels_ / CeilDiv(image_floats, kSourceBlockFloats), kLeastPixels);
      count = CeilDiv(left, CeilDiv(left, band));
    }
    for (int64_t block = 0; block < weight_blocks; ++block) {
      const Interval columns = grid.ColumnsOf(PartOf(panels, block, weight_blocks));
      RunBlock({next, next + count}, source, weights.Columns(columns), result + columns.begin);
    }
    next += count;
  }
}

void Convolution::Run(const float* source, const float* packed, float* result) const {
  const PanelGrid<float> grid(filters_.outputs);
  const int64_t pixels = batch_ * result_pixels_;
  const int64_t work = pixels * filters_.floats() / kMultiplyAddsPerElement;
  // Each thread reads all of one operand, so the larger is the one to share out.
  if (filters_.floats() > batch_ * source_pixels_ * filters_.inputs &&
      grid.count() >= 2 * int64_t{ThreadCount()}) {
    BalancedFor(grid.count(), work / grid.count(), 1, [&](Share share) {
      RunPart({0, pixels}, {share.begin, share.end}, source, packed, result);
    });
  } else {
    // A piece needs enough pixels of each class to fill the microkernel.
    const int64_t unit = batch_ >= 4 * int64_t{ThreadCount()} ? result_pixels_ : 1;
    BalancedFor(pixels / unit, work / (pixels / unit), CeilDiv(kLeastPixels, unit),
                [&](Share share) {
                  RunPart({share.begin * unit, share.end * unit}, {0, grid.count()}, source, packed,
                          result);
                });
  }
}

ConvolutionWeightGradient::ConvolutionWeightGradient(const WindowGeometry& g, int64_t filters)
    : batch_(g.batch),
      channels_(g.channels),
      filters_(filters),
      taps_(ElementCount(g.window)),
      image_floats_(ElementCount(g.image) * g.channels),
      positions_(ElementCount(g.positions)),
      a_step_(g.strides.back() * g.channels),
      images_at_once_(std::clamp<int64_t>(kChunkPositions / positions_, 1, batch_)) {
  std::vector<RowClass> classes = WeightGradientClasses(g, filters, images_at_once_);
  chunks_ = ChunksOf(classes, images_at_once_);
  last_chunks_ = ChunksOf(classes, batch_ % images_at_once_);
  for (RowClass& table : classes) rows_.push_back(std::move(table.rows));
  const int64_t affordable = batch_ * (image_floats_ + positions_ * filters_) / SumFloats();
  const bool by_columns =
      affordable < ThreadCount() && PanelGrid<float>(filters).count() >= ThreadCount();
  // More parts than threads let those even out their work, if adding the parts up is cheap.
  const int64_t threads = ThreadCount();
  const int64_t parts_each =
      threads == 1 ? 1 : std::clamp<int64_t>(affordable / (8 * threads), 1, 8);
  parts_ = by_columns ? 1 : std::min(threads * parts_each, ChunkCount());
}

auto ConvolutionWeightGradient::ChunksOf(const std::vector<RowClass>& classes, int64_t images) const
    -> std::vector<Chunk> {
  if (images == 0) return {};
  const int64_t end = images * positions_;
  const int64_t size = CeilDiv(end, CeilDiv(end, kChunkPositions));
  std::vector<Chunk> chunks;
  for (int64_t first = 0; first < end; first += size) {
    chunks.emplace_back(Interval{first, std::min(end, first + size)})
        .stretches.resize(classes.size());
  }
  for (size_t i = 0; i < classes.size(); ++i) {
    for (Stretch rest : classes[i].stretches) {
      while (rest.length > 0 && rest.b < end) {
        Chunk& chunk = chunks[rest.b / size];
        const int64_t length = std::min(rest.length, chunk.positions.end - rest.b);
        chunk.stretches[i].push_back({rest.a, rest.b - chunk.positions.begin, length});
        rest = {rest.a + length * a_step_, rest.b + length, rest.length - length};
      }
    }
  }
  return chunks;
}

int64_t ConvolutionWeightGradient::ChunkCount() const {
  return batch_ / images_at_once_ * std::ssize(chunks_) + std::ssize(last_chunks_);
}

int64_t ConvolutionWeightGradient::SumFloats() const {
  return RoundUp(taps_ * channels_ * filters_, kAlignment);
}

int64_t ConvolutionWeightGradient::scratch_bytes() const {
  const int64_t storage = Panels<float>::Size(kChunkPositions, kChunkColumns);
  return (parts_ * SumFloats() + ThreadCount() * storage) * sizeof(float);
}

void ConvolutionWeightGradient::AddChunks(Interval chunks, Interval columns, const float* x,
                                          const float* dy, float* sums, float* storage) const {
  for (int64_t row = 0; row < taps_ * channels_; ++row)
    std::fill_n(sums + row * filters_ + columns.begin, columns.size(), 0);
  for (int64_t index = chunks.begin; index < chunks.end; ++index) {
    const int64_t image = index / std::ssize(chunks_) * images_at_once_;
    const Chunk& chunk =
        (image + images_at_once_ <= batch_ ? chunks_ : last_chunks_)[index % chunks_.size()];
    const Matrix<float> g = {dy + (image * positions_ + chunk.positions.begin) * filters_,
                             filters_};
    for (int64_t j = columns.begin; j < columns.end; j += kChunkColumns) {
      const Panels<float> panels = Pack(g.From(0, j), chunk.positions.size(),
                                        std::min(kChunkColumns, columns.end - j), storage);
      for (size_t i = 0; i < rows_.size(); ++i) {
        if (chunk.stretches[i].empty()) continue;
        MultiplyGathered({.rows = rows_[i],
                          .stretches = chunk.stretches[i],
                          .a_step = a_step_,
                          .accumulates = true},
                         x + image * image_floats_, panels, sums + j);
      }
    }
  }
}

// From [parts, taps, channels, filters], a cache line of filters at a time.
void ConvolutionWeightGradient::StoreTotals(const float* sums, float* dw) const {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  const int64_t filter_size = channels_ * taps_;
  const int64_t part_size = SumFloats();
  ParallelFor(CeilDiv(filters_, kLine), 4 * kLine * filter_size, [&](Share share) {
    for (int64_t first = share.begin * kLine; first < share.end * kLine; first += kLine) {
      const int64_t count = std::min(kLine, filters_ - first);
      for (int64_t channel = 0; channel < channels_; ++channel) {
        for (int64_t tap = 0; tap < taps_; ++tap) {
          const float* from = sums + (tap * channels_ + channel) * filters_ + first;
          float* to = dw + first * filter_size + channel * taps_ + tap;
          for (int64_t i = 0; i < count; ++i) {
            float total = from[i];
            for (int64_t part = 1; part < parts_; ++part) total += from[part * part_size + i];
            to[i * filter_size] = total;
          }
        }
      }
    }
  });
}

void ConvolutionWeightGradient::Run(const float* x, const float* dy, float* dw,
                                    float* scratch) const {
  const PanelGrid<float> grid(filters_);
  const Interval chunks = {0, ChunkCount()};
  const int64_t work = batch_ * positions_ * SumFloats() / kMultiplyAddsPerElement;
  const auto storage = [&](Share share) {
    return scratch + parts_ * SumFloats() +
           share.index * Panels<float>::Size(kChunkPositions, kChunkColumns);
  };
  if (parts_ == 1) {
    ParallelFor(grid.count(), work / grid.count(), [&](Share share) {
      AddChunks(chunks, grid.ColumnsOf({share.begin, share.end}), x, dy, scratch, storage(share));
    });
  } else {
    BalancedFor(parts_, work / parts_, 1, [&](Share share) {
      for (int64_t part = share.begin; part < share.end; ++part) {
        AddChunks(PartOf(chunks, part, parts_), {0, filters_}, x, dy, scratch + part * SumFloats(),
                  storage(share));
      }
    });
  }
  StoreTotals(scratch, dw);
}

}  // namespace cotangent::cpu
