// Float32 convolution in one group, over any number of axes. Images are dense with their channels
// last, and weights are dense [filters, channels, taps].

#ifndef COTANGENT_KERNELS_CPU_NN_CONVOLUTION_H_
#define COTANGENT_KERNELS_CPU_NN_CONVOLUTION_H_

#include <cstdint>
#include <vector>

#include "cotangent/kernels/cpu/nn/window_tables.h"

namespace cotangent::cpu {

// Makes panels of the weights, as a `Convolution` takes them.
struct FilterPacking {
  bool transposed;
  int64_t taps;
  // The channels of the source and of the result.
  int64_t inputs;
  int64_t outputs;

  int64_t floats() const { return Panels<float>::Size(taps * inputs, outputs); }
  void operator()(const float* weights, float* packed) const;
};

// y from x or, if it is `transposed`, dx from dy.
class Convolution {
 public:
  Convolution(const WindowGeometry& geometry, int64_t filters, bool transposed);

  const FilterPacking& packing() const { return filters_; }
  void Run(const float* source, const float* packed, float* result) const;

 private:
  // `pixels` counts through the results of the whole batch.
  void RunPart(Interval pixels, Interval panels, const float* source, const float* packed,
               float* result) const;
  // The pixels are whole images, or part of one.
  void RunBlock(Interval pixels, const float* source, Panels<float> weights, float* result) const;

  FilterPacking filters_;
  int64_t batch_;
  // Of one image.
  int64_t source_pixels_;
  int64_t result_pixels_;
  std::vector<RowClass> classes_;
};

// dw from x and dy. Made for the current `ThreadCount()`.
class ConvolutionWeightGradient {
 public:
  ConvolutionWeightGradient(const WindowGeometry& geometry, int64_t filters);

  int64_t scratch_bytes() const;
  void Run(const float* x, const float* dy, float* dw, float* scratch) const;

 private:
  // Positions whose part of dy is packed together, and each class's stretches within them.
  struct Chunk {
    Interval positions;
    std::vector<std::vector<Stretch>> stretches;
  };

  std::vector<Chunk> ChunksOf(const std::vector<RowClass>& classes, int64_t images) const;
  int64_t ChunkCount() const;
  int64_t SumFloats() const;
  void AddChunks(Interval chunks, Interval columns, const float* x, const float* dy, float* sums,
                 float* storage) const;
  void StoreTotals(const float* sums, float* dw) const;

  int64_t batch_;
  int64_t channels_;
  int64_t filters_;
  int64_t taps_;
  int64_t image_floats_;
  int64_t positions_;
  int64_t a_step_;
  int64_t images_at_once_;
  // Threads that share out the chunks need sums of their own, so there are this many sets.
  int64_t parts_;
  std::vector<std::vector<RowOffsets>> rows_;  // By class.
  std::vector<Chunk> chunks_;                  // Of `images_at_once_`,
  std::vector<Chunk> last_chunks_;             // and of those that are left over.
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_CONVOLUTION_H_
