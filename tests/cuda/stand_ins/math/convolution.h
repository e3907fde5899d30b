// The arithmetic of a convolution and of its two gradients.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_MATH_CONVOLUTION_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_MATH_CONVOLUTION_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/math/elements.h"

namespace cotangent::stand_in {

// Which tensor is computed from the other two: y, x or w.
enum class Pass { kForward, kBackwardData, kBackwardFilter };

// The axes are batch (for a filter, output channel), channel, and then space.
struct Layout {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t Count() const;
  // The number of elements from the first to the last, inclusive.
  int64_t Span() const;
};

// Each vector has an entry for each axis of space.
struct Window {
  std::vector<int64_t> padding;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  // A true convolution, as opposed to a cross-correlation.
  bool flipped = false;
  int64_t groups = 1;
};

struct Convolution {
  Pass pass;
  Element type;
  Layout x, w, y;
  Window window;
  bool tf32;
};

struct ConvolutionData {
  std::byte* x;
  std::byte* w;
  std::byte* y;
  Scaling scaling;
  // Sums in a shuffled order and in the data type, as atomic additions do.
  bool atomic;
};

void Convolve(const Convolution& problem, const ConvolutionData& data);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_MATH_CONVOLUTION_H_
