// The matrix product on one thread, in float or double: the building block of `Gemm`, convolution,
// attention and the LSTM. The right operand has been packed. The left is read where it lies, an
// element at a time.

#ifndef COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_
#define COTANGENT_KERNELS_CPU_PANEL_PRODUCT_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "cotangent/kernels/cpu/gathered_product.h"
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

  // Spreads the fetching of `upcoming` over a product of that shape.
  template <typename T>
  static Lookahead Over(std::span<const T> upcoming, ProductShape shape) {
    if (upcoming.empty()) return {};
    const PanelGrid<T> grid(shape.columns);
    const int64_t tile_rows = shape.columns <= grid.PitchOf(1) ? 8 : kMicroRows / 2;
    const int64_t steps = CeilDiv(shape.rows, tile_rows) * grid.count() * shape.depth;
    const int64_t step = CeilDiv(static_cast<int64_t>(upcoming.size_bytes()), steps);
    // Products that get through memory much faster are left to the processor's own prefetcher.
    if (step > 2 * kAlignment) return {};
    return {reinterpret_cast<uintptr_t>(upcoming.data()), std::min(step, kAlignment)};
  }
};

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
