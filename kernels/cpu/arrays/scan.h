// Running sums and products, and the gradient of a product. Floats are accumulated in double.

#ifndef COTANGENT_KERNELS_CPU_ARRAYS_SCAN_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_SCAN_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// How a line's state takes in the next element x.
enum class Recurrence : uint8_t {
  kSum,      // state + x
  kProduct,  // state * x
  kChain,    // x + state * factor, in which a state of zero wins over any factor. Floats only.
};

// Along the middle axis of dense arrays [outer, length, inner] of 32- or 64-bit numbers.
struct ScanProblem {
  Recurrence recurrence;
  DataType dtype;
  int64_t outer;
  int64_t length;
  int64_t inner;
  bool exclusive;  // Whether an element gets the state from before it was taken in.
  bool reverse;
};

// Only a chain reads `factors`.
void Scan(const ScanProblem& problem, const void* x, const void* factors, void* y);

// For the products along the middle axis of a dense float32 or float64 array [outer, length,
// inner].
struct ProductGradientProblem {
  DataType dtype;
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t scratch_bytes() const;
};

// Each element of `dx` is its line's cotangent times the product of the other elements, which is
// exact at zeros too. A cotangent of zero wins over NaN and infinity.
void ProductGradient(const ProductGradientProblem& problem, const void* x, const void* products,
                     const void* cotangents, void* dx, void* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_SCAN_H_
