#ifndef COTANGENT_KERNELS_CPU_NN_CONVOLUTION_WEIGHT_GRADIENT_H_
#define COTANGENT_KERNELS_CPU_NN_CONVOLUTION_WEIGHT_GRADIENT_H_

#include <cstdint>

#include "cotangent/kernels/cpu/nn/convolution.h"

namespace cotangent::cpu {

// dw from x and dy, laid out as for `Convolution`. Made for the current `ThreadCount()`.
//
// The filters are cut into blocks, and the positions into chunks whose part of dy is packed
// together. If there are too few blocks for the threads, the chunks are divided into parts as well,
// each with sums of its own.
template <typename T>
class ConvolutionWeightGradient {
 public:
  explicit ConvolutionWeightGradient(const ConvolutionShape& shape,
                                     LaneFormat format = LaneFormat::kNumber);

  int64_t scratch_bytes() const;
  void Run(const T* x, const T* dy, T* dw, T* scratch) const;

 private:
  // Some filters of one group.
  Interval FiltersOf(int64_t block) const;
  // Sets `sums` [channels, taps, filters] to the sums over one part of the positions.
  void Sum(Interval filters, int64_t part, const T* x, const T* dy, T* sums, T* storage) const;
  void Store(Interval filters, const T* sums, T* dw) const;
  int64_t SumsSize() const { return Panels<T>::Size(channels_ * taps_, block_filters_); }
  int64_t StorageSize() const;

  WindowWalk walk_;
  LaneFormat format_;
  int64_t groups_;
  // Of one group.
  int64_t channels_;
  int64_t filters_;
  int64_t taps_;
  int64_t positions_;  // In the whole batch.
  int64_t block_filters_;
  int64_t blocks_;
  int64_t parts_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_CONVOLUTION_WEIGHT_GRADIENT_H_
