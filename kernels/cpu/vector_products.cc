#include "cotangent/kernels/cpu/vector_products.h"

#include <algorithm>
#include <array>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/partial_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vector_products.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Long sums go in blocks of so many terms in a lane, which keeps their rounding error small.
constexpr int64_t kBlockTerms = 256;

// The inner products of `kRows` dense rows with x.
template <int kRows, typename T>
HWY_INLINE void DotRows(Matrix<T> m, int64_t depth, const T* x, T* y) {
  std::array<double, kRows> totals = {};
  for (int64_t first = 0; first < depth; first += kBlockTerms * kLanes<T>) {
    std::array<Vector<T>, kRows> sums;
    sums.fill(Splat<T>(0));
    ForEachVector<T>(std::min(depth - first, kBlockTerms * kLanes<T>), [&](auto lanes) HWY_ATTR {
      const Vector<T> factor = lanes.Load(x + first);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i)
        sums[i] = hn::MulAdd(lanes.Load(m.data + i * m.row_stride + first), factor, sums[i]);
    });
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) totals[i] += hn::ReduceSum(Tag<T>(), sums[i]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) y[i] = static_cast<T>(totals[i]);
}

// Adds `kColumns` dense columns to `sums`, each times its element of x.
template <int kColumns, typename T>
HWY_INLINE void AddColumns(Matrix<T> m, int64_t rows, const T* x, T* sums) {
  std::array<Vector<T>, kColumns> factors;
#pragma GCC unroll 8
  for (int k = 0; k < kColumns; ++k) factors[k] = Splat(x[k]);
  ForEachVector<T>(rows, [&](auto lanes) HWY_ATTR {
    Vector<T> sum = hn::Mul(lanes.Load(m.data), factors[0]);
#pragma GCC unroll 8
    for (int k = 1; k < kColumns; ++k)
      sum = hn::MulAdd(lanes.Load(m.data + k * m.column_stride), factors[k], sum);
    T* const to = sums + lanes.index;
    hn::Store(hn::Add(hn::Load(Tag<T>(), to), sum), Tag<T>(), to);
  });
}

// y = m x.
template <typename T>
HWY_FLATTEN void MultiplyVector(Matrix<T> m, int64_t rows, int64_t depth, const T* x, T* y) {
  if (m.column_stride == 1 && depth > 1) {
    int64_t i = 0;
    for (; i + 4 <= rows; i += 4) DotRows<4>(m.From(i, 0), depth, x, y + i);
    for (; i < rows; ++i) DotRows<1>(m.From(i, 0), depth, x, y + i);
    return;
  }
  constexpr int64_t kStrip = (16 << 10) / sizeof(T);  // Rows whose sums stay in the L1 cache.
  alignas(kAlignment) std::array<T, kStrip> sums;
  std::fill_n(y, rows, 0);
  for (int64_t top = 0; top < rows; top += kStrip) {
    const int64_t count = std::min(kStrip, rows - top);
    for (int64_t k = 0; k < depth;) {
      const int64_t end = std::min(depth, k + 8 * kBlockTerms);
      std::fill_n(sums.data(), RoundUp(count, kLanes<T>), 0);
      for (; k + 8 <= end; k += 8) AddColumns<8>(m.From(top, k), count, x + k, sums.data());
      for (; k < end; ++k) AddColumns<1>(m.From(top, k), count, x + k, sums.data());
      AddTo(y + top, sums.data(), count);
    }
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

// Whether the result is so short that threads share out the depth, each with sums of its own.
bool SharesDepth(const BatchedProduct& product) {
  const auto [rows, columns, depth] = product.shape();
  return product.count() == 1 && depth >= 4 * rows * columns;
}

}  // namespace

int64_t VectorProductScratchSize(const BatchedProduct& product) {
  const ProductShape shape = product.shape();
  return SharesDepth(product) ? ThreadCount() * shape.rows * shape.columns : 0;
}

template <typename T>
void MultiplyWithVectors(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c,
                         T* scratch) {
  const ProductShape shape = product.shape();
  const int64_t size = shape.rows * shape.columns;
  // A row times b is the transpose of b times a column.
  const auto multiply = [&](int64_t index, Interval part, Interval depths, T* y) {
    const Matrix<T> left = MatrixAt(product.a, a, index);
    const Matrix<T> right = MatrixAt(product.b, b, index);
    const Matrix<T> m = shape.columns == 1 ? left : right.Transposed();
    const T* x = shape.columns == 1 ? right.data : left.data;
    HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyVector<T>)(
        m.From(part.begin, depths.begin), part.size(), depths.size(), x + depths.begin, y);
  };
  if (SharesDepth(product)) {
    const int parts = ParallelFor(shape.depth, CeilDiv(size, 2), [&](Share share) {
      multiply(0, {0, size}, {share.begin, share.end}, scratch + share.index * size);
    });
    AddPartialSums(scratch, size, parts, size);
    std::copy_n(scratch, size, c);
  } else {
    ParallelFor(product.count() * size, CeilDiv(shape.depth, 2), [&](Share share) {
      for (int64_t i = share.begin, count = 0; i < share.end; i += count) {
        count = std::min(share.end - i, size - i % size);
        multiply(i / size, {i % size, i % size + count}, {0, shape.depth}, c + i);
      }
    });
  }
  for (int64_t row = 0; bias && row < product.count() * shape.rows; ++row)
    AddTo(c + row * shape.columns, bias, shape.columns);
}

template void MultiplyWithVectors(const BatchedProduct&, const float*, const float*, const float*,
                                  float*, float*);
template void MultiplyWithVectors(const BatchedProduct&, const double*, const double*,
                                  const double*, double*, double*);

}  // namespace cotangent::cpu
#endif
