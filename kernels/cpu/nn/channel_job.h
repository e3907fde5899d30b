// The operands and the scratch memory of one call of the kernels in channel_norm.cc.

#ifndef COTANGENT_KERNELS_CPU_NN_CHANNEL_JOB_H_
#define COTANGENT_KERNELS_CPU_NN_CHANNEL_JOB_H_

#include <cmath>
#include <cstdint>
#include <utility>

#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/nn/normalization.h"

namespace cotangent::cpu {

// One thread's scratch memory. Each row has an element for each channel.
template <typename T>
struct ChannelRows {
  static constexpr int64_t kCount = 10;

  ChannelRows(const ChannelNormProblem& p, void* scratch, int64_t thread) {
    const int64_t pitch = RoundUp(p.channels, kAlignment);
    double* next = static_cast<double*>(scratch) + kCount * pitch * thread;
    for (double** row : {&dscale, &dbias, &sums, &products})
      *row = std::exchange(next, next + pitch);
    for (T** row : {&pivot, &offset, &variance, &gain, &shift, &slope})
      *row = reinterpret_cast<T*>(std::exchange(next, next + pitch));
  }

  double *dscale, *dbias, *sums, *products;
  T *pivot, *offset, *variance, *gain, *shift, *slope;
};

// One call, in either direction.
template <typename T>
struct ChannelJob : ChannelNormProblem {
  const T* x;
  const T* scale;
  const T* bias;  // Null for the gradient.
  const T* g;     // Null unless for the gradient.
  T* result;      // y or dx.
  // Of the whole batch: the forward pass writes them, and the gradient reads them.
  T* mean;
  T* variance;
  void* scratch;
  Epilogue epilogue;

  bool whole_batch() const { return groups == kWholeBatch; }
  bool has_statistics() const { return g && mean; }
  int64_t channels_in_group() const { return whole_batch() ? 1 : channels / groups; }
  double InverseStddev(T own_variance) const { return 1 / std::sqrt(own_variance + epsilon); }
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_CHANNEL_JOB_H_
