// Matrix products of any size, in float or double, on all threads.

#ifndef COTANGENT_KERNELS_CPU_GEMM_H_
#define COTANGENT_KERNELS_CPU_GEMM_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cpu/epilogue.h"
#include "cotangent/kernels/cpu/panel_product.h"

namespace cotangent::cpu {

// In elements, for one thread. A call uses that much for each of `ThreadCount()`.
template <typename T>
int64_t GemmScratchSize(ProductShape shape);

// c = a b + addend, with `c` dense. See `MultiplyPanels` for the addend.
template <typename T>
void Gemm(ProductShape shape, Matrix<T> a, Matrix<T> b, Matrix<T> addend, T* c, T* scratch,
          Epilogue epilogue = {}, LaneFormat format = LaneFormat::kNumber);

// Where those rows and columns of a matrix lie. It is empty unless rows or columns are dense.
template <typename T>
MemoryBlock MemoryOf(Matrix<T> matrix, Interval rows, Interval columns) {
  const T* const first = matrix.From(rows.begin, columns.begin).data;
  if (matrix.column_stride == 1)
    return MemoryBlock::Of(first, rows.size(), columns.size(), matrix.row_stride);
  if (matrix.row_stride == 1)
    return MemoryBlock::Of(first, columns.size(), rows.size(), matrix.column_stride);
  return {};
}

// A right operand that is stored in another form, and becomes panels a block at a time.
template <typename T>
struct PanelSource {
  // Writes the panels of a block. Its columns come from `PanelGrid::ColumnsOf`.
  absl::FunctionRef<void(Interval rows, Interval columns, T* panels)> pack;
  // What `pack` reads for a block.
  absl::FunctionRef<MemoryBlock(Interval rows, Interval columns)> memory;
  LaneFormat format = LaneFormat::kNumber;
};

void GemmFromSource(ProductShape shape, Matrix<float> a, const PanelSource<float>& b,
                    Matrix<float> addend, float* c, float* scratch, Epilogue epilogue);

// Whether the two calls below are faster than `Gemm`, in which every thread would pack all of b.
template <typename T>
bool PaysToPackFirst(ProductShape shape);

// For a right operand that serves many products, or many threads. `packed` holds
// `Panels<T>::Size(depth, columns)` elements.
template <typename T>
void PackForGemm(Matrix<T> b, int64_t depth, int64_t columns, T* packed);
template <typename T>
void PackedGemm(ProductShape shape, Matrix<T> a, const T* packed, Matrix<T> addend, T* c,
                T* scratch, Epilogue epilogue = {}, LaneFormat format = LaneFormat::kNumber);

// Where `PackForGemm` puts each element. It serves to pack an operand of another form, and to
// unpack.
template <typename T>
class PackedLayout {
 public:
  PackedLayout(int64_t depth, int64_t columns);

  // A block of the matrix that lies within one panel.
  struct Piece {
    Interval rows;
    Interval columns;
    int64_t offset;  // Of its first element.
    int64_t pitch;   // From one row to the next.
  };
  // Visits the pieces of a block. Each panel is left to one thread.
  void ForEachPiece(Interval rows, Interval columns,
                    absl::FunctionRef<void(const Piece&)> visit) const;
  void Unpack(const T* packed, const MatrixLines& lines, T* to) const;

 private:
  int64_t depth_;
  int64_t columns_;
  int64_t block_depth_;
  PanelGrid<T> grid_;
};

// The products of the matrices of `a` [..., rows, depth] with those of `b` [..., depth, columns],
// whose leading axes have the same sizes.
struct BatchedProduct {
  Layout a;
  Layout b;

  ProductShape shape() const { return {a.shape.end()[-2], b.shape.back(), a.shape.back()}; }
  int64_t count() const { return a.size() / (a.shape.end()[-2] * a.shape.back()); }
  template <typename T>
  int64_t ScratchBytes() const {
    return ThreadCount() * GemmScratchSize<T>(shape()) * sizeof(T);
  }
};

// Matrix `index` of a stack, counting in C order over its leading axes.
template <typename T>
Matrix<T> MatrixAt(const Layout& layout, const T* data, int64_t index) {
  return {data + OffsetAt(layout, index, layout.rank() - 2), layout.strides.end()[-2],
          layout.strides.back()};
}

// `bias` is null or has an element for each column.
template <typename T>
void Gemm(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c, T* scratch,
          Epilogue epilogue = {});

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_GEMM_H_
