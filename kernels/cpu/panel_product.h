// The float32 matrix product on one thread: the building block of `Gemm`, convolution, attention
// and the LSTM. The right operand has been packed. The left is read where it lies, an element at a
// time.

#ifndef COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_
#define COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_

#include <cstdint>
#include <span>

#include "cotangent/kernels/cpu/panels.h"

namespace cotangent::cpu {

// A number of rows that the microkernel takes without a remainder.
inline constexpr int64_t kMicroRows = 12;
// Multiply-adds that cost about as much as one element of simple work.
inline constexpr int64_t kMultiplyAddsPerElement = 64;

struct ProductShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

// c = a b + addend. The addend may be null, or `c` itself, or a bias with a row stride of 0; its
// column stride is 1.
void MultiplyPanels(ProductShape shape, Matrix a, Panels b, Matrix addend, float* c,
                    int64_t c_stride);

// Where a row starts in the left operand and in the result.
struct RowOffsets {
  int64_t a;
  int64_t c;
};

// Part of a product's depth: `length` elements of each row of a, from offset `a` on, meet as many
// rows of b, from row `b` on.
struct Stretch {
  int64_t a;
  int64_t b;
  int64_t length;
};

// A product whose left operand is a matrix only by description, like the windows of an image.
struct GatheredProduct {
  std::span<const RowOffsets> rows;
  std::span<const Stretch> stretches;
  int64_t a_step = 1;  // Between the elements of a stretch.
  // The rows recur so many times, each time so much further on.
  int64_t repeats = 1;
  RowOffsets period = {};
  bool accumulates = false;  // Whether it adds to c.
};

void MultiplyGathered(const GatheredProduct& product, const float* a, Panels b, float* c);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_
