// The matrix product on one thread, in float or double: the building block of `Gemm`, convolution,
// attention and the LSTM. The right operand has been packed. The left is read where it lies, an
// element at a time.

#ifndef COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_
#define COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_

#include <cstdint>
#include <span>

#include "cotangent/kernels/cpu/gathered_product.h"
#include "cotangent/kernels/cpu/lookahead.h"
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

// About how many steps the microkernel's loop takes in a product of that shape.
template <typename T>
int64_t MicrokernelSteps(ProductShape shape) {
  const PanelGrid<T> grid(shape.columns);
  const int64_t tile_rows = shape.columns <= grid.PitchOf(1) ? 8 : kMicroRows / 2;
  return CeilDiv(shape.rows, tile_rows) * grid.count() * shape.depth;
}

// Fetches `upcoming` during a product of that shape.
template <typename T>
Lookahead LookaheadOver(std::span<const T> upcoming, ProductShape shape) {
  Lookahead lookahead;
  if (upcoming.empty()) return lookahead;
  lookahead.Add(MemoryBlock::Of(upcoming.data(), std::ssize(upcoming)));
  lookahead.SpreadOver(MicrokernelSteps<T>(shape));
  return lookahead;
}

// Whether the processor multiplies pairs of bfloat16s faster than it does two float32s.
bool HasFastBFloat16Products();

// For tests: while it lives, products do without the processor's dot-product instructions.
class [[nodiscard]] ScopedWithoutDotProducts {
 public:
  ScopedWithoutDotProducts();
  ScopedWithoutDotProducts(const ScopedWithoutDotProducts&) = delete;
  ScopedWithoutDotProducts& operator=(const ScopedWithoutDotProducts&) = delete;
  ~ScopedWithoutDotProducts();
};
bool UsesDotProducts();

// c = a b + addend. The addend may be null, or `c` itself, or a bias with a row stride of 0; its
// column stride is 1.
template <typename T>
void MultiplyPanels(ProductShape shape, Matrix<T> a, Panels<T> b, Matrix<T> addend, T* c,
                    int64_t c_stride, Lookahead* lookahead = nullptr);

// The offsets of `product` count rows of `b`, and elements of `a` and `c`.
template <typename T>
void MultiplyGathered(const GatheredProduct& product, const T* a, Panels<T> b, T* c,
                      Lookahead* lookahead = nullptr);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_
