// The matrix product on one thread, in float or double: the building block of `Gemm`, convolution,
// attention and the LSTM. The right operand has been packed. The left is read where it lies, an
// element at a time.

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

// Memory that later products will read, and that the microkernel fetches into the L2 cache a few
// bytes for each step of its loop. Weights that come from main memory then cost no waiting.
struct Lookahead {
  uintptr_t next = 0;
  int64_t bytes_per_step = 0;

  // Spreads the fetching of `upcoming` over products of so many multiply-adds in all.
  template <typename T>
  static Lookahead Over(std::span<const T> upcoming, int64_t multiply_adds);
};

// c = a b + addend. The addend may be null, or `c` itself, or a bias with a row stride of 0; its
// column stride is 1.
template <typename T>
void MultiplyPanels(ProductShape shape, Matrix<T> a, Panels<T> b, Matrix<T> addend, T* c,
                    int64_t c_stride, Lookahead* lookahead = nullptr);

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

template <typename T>
void MultiplyGathered(const GatheredProduct& product, const T* a, Panels<T> b, T* c,
                      Lookahead* lookahead = nullptr);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_
