#include "cotangent/kernels/cpu/small_products.h"

#include <algorithm>
#include <array>

#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/small_products.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Matrices that are evenly spaced in memory.
template <typename T>
struct Stack {
  Matrix<T> first;
  int64_t step;

  Matrix<T> operator[](int64_t i) const {
    return {first.data + i * step, first.row_stride, first.column_stride};
  }
};

// The rows of b are dense. A tile is four rows of one vector, and the last tile repeats the last
// row if it has too few.
template <typename AnyTag, typename T>
HWY_NOINLINE void MultiplyStacks(ProductShape shape, int64_t count, Stack<T> a, Stack<T> b,
                                 const T* bias, T* c) {
  const AnyTag tag;
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(AnyTag()));
  const auto [rows, columns, depth] = shape;
  for (int64_t matrix = 0; matrix < count; ++matrix, c += rows * columns) {
    const Matrix<T> left = a[matrix];
    const Matrix<T> right = b[matrix];
    for (int64_t j = 0; j < columns; j += kWidth) {
      const auto lanes = static_cast<size_t>(std::min(kWidth, columns - j));
      for (int64_t top = 0; top < rows; top += 4) {
        std::array<hn::Vec<AnyTag>, 4> sums;
        std::array<const T*, 4> from;
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          sums[i] = hn::Zero(tag);
          from[i] = left.data + std::min(top + i, rows - 1) * left.row_stride;
        }
        for (int64_t k = 0; k < depth; ++k) {
          const auto row = hn::LoadN(tag, right.data + k * right.row_stride + j, lanes);
#pragma GCC unroll 4
          for (int i = 0; i < 4; ++i)
            sums[i] = hn::MulAdd(hn::Set(tag, from[i][k * left.column_stride]), row, sums[i]);
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          if (top + i >= rows) break;
          if (bias) sums[i] = hn::Add(sums[i], hn::LoadN(tag, bias + j, lanes));
          T* const to = c + (top + i) * columns + j;
          if (lanes == kWidth) {
            hn::StoreU(sums[i], tag, to);
          } else if constexpr (HWY_TARGET <= HWY_AVX3) {
            hn::StoreN(sums[i], tag, to, lanes);
          } else {
            StoreByHalves(sums[i], tag, to, lanes);
          }
        }
      }
    }
  }
}

// Room for the largest b that `IsSmall`.
constexpr int64_t kBufferSize = 32 * 32;

template <typename T>
void MultiplyRun(ProductShape shape, int64_t count, Stack<T> a, Stack<T> b, const T* bias, T* c) {
  // A vector that is much wider than a row would often straddle two cache lines for nothing.
  using NarrowTag = hn::CappedTag<T, 4>;
  const auto multiply =
      shape.columns <= 4 ? &MultiplyStacks<NarrowTag, T> : &MultiplyStacks<Tag<T>, T>;
  if (b.first.column_stride == 1 || shape.columns == 1)
    return multiply(shape, count, a, b, bias, c);

  // Many matrices are copied before any is read, since a load would wait for the separate stores.
  alignas(kAlignment) std::array<T, kBufferSize> buffer;
  const int64_t size = shape.depth * shape.columns;
  for (int64_t done = 0, group = 0; done < count; done += group) {
    group = std::min(count - done, kBufferSize / size);
    if (shape.columns >= kLanes<T>) {
      for (int64_t i = 0; i < group; ++i)
        CopyMatrix(b[done + i], shape.depth, shape.columns, &buffer[i * size], shape.columns);
    } else {
      for (int64_t k = 0; k < shape.depth; ++k) {
        for (int64_t j = 0; j < shape.columns; ++j) {
          const T* const from = b[done].From(k, j).data;
          T* const to = &buffer[k * shape.columns + j];
          for (int64_t i = 0; i < group; ++i) to[i * size] = from[i * b.step];
        }
      }
    }
    multiply(shape, group, {a[done], a.step}, {{buffer.data(), shape.columns}, size}, bias,
             c + done * shape.rows * shape.columns);
  }
}

// The matrices `part` of the batch, a run along its last axis at a time. They are whole, unless
// there is only one.
template <typename T>
void MultiplyPart(const BatchedProduct& product, Interval part, Interval rows, const T* a,
                  const T* b, const T* bias, T* c) {
  const ProductShape shape = product.shape();
  const int axis = product.a.rank() - 3;
  const int64_t run = axis < 0 ? 1 : product.a.shape[axis];
  for (int64_t i = part.begin, count = 0; i < part.end; i += count) {
    count = std::min(part.end - i, run - i % run);
    MultiplyRun<T>(
        {rows.size(), shape.columns, shape.depth}, count,
        {MatrixAt(product.a, a, i).From(rows.begin, 0), axis < 0 ? 0 : product.a.strides[axis]},
        {MatrixAt(product.b, b, i), axis < 0 ? 0 : product.b.strides[axis]}, bias,
        c + (i * shape.rows + rows.begin) * shape.columns);
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

bool IsSmall(ProductShape shape) {
  return std::max(shape.columns, shape.depth) <= 32 &&
         shape.rows * shape.depth * CeilDiv(shape.columns, 16) <= 512;
}

bool IsThin(ProductShape shape) { return shape.columns <= 4 && shape.depth <= 16; }

template <typename T>
void MultiplySmall(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c,
                   Epilogue epilogue) {
  constexpr int64_t kBlock = 4096;  // Elements of the result that stay in the L1 cache.
  const ProductShape shape = product.shape();
  const int64_t size = shape.rows * shape.columns;
  // A block is several matrices, or one of the pieces of a tall one.
  const int64_t pieces = CeilDiv(size, kBlock);
  const int64_t block = CeilDiv(kBlock, size);
  const int64_t cost = (size + shape.rows * shape.depth) / pieces;
  ParallelFor(product.count() * pieces, cost, [&](Share share) {
    for (int64_t item = share.begin; item < share.end; item += block) {
      const Interval part = {item / pieces, item / pieces + std::min(block, share.end - item)};
      const Interval rows = Interval{0, shape.rows}.Part(item % pieces, pieces);
      HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyPart<T>)(product, part, rows, a, b, bias, c);
      if (epilogue) {
        (*epilogue)({part.begin * size + rows.begin * shape.columns, part.size() * rows.size(),
                     shape.columns, shape.columns},
                    share.index);
      }
    }
  });
}

template void MultiplySmall(const BatchedProduct&, const float*, const float*, const float*, float*,
                            Epilogue);
template void MultiplySmall(const BatchedProduct&, const double*, const double*, const double*,
                            double*, Epilogue);

}  // namespace cotangent::cpu
#endif
