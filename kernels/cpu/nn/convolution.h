// Convolution over any number of axes, in float or double. Images are dense with their channels
// last, and weights are dense [filters, channels / groups, taps].

#ifndef COTANGENT_KERNELS_CPU_NN_CONVOLUTION_H_
#define COTANGENT_KERNELS_CPU_NN_CONVOLUTION_H_

#include <cstdint>
#include <functional>

#include "cotangent/kernels/cpu/epilogue.h"
#include "cotangent/kernels/cpu/nn/window_walk.h"
#include "cotangent/kernels/cpu/panel_product.h"

namespace cotangent::cpu {

struct ConvolutionShape {
  WindowGeometry geometry;
  int64_t filters;
  int64_t groups;
};

// The weights as a `Convolution` takes them: a matrix of panels for each group. Its rows are the
// taps and input channels, in blocks of channels whose panels fit the L2 cache.
template <typename T>
struct FilterPacking {
  bool transposed;
  int64_t groups;
  int64_t taps;
  // The channels of one group, in the source and in the result.
  int64_t inputs;
  int64_t outputs;

  int64_t group_size() const { return Panels<T>::Size(taps * inputs, outputs); }
  int64_t size() const { return groups * group_size(); }
  // The input channels in a block.
  int64_t BlockInputs() const;
  void operator()(const T* weights, T* packed) const;
  // What gives the weights back from their packed form.
  std::function<void(const T* packed, T* weights)> Inverse() const;
};

// y from x or, if it is `transposed`, dx from dy.
template <typename T>
class Convolution {
 public:
  Convolution(const ConvolutionShape& shape, bool transposed,
              LaneFormat format = LaneFormat::kNumber);

  const FilterPacking<T>& packing() const { return filters_; }
  void Run(const T* source, const T* packed, T* result, Epilogue epilogue = {}) const;
  // Only some panels of some pixels of the result, on the calling thread. Pixels count through the
  // whole batch. `is_repeated` says that the same weights will be wanted again next.
  void RunBlock(Interval pixels, Interval panels, bool is_repeated, const T* source,
                const T* packed, T* result) const;

 private:
  FilterPacking<T> filters_;
  WindowWalk walk_;
  LaneFormat format_;
  // In the whole batch.
  int64_t source_pixels_;
  int64_t result_pixels_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_CONVOLUTION_H_
