#ifndef COTANGENT_KERNELS_CPU_NN_POOLING_H_
#define COTANGENT_KERNELS_CPU_NN_POOLING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "cotangent/kernels/cpu/nn/window_geometry.h"

namespace cotangent::cpu {

// Pooling of dense float32 arrays whose channels come last in memory.
class Pooling {
 public:
  enum class Kind : uint8_t { kMax, kAverage };

  // Makes a table of the taps that lie inside the image. The padding costs it no time.
  Pooling(Kind kind, const WindowGeometry& geometry);
  // The most memory that the table takes. It can be far more than the arrays.
  static int64_t TableBytes(const WindowGeometry& geometry);

  void Forward(const float* x, float* y) const;
  void Backward(const float* x, const float* y, const float* g, float* dx) const;

  Kind kind() const { return kind_; }
  int64_t channels() const { return channels_; }
  // The offsets within an image of the taps of one position that are not in the padding.
  std::span<const int64_t> Taps(int64_t position) const {
    return {taps_.data() + starts_[position], taps_.data() + starts_[position + 1]};
  }

 private:
  int64_t positions() const { return static_cast<int64_t>(starts_.size()) - 1; }

  Kind kind_;
  int64_t batch_;
  int64_t channels_;
  int64_t image_floats_;
  std::vector<int64_t> taps_;
  std::vector<int64_t> starts_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_POOLING_H_
