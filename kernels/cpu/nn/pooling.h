#ifndef COTANGENT_KERNELS_CPU_NN_POOLING_H_
#define COTANGENT_KERNELS_CPU_NN_POOLING_H_

#include <cstdint>
#include <vector>

#include "cotangent/kernels/cpu/nn/window_walk.h"

namespace cotangent::cpu {

enum class PoolingKind : uint8_t { kMax, kAverage };

// Pooling of dense arrays of float or double whose channels come last in memory. It needs no memory
// of its own, and the padding costs it no time.
template <typename T>
class Pooling {
 public:
  Pooling(PoolingKind kind, const WindowGeometry& geometry);

  void Forward(const T* x, T* y) const;
  // The gradient of a maximum goes to the first tap that attains it. An average reads neither `x`
  // nor `y`.
  void Backward(const T* x, const T* y, const T* dy, T* dx) const;

 private:
  PoolingKind kind_;
  bool overlap_;  // Whether a pixel may lie in several windows.
  WindowWalk walk_;
  int64_t batch_;
  int64_t channels_;
  // Of one image.
  int64_t pixels_;
  int64_t positions_;
  int64_t position_work_;  // In elements.
};

// Poolings that give the same result when they run one after another: a pass along each axis if the
// windows overlap enough for that to be faster, and otherwise `geometry` alone. The last axis comes
// first, so the gradient of a maximum still goes to the first tap in C order.
std::vector<WindowGeometry> PoolingPasses(const WindowGeometry& geometry);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_POOLING_H_
