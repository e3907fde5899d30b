// The norms: y = (x - mean) / sqrt(variance + epsilon) * scale + bias, in float32 or float64.
//
// The mean is held as a pivot, which is one of the elements, plus the mean of the differences from
// that pivot. The variance takes a second pass, about the mean. So a large mean costs no accuracy,
// and equal values have a variance of exactly 0.

#ifndef COTANGENT_KERNELS_CPU_NN_NORMALIZATION_H_
#define COTANGENT_KERNELS_CPU_NN_NORMALIZATION_H_

#include <cstdint>

#include "cotangent/kernels/cpu/epilogue.h"
#include "cotangent/kernels/cpu/nn/lines.h"

namespace cotangent::cpu {

struct NormArrays {
  const void* x;
  const void* scale;
  const void* bias;
  void* y;
};

struct NormGradientArrays {
  const void* x;
  const void* scale;
  const void* g;
  void* dx;
  void* dscale;
  void* dbias;
};

// Each line has its own statistics. The scale and the bias have an element for each position in it.
struct LayerNormProblem {
  Lines lines;
  double epsilon;
  // False for RMS norm, which takes the mean to be 0 and has no bias.
  bool centred = true;

  int64_t gradient_scratch_bytes() const;
};

void LayerNorm(const LayerNormProblem& problem, const NormArrays& arrays);
// If `dscale` is null, it computes `dx` alone and needs no scratch memory.
void LayerNormGradient(const LayerNormProblem& problem, const NormGradientArrays& arrays,
                       void* scratch);

// Batch, group and instance norm. The scale and the bias have an element for each channel.
struct ChannelNormProblem {
  DataType dtype;
  int64_t examples;
  int64_t channels;
  int64_t positions;
  // Whether x is [examples, positions, channels], and not [examples, channels, positions].
  bool channels_last;
  // Each example has statistics for each of this many groups of adjacent channels. With
  // `kWholeBatch`, each channel has statistics that all examples share.
  int64_t groups;
  double epsilon;

  static constexpr int64_t kWholeBatch = 0;

  int64_t scratch_bytes() const;
};

// `mean` and `variance` are for `kWholeBatch` only, and have an element for each channel. Where
// they are null, the gradient computes the statistics again.
void ChannelNorm(const ChannelNormProblem& problem, const NormArrays& arrays, void* mean,
                 void* variance, void* scratch, const Epilogue& epilogue);
void ChannelNormGradient(const ChannelNormProblem& problem, const NormGradientArrays& arrays,
                         const void* mean, const void* variance, void* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_NORMALIZATION_H_
