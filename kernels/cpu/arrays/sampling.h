// Reading images at points that are computed, as grid sampling does. Each point is a weighted sum
// of a few pixels, its taps. The channels come last, so that a tap is read in whole vectors.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_SAMPLING_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_SAMPLING_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// The arrays are dense, in float32 or float64. Images are [batch, pixels, channels], samples are
// [batch, points, channels], and indices and weights are [taps, batch, points]. A negative index
// counts from the end, and one out of range throws. A weight of zero wins over NaN and infinity.
struct SamplingProblem {
  DataType dtype;
  int64_t batch;
  int64_t channels;
  int64_t pixels;
  int64_t points;
  int64_t taps;
};

void Sample(const SamplingProblem& problem, const void* images, const int64_t* indices,
            const void* weights, void* samples);

// The same for images [batch, channels, pixels] and samples [batch, channels, points], an element
// at a time. For a few points, that costs less than moving the channels last.
void SamplePlanes(const SamplingProblem& problem, const void* images, const int64_t* indices,
                  const void* weights, void* samples);

// In both gradients a cotangent of zero wins over NaN and infinity. This one adds to `gradient`.
void AddImageGradient(const SamplingProblem& problem, const void* cotangents,
                      const int64_t* indices, const void* weights, void* gradient);
void WeightGradient(const SamplingProblem& problem, const void* cotangents, const int64_t* indices,
                    const void* images, void* gradient);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_SAMPLING_H_
