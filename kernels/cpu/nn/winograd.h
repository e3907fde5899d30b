// Float32 convolution with 3x3 filters by Winograd's algorithm, on arrays laid out as for
// `Convolution`. See winograd_transforms.h for the formula.
//
// The transforms subtract, so they would turn an infinity into NaN. Any part of a result that is
// not finite is therefore computed again directly.

#ifndef COTANGENT_KERNELS_CPU_NN_WINOGRAD_H_
#define COTANGENT_KERNELS_CPU_NN_WINOGRAD_H_

#include <cstddef>
#include <cstdint>

#include "cotangent/kernels/cpu/nn/convolution.h"
#include "cotangent/kernels/cpu/nn/convolution_weight_gradient.h"
#include "cotangent/kernels/cpu/nn/winograd_transforms.h"

namespace cotangent::cpu {

// Whether the algorithm applies, and is expected to be faster than the direct one.
bool WinogradPays(const ConvolutionShape& shape, bool transforms_weights_each_time);

// The transformed weights: for each panel of outputs, a matrix [inputs, panel] for each point.
struct WinogradPacking {
  bool transposed;
  int64_t inputs;
  int64_t outputs;

  int64_t size() const { return Panels<float>::Size(winograd::kPoints * inputs, outputs); }
  void operator()(const float* weights, float* packed) const;
};

// y from x or, if it is `transposed`, dx from dy. Made for the current `ThreadCount()`.
class WinogradConvolution {
 public:
  WinogradConvolution(const ConvolutionShape& shape, bool transposed);

  const WinogradPacking& packing() const { return filters_; }
  int64_t scratch_bytes() const;
  // `weights` is called only if a part of the result has to be computed again directly.
  void Run(const float* source, absl::FunctionRef<const float*()> weights, const float* packed,
           float* result, std::byte* scratch, Epilogue epilogue = {}) const;

 private:
  // What one thread computes at a time.
  struct Task {
    Interval tiles;
    Interval panels;
  };

  Task TaskAt(int64_t index) const;
  int64_t TaskCount() const { return tile_blocks_ * panel_blocks_; }
  int64_t PlanePitch(int64_t channels) const;
  int64_t ThreadScratchSize() const;
  // Returns whether the results are finite.
  bool RunTask(const Task& task, const float* source, const float* packed, float* result,
               float* scratch) const;
  void ForEachRunOfPixels(Interval tiles, absl::FunctionRef<void(Interval)> body) const;

  Convolution<float> direct_;
  WinogradPacking filters_;
  winograd::Tiling source_;
  winograd::Tiling result_;
  int64_t tiles_;
  int64_t block_tiles_;
  int64_t tile_blocks_;
  int64_t panel_blocks_;
};

// dw from x and dy. Made for the current `ThreadCount()`.
class WinogradWeightGradient {
 public:
  explicit WinogradWeightGradient(const ConvolutionShape& shape);

  int64_t scratch_bytes() const;
  void Run(const float* x, const float* dy, float* dw, float* scratch) const;

 private:
  // Weights whose sums stay in the L2 cache. The filters are one panel.
  struct Block {
    Interval channels;
    Interval filters;
  };

  Block BlockAt(int64_t index) const;
  // Sets `sums` [channels, taps, panel] to the sums over `tiles`.
  void Sum(const Block& block, Interval tiles, const float* x, const float* dy, float* sums,
           float* scratch) const;
  // Returns whether the sums are finite.
  bool Store(const Block& block, const float* sums, float* dw) const;

  ConvolutionWeightGradient<float> direct_;
  winograd::Tiling x_;
  winograd::Tiling dy_;
  int64_t tiles_;
  int64_t blocks_;
  int64_t parts_;  // Of the tiles, each with sums of its own.
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_WINOGRAD_H_
