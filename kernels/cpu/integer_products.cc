// Plain loops, which the compiler vectorises for each instruction set.

#include "cotangent/kernels/cpu/integer_products.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/integer_products.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// A narrow type would be promoted to int, which must not overflow.
template <typename T>
using Promoted = std::common_type_t<T, unsigned>;

// Adds `kCount` rows of b to the row `c`, each times its element of the first row of a.
template <int kCount, typename T>
HWY_INLINE void AddRows(Matrix<T> a, Matrix<T> b, int64_t columns, T* c) {
  std::array<Promoted<T>, kCount> factors;
#pragma GCC unroll 4
  for (int k = 0; k < kCount; ++k) factors[k] = a.data[k * a.column_stride];
#pragma omp simd
  for (int64_t j = 0; j < columns; ++j) {
    Promoted<T> sum = c[j];
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) sum += factors[k] * b.data[k * b.row_stride + j];
    c[j] = static_cast<T>(sum);
  }
}

// A block of b stays in the L2 cache while the rows of a pass.
template <typename T>
void MultiplyRows(ProductShape shape, Matrix<T> a, Matrix<T> b, T* c) {
  constexpr int64_t kBlockColumns = 2048 / sizeof(T);
  constexpr int64_t kBlockDepth = 128;
  std::fill_n(c, shape.rows * shape.columns, 0);
  for (int64_t j = 0; j < shape.columns; j += kBlockColumns) {
    const int64_t columns = std::min(kBlockColumns, shape.columns - j);
    for (int64_t first = 0; first < shape.depth; first += kBlockDepth) {
      const int64_t end = std::min(shape.depth, first + kBlockDepth);
      for (int64_t i = 0; i < shape.rows; ++i) {
        T* const row = c + i * shape.columns + j;
        int64_t k = first;
        for (; k + 4 <= end; k += 4) AddRows<4>(a.From(i, k), b.From(k, j), columns, row);
        for (; k < end; ++k) AddRows<1>(a.From(i, k), b.From(k, j), columns, row);
      }
    }
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

template <typename T>
void Multiply(const BatchedProduct& product, const void* a, const void* b, void* c) {
  const ProductShape shape = product.shape();
  const int64_t row_work = shape.depth * CeilDiv(shape.columns, 8);
  ParallelFor(product.count() * shape.rows, row_work, [&](Share share) {
    for (int64_t row = share.begin, count = 0; row < share.end; row += count) {
      const int64_t index = row / shape.rows;
      count = std::min(share.end, (index + 1) * shape.rows) - row;
      const Matrix<T> left =
          MatrixAt(product.a, static_cast<const T*>(a), index).From(row % shape.rows, 0);
      const Matrix<T> right = MatrixAt(product.b, static_cast<const T*>(b), index);
      T* const result = static_cast<T*>(c) + row * shape.columns;
      const ProductShape part = {count, shape.columns, shape.depth};
      HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyRows<T>)(part, left, right, result);
    }
  });
}

}  // namespace

void MultiplyIntegers(const BatchedProduct& product, int64_t element_bytes, const void* a,
                      const void* b, void* c) {
  switch (element_bytes) {
    case 1:
      return Multiply<uint8_t>(product, a, b, c);
    case 2:
      return Multiply<uint16_t>(product, a, b, c);
    case 4:
      return Multiply<uint32_t>(product, a, b, c);
    default:
      return Multiply<uint64_t>(product, a, b, c);
  }
}

}  // namespace cotangent::cpu
#endif
