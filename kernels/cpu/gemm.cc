#include "cotangent/kernels/cpu/gemm.h"

#include <cblas.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <optional>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

namespace cotangent::cpu {
namespace {

// A block of b, packed, stays in the L2 cache while the rows of a stream past it.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;
// Rows of a that are copied together when its columns, and not its rows, are dense.
constexpr int64_t kStripRows = 4 * kMicroRows;
// Elements of a result that every thread can afford a copy of.
constexpr int64_t kSmallResult = 128 * 128;
// Elements of an operand whose packed copy would not stay in the L3 cache.
constexpr int64_t kLargeOperand = 1 << 20;

// The size of the fewest even blocks that are no larger than `most`.
int64_t EvenBlock(int64_t size, int64_t most) { return CeilDiv(size, CeilDiv(size, most)); }

void MultiplyBlock(ProductShape shape, Matrix a, Panels b, Matrix addend, float* c,
                   int64_t c_stride, float* strip) {
  if (a.row_stride != 1 ||
      std::abs(a.column_stride) * shape.depth <= kBlockDepth * 2 * kMicroRows) {
    MultiplyPanels(shape, a, b, addend, c, c_stride);
    return;
  }
  // Read in place, every step of the microkernel would touch another cache line.
  const int64_t whole = shape.rows / kMicroRows * kMicroRows;
  for (int64_t top = 0; top < whole; top += kStripRows) {
    const int64_t rows = std::min(kStripRows, whole - top);
    for (int64_t k = 0; k < shape.depth; ++k) {
      for (int64_t i = 0; i < rows; i += kMicroRows) {
        // The processor does not foresee so many short streams, so this fetches the next strip.
        if (top + rows + i < shape.rows) __builtin_prefetch(a.From(top + rows + i, k).data, 0, 2);
        std::memcpy(strip + i * shape.depth + k * kMicroRows,
                    a.data + top + i + k * a.column_stride, kMicroRows * sizeof(float));
      }
    }
    for (int64_t i = 0; i < rows; i += kMicroRows) {
      MultiplyPanels({kMicroRows, shape.columns, shape.depth},
                     {strip + i * shape.depth, 1, kMicroRows}, b, addend.From(top + i, 0),
                     c + (top + i) * c_stride, c_stride);
    }
  }
  if (whole == shape.rows) return;
  const int64_t rest = shape.rows - whole;
  for (int64_t k = 0; k < shape.depth; ++k)
    std::copy_n(a.From(whole, k).data, rest, strip + k * rest);
  MultiplyPanels({rest, shape.columns, shape.depth}, {strip, 1, rest}, b, addend.From(whole, 0),
                 c + whole * c_stride, c_stride);
}

// In elements. A thin product's time goes on its operands and not on arithmetic.
int64_t WorkOf(ProductShape shape) {
  const auto [rows, columns, depth] = shape;
  return std::max(rows * columns * depth / kMultiplyAddsPerElement,
                  (rows * depth + depth * columns + rows * columns) / 2);
}

// c = a b + addend, where b has been packed or else is packed block by block.
struct Product {
  ProductShape shape;
  Matrix a;
  Matrix b;
  const float* packed;
  Matrix addend;
  float* c;

  // One thread's part. With `packed`, it has all of the depth.
  void Run(Interval rows, Interval panels, Interval depths, float* scratch) const {
    const PanelGrid grid(shape.columns);
    const int64_t block_depth = EvenBlock(depths.size(), kBlockDepth);
    const int64_t block_panels = EvenBlock(panels.size(), kBlockColumns / grid.width());
    float* const strip = scratch;
    float* const storage = strip + RoundUp(block_depth * kStripRows, kAlignment);
    for (int64_t panel = panels.begin; panel < panels.end; panel += block_panels) {
      const Interval columns = grid.ColumnsOf({panel, std::min(panels.end, panel + block_panels)});
      float* const corner = c + rows.begin * shape.columns + columns.begin;
      for (int64_t k = depths.begin; k < depths.end; k += block_depth) {
        const int64_t depth = std::min(block_depth, depths.end - k);
        const Panels block =
            packed
                ? Panels{packed + Panels::Floats(k, shape.columns), depth, shape.columns}.Columns(
                      columns)
                : Pack(b.From(k, columns.begin), depth, columns.size(), storage);
        MultiplyBlock({rows.size(), columns.size(), depth}, a.From(rows.begin, k), block,
                      k == depths.begin ? addend.From(rows.begin, columns.begin)
                                        : Matrix{corner, shape.columns},
                      corner, shape.columns, strip);
      }
    }
  }

  void RunOnAllThreads(float* scratch) const;
};

// As in the gradient of a small weight matrix. Each thread then reads only the examples that it has
// itself computed, and which are still in its cache.
bool SharesDepth(ProductShape shape) {
  return shape.rows * shape.columns <= kSmallResult &&
         shape.depth >= 4 * std::max(shape.rows, shape.columns);
}

// Threads that share out the rows each read all of b, so the longer side is the one to share.
bool SharesRows(ProductShape shape) {
  return shape.rows >= shape.columns ||
         PanelGrid(shape.columns).count() < 2 * int64_t{ThreadCount()};
}

void Product::RunOnAllThreads(float* scratch) const {
  const PanelGrid grid(shape.columns);
  const Interval rows = {0, shape.rows};
  const Interval panels = {0, grid.count()};
  const Interval depths = {0, shape.depth};
  const int64_t work = WorkOf(shape);
  const int64_t own_floats = GemmScratchFloats(shape);
  const auto own = [&](int thread) { return scratch + thread * own_floats; };

  if (!packed && SharesDepth(shape)) {
    const int64_t size = shape.rows * shape.columns;
    const int shares = ParallelFor(shape.depth, work / shape.depth, [&](Share share) {
      Product part = *this;
      if (share.index > 0) part = {shape, a, b, packed, {}, own(share.index + 1) - size};
      part.Run(rows, panels, {share.begin, share.end}, own(share.index));
    });
    for (int i = 1; i < shares; ++i) {
      FindElementwiseLoop(ScalarOp::kAdd, DataType::kFloat32)(c, own(i + 1) - size, nullptr, c,
                                                              size);
    }
  } else if (SharesRows(shape)) {
    // Each piece packs b again, unless it has been packed.
    const int64_t quads = CeilDiv(shape.rows, 4);
    BalancedFor(quads, work / quads, (packed ? 2 : 4) * kMicroRows, [&](Share share) {
      Run({4 * share.begin, std::min(shape.rows, 4 * share.end)}, panels, depths, own(share.index));
    });
  } else {
    // Each piece reads a again, and copies it if it is transposed.
    const int64_t grain = CeilDiv(a.column_stride == 1 ? 32 : 256, grid.width());
    BalancedFor(grid.count(), work / grid.count(), grain, [&](Share share) {
      Run(rows, {share.begin, share.end}, depths, own(share.index));
    });
  }
}

Matrix MatrixAt(const Layout& layout, const float* data, int64_t index) {
  return {data + OffsetAt(layout, index, layout.rank() - 2), layout.strides.end()[-2],
          layout.strides.back()};
}

struct BlasOperand {
  CBLAS_TRANSPOSE transpose;
  blasint stride;
};

std::optional<BlasOperand> AsBlas(const Layout& layout) {
  const int rank = layout.rank();
  for (const bool transposed : {false, true}) {
    const int fast = rank - (transposed ? 2 : 1);
    const int slow = rank - (transposed ? 1 : 2);
    const int64_t stride = layout.shape[slow] == 1 ? layout.shape[fast] : layout.strides[slow];
    if ((layout.strides[fast] == 1 || layout.shape[fast] == 1) && stride >= layout.shape[fast] &&
        std::max(stride, layout.shape[slow]) <= std::numeric_limits<blasint>::max()) {
      return BlasOperand{transposed ? CblasTrans : CblasNoTrans, static_cast<blasint>(stride)};
    }
  }
  return std::nullopt;
}

}  // namespace

int64_t GemmScratchFloats(ProductShape shape) {
  const int64_t depth = std::min(shape.depth, kBlockDepth);
  const int64_t partial_result = SharesDepth(shape) ? shape.rows * shape.columns : 0;
  return RoundUp(depth * kStripRows, kAlignment) + RoundUp(partial_result, kAlignment) +
         Panels::Floats(depth, std::min(shape.columns, kBlockColumns + kPanelColumns));
}

void Gemm(ProductShape shape, Matrix a, Matrix b, Matrix addend, float* c, float* scratch) {
  Product{shape, a, b, nullptr, addend, c}.RunOnAllThreads(scratch);
}

bool PaysToPackFirst(ProductShape shape) {
  const int64_t floats = shape.depth * shape.columns;
  return ThreadCount() > 1 && !SharesDepth(shape) && SharesRows(shape) &&
         shape.rows >= 8 * kMicroRows * ThreadCount() && floats >= 2 * kMinParallelWork &&
         floats <= kLargeOperand;
}

void PackForGemm(Matrix b, int64_t depth, int64_t columns, float* packed) {
  const int64_t block = EvenBlock(depth, kBlockDepth);
  ParallelFor(depth, columns, [&](Share share) {
    for (int64_t top = share.begin / block * block; top < share.end; top += block) {
      const int64_t first = std::max(top, share.begin);
      PackRows(b.From(first, 0), {first - top, std::min(share.end - top, block)},
               std::min(block, depth - top), columns, packed + Panels::Floats(top, columns));
    }
  });
}

void PackedGemm(ProductShape shape, Matrix a, const float* packed, Matrix addend, float* c,
                float* scratch) {
  Product{shape, a, {}, packed, addend, c}.RunOnAllThreads(scratch);
}

void Gemm(const BatchedProduct& product, const float* a, const float* b, const float* bias,
          float* c, float* scratch) {
  const ProductShape shape = product.shape();
  const auto multiply = [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      Gemm(shape, MatrixAt(product.a, a, i), MatrixAt(product.b, b, i), {bias},
           c + i * shape.rows * shape.columns, scratch + share.index * GemmScratchFloats(shape));
    }
  };
  // With enough matrices each thread takes whole ones, and the inner call stays on its thread.
  if (product.count() < ThreadCount()) return multiply({0, product.count(), 0});
  ParallelFor(product.count(), WorkOf(shape), multiply);
}

int64_t BatchedProduct::scratch_bytes() const {
  return ThreadCount() * GemmScratchFloats(shape()) * sizeof(float);
}

bool FitsBlas(const Layout& matrices) { return AsBlas(matrices).has_value(); }

void Gemm(const BatchedProduct& product, const double* a, const double* b, double* c) {
  const auto [rows, columns, depth] = product.shape();
  const BlasOperand left = *AsBlas(product.a);
  const BlasOperand right = *AsBlas(product.b);
  const int batch_rank = product.a.rank() - 2;
  for (int64_t i = 0; i < product.count(); ++i) {
    cblas_dgemm(CblasRowMajor, left.transpose, right.transpose, static_cast<blasint>(rows),
                static_cast<blasint>(columns), static_cast<blasint>(depth), 1,
                a + OffsetAt(product.a, i, batch_rank), left.stride,
                b + OffsetAt(product.b, i, batch_rank), right.stride, 0, c + i * rows * columns,
                static_cast<blasint>(columns));
  }
}

}  // namespace cotangent::cpu
