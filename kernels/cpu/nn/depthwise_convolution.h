// Convolution with one filter for each channel, over any number of axes, in float or double. Images
// are dense with their channels last, and weights are dense [channels, taps].

#ifndef COTANGENT_KERNELS_CPU_NN_DEPTHWISE_CONVOLUTION_H_
#define COTANGENT_KERNELS_CPU_NN_DEPTHWISE_CONVOLUTION_H_

#include <cstdint>

#include "cotangent/kernels/cpu/epilogue.h"
#include "cotangent/kernels/cpu/nn/window_walk.h"

namespace cotangent::cpu {

// Puts the channels of the weights last, each tap on a cache line's boundary. A few channels are
// repeated, so that a vector can span several pixels.
template <typename T>
struct DepthwisePacking {
  bool transposed;
  int64_t taps;
  int64_t channels;
  int64_t group = 1;  // Each tap has a row for each channel of a group.

  int64_t copies() const { return group == 1 && channels < kLineSize<T> ? kLineSize<T> : 1; }
  int64_t pitch() const { return RoundUp(copies() * channels, kLineSize<T>); }
  int64_t size() const { return taps * group * pitch(); }
  void operator()(const T* weights, T* packed) const;
};

// y from x or, if it is `transposed`, dx from dy. It also takes groups of a few channels with as
// many filters, if `group` divides the lanes of a vector. The weights are then [channels, group,
// taps].
template <typename T>
class DepthwiseConvolution {
 public:
  DepthwiseConvolution(const WindowGeometry& geometry, bool transposed, int64_t group = 1);

  const DepthwisePacking<T>& packing() const { return filters_; }
  void Run(const T* source, const T* packed, T* result, Epilogue epilogue = {}) const;

 private:
  DepthwisePacking<T> filters_;
  WindowWalk walk_;
  int64_t pixels_;  // Of the result, in the whole batch.
};

// dw from x and dy. Made for the current `ThreadCount()`.
template <typename T>
class DepthwiseWeightGradient {
 public:
  explicit DepthwiseWeightGradient(const WindowGeometry& geometry);

  int64_t scratch_bytes() const { return parts_ * sums_.size() * sizeof(T); }
  void Run(const T* x, const T* dy, T* dw, T* scratch) const;

 private:
  DepthwisePacking<T> sums_;  // How the sums of a part are laid out.
  WindowWalk walk_;
  int64_t positions_;  // In the whole batch.
  int64_t parts_;      // Of the positions, each with sums of its own.
};

// Sets y[i] to the sum of the `multiplier` elements of x from i * multiplier on.
template <typename T>
void SumAdjacent(const T* x, int64_t multiplier, int64_t count, T* y);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_DEPTHWISE_CONVOLUTION_H_
