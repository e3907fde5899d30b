#include "cotangent/kernels/cpu/gemm.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/partial_sums.h"

namespace cotangent::cpu {
namespace {

// The depth of a block if a is transposed, so that the lines of a band of it stay in the L1 cache.
constexpr int64_t kShallowBlockDepth = 384;
// Rows that are finished together. They are copied together if a's columns are dense, and not its
// rows, and their part of c is still in the cache when the epilogue gets it.
constexpr int64_t kStripRows = 4 * kMicroRows;
// Bytes between the columns of a transposed operand, up to which it is read in place.
constexpr size_t kShortColumn = 1000;
// Elements of a result that every thread can afford a copy of.
constexpr int64_t kSmallResult = 128 * 128;
// Bytes of an operand whose packed copy would not stay in the L3 cache.
constexpr int64_t kLargeOperand = 4 << 20;

// A block of b, packed, stays in the L2 cache while the rows of a stream past it. It leaves room
// for those, and for the next block.
template <typename T>
int64_t BlockSize() {
  return L2CacheBytes() * 3 / 8 / int64_t{sizeof(T)};
}

template <typename T>
int64_t BlockColumns(int64_t depth) {
  return std::clamp<int64_t>(BlockSize<T>() / (depth * kPanelColumns), 1, 16) * kPanelColumns;
}

// The most depth of a block of b. Each further block reads and writes c once more, and each further
// block of columns reads a once more.
template <typename T>
int64_t BlockDepth() {
  return std::clamp<int64_t>(BlockSize<T>() / (2 * kPanelColumns), 256, 768);
}

// Whether the columns of `a` are dense, and so close together that a block of them is a small and
// contiguous piece of memory, which can be fetched ahead.
template <typename T>
bool HasShortColumns(Matrix<T> a) {
  return a.row_stride == 1 && a.column_stride > 1 && a.column_stride * sizeof(T) <= kShortColumn;
}

// Whether every step of the microkernel would wait for another cache line of `a`.
template <typename T>
bool NeedsTransposingCopy(Matrix<T> a, int64_t depth) {
  return a.row_stride == 1 && !HasShortColumns(a) &&
         std::abs(a.column_stride) * depth * sizeof(T) > 24 << 10;
}

// Copies the first `rows` rows of `a`, whose columns are dense, into bands of `kMicroRows` rows
// with dense columns. `rows_below` more will follow.
template <typename T>
void CopyStrip(Matrix<T> a, int64_t rows, int64_t rows_below, int64_t depth, T* strip) {
  const int64_t whole = rows / kMicroRows * kMicroRows;
  for (int64_t k = 0; k < depth; ++k) {
    const T* column = a.data + k * a.column_stride;
    for (int64_t i = 0; i < whole; i += kMicroRows) {
      // The processor does not foresee so many short streams, so this fetches the next strip.
      if (i < rows_below) __builtin_prefetch(column + rows + i, 0, 2);
      std::memcpy(strip + i * depth + k * kMicroRows, column + i, kMicroRows * sizeof(T));
    }
    std::copy(column + whole, column + rows, strip + whole * depth + k * kMicroRows);
  }
}

// In elements. A thin product's time goes on its operands and not on arithmetic.
int64_t WorkOf(ProductShape shape) {
  const auto [rows, columns, depth] = shape;
  return std::max(rows * columns * depth / kMultiplyAddsPerElement,
                  (rows * depth + depth * columns + rows * columns) / 2);
}

// As in the gradient of a small weight matrix. Each thread then reads only the examples that it has
// itself computed, and which are still in its cache.
bool SharesDepth(ProductShape shape) {
  return shape.rows * shape.columns <= kSmallResult &&
         shape.depth >= 4 * std::max(shape.rows, shape.columns);
}

// Threads that share out the rows each read all of b, so the longer side is the one to share.
template <typename T>
bool SharesRows(ProductShape shape) {
  return shape.rows >= shape.columns ||
         PanelGrid<T>(shape.columns).count() < 2 * int64_t{ThreadCount()};
}

// Part of a product.
struct Block {
  Interval rows;
  Interval columns;
  Interval depths;
};

// c = a b + addend, where b has been packed or else is packed block by block.
template <typename T>
struct Product {
  ProductShape shape;
  Matrix<T> a;
  Matrix<T> b;
  const T* packed;
  Matrix<T> addend;
  T* c;
  Epilogue epilogue;

  void RunOnAllThreads(T* scratch) const;

 private:
  void ShareDepth(T* scratch) const;
  // One thread's part. With `packed`, it has all of the depth.
  void Run(Interval rows, Interval panels, Interval depths, int thread, T* scratch) const;
  void MultiplyBlock(const Block& block, Panels<T> panels, Matrix<T> start,
                     std::span<const T> upcoming, int thread, T* strip) const;
  // The memory that is worth fetching before a block is reached. It may be empty.
  std::span<const T> Upcoming(const Block& block) const;
  Panels<T> PackedBlock(Interval columns, Interval depths) const {
    return Panels<T>{packed + Panels<T>::Size(depths.begin, shape.columns), depths.size(),
                     shape.columns}
        .Columns(columns);
  }
};

template <typename T>
std::span<const T> Product<T>::Upcoming(const Block& block) const {
  const auto [rows, columns, depths] = block;
  if (packed) return std::span(PackedBlock(columns, depths).data, depths.size() * columns.size());
  if (!HasShortColumns(a)) return {};
  return std::span(a.From(0, depths.begin).data,
                   (depths.size() - 1) * a.column_stride + shape.rows);
}

// `start` is what the block's products are added to: the addend, or the sums so far.
template <typename T>
void Product<T>::MultiplyBlock(const Block& block, Panels<T> panels, Matrix<T> start,
                               std::span<const T> upcoming, int thread, T* strip) const {
  const int64_t depth = block.depths.size();
  const int64_t left = block.columns.begin;
  Lookahead lookahead;
  const auto multiply = [&](Matrix<T> rows, int64_t top, int64_t count) {
    MultiplyPanels({count, block.columns.size(), depth}, rows, panels, start.From(top, left),
                   c + top * shape.columns + left, shape.columns, &lookahead);
  };
  const bool copies = NeedsTransposingCopy(a, depth);
  // Narrow strips are taller, so that each call has a few thousand elements to work on.
  const int64_t strip_rows = kStripRows * (copies ? 1 : CeilDiv(64, block.columns.size()));
  // While rows of a stream in from memory, each strip fetches the next. The last few strips, or
  // else all of them, fetch what the next block needs.
  const bool streams = a.column_stride == 1 && a.row_stride == depth &&
                       depth * block.rows.size() > BlockSize<T>() / 2;
  int64_t last_strips = block.rows.begin;
  if (streams) last_strips += std::max<int64_t>(block.rows.size() / strip_rows - 2, 0) * strip_rows;
  for (int64_t top = block.rows.begin; top < block.rows.end; top += strip_rows) {
    const int64_t rows = std::min(strip_rows, block.rows.end - top);
    if (top < last_strips) {
      lookahead = Lookahead::Over(std::span(a.From(top + rows, 0).data, rows * depth),
                                  {rows, block.columns.size(), depth});
    } else if (top == last_strips) {
      lookahead = Lookahead::Over(upcoming, {block.rows.end - top, block.columns.size(), depth});
    }
    if (copies) {
      CopyStrip(a.From(top, block.depths.begin), rows, block.rows.end - top - rows, depth, strip);
      for (int64_t i = 0; i < rows; i += kMicroRows)
        multiply({strip + i * depth, 1, kMicroRows}, top + i, std::min(kMicroRows, rows - i));
    } else {
      multiply(a.From(top, block.depths.begin), top, rows);
    }
    if (epilogue && block.depths.end == shape.depth)
      (*epilogue)({top * shape.columns + left, rows, block.columns.size(), shape.columns}, thread);
  }
}

template <typename T>
void Product<T>::Run(Interval rows, Interval panels, Interval depths, int thread,
                     T* scratch) const {
  const PanelGrid<T> grid(shape.columns);
  const int64_t most_depth = !packed && a.row_stride == 1
                                 ? std::min(kShallowBlockDepth, BlockDepth<T>())
                                 : BlockDepth<T>();
  const int64_t block_depth = EvenBlock(depths.size(), most_depth);
  // Nothing has fetched the first block of packed weights, so blocks of those are narrow if reading
  // a again is cheap.
  const bool a_stays = packed && rows.size() * depths.size() <= BlockSize<T>();
  const int64_t most_columns = BlockColumns<T>(a_stays ? 4 * block_depth : block_depth);
  const int64_t block_panels = EvenBlock(panels.size(), most_columns / grid.width());
  const int64_t depth_blocks = CeilDiv(depths.size(), block_depth);
  const int64_t blocks = CeilDiv(panels.size(), block_panels) * depth_blocks;
  // The block after the last starts the thread's next part, unless another thread takes that over.
  const auto block_at = [&](int64_t index) {
    const int64_t panel = std::min(panels.begin + index / depth_blocks * block_panels, panels.end);
    const int64_t end = std::min(panel + block_panels, index < blocks ? panels.end : grid.count());
    const int64_t k = depths.begin + index % depth_blocks * block_depth;
    return Block{rows, grid.ColumnsOf({panel, end}), {k, std::min(depths.end, k + block_depth)}};
  };
  T* const storage = scratch + RoundUp(block_depth * kStripRows, kLineSize<T>);
  for (int64_t index = 0; index < blocks; ++index) {
    const Block block = block_at(index);
    const Panels<T> right = packed ? PackedBlock(block.columns, block.depths)
                                   : Pack(b.From(block.depths.begin, block.columns.begin),
                                          block.depths.size(), block.columns.size(), storage);
    const bool has_next = index + 1 < blocks || panels.end < grid.count();
    const auto upcoming = has_next ? Upcoming(block_at(index + 1)) : std::span<const T>();
    const bool is_first = block.depths.begin == depths.begin;
    MultiplyBlock(block, right, is_first ? addend : Matrix<T>{c, shape.columns}, upcoming, thread,
                  scratch);
  }
}

// Every thread but the first sums into the end of its own scratch memory.
template <typename T>
void Product<T>::ShareDepth(T* scratch) const {
  const int64_t own_size = GemmScratchSize<T>(shape);
  const int64_t size = shape.rows * shape.columns;
  const auto sums_of = [&](int thread) {
    return scratch + (thread + 1) * own_size - RoundUp(size, kLineSize<T>);
  };
  const int shares = ParallelFor(shape.depth, WorkOf(shape) / shape.depth, [&](Share share) {
    const Product part = share.index == 0 ? Product{shape, a, b, nullptr, addend, c}
                                          : Product{shape, a, b, nullptr, {}, sums_of(share.index)};
    part.Run({0, shape.rows}, {0, PanelGrid<T>(shape.columns).count()}, {share.begin, share.end},
             share.index, scratch + share.index * own_size);
  });
  for (int thread = 1; thread < shares; ++thread) AddTo(c, sums_of(thread), size);
  if (epilogue) (*epilogue)({0, shape.rows, shape.columns, shape.columns}, 0);
}

template <typename T>
void Product<T>::RunOnAllThreads(T* scratch) const {
  if (!packed && SharesDepth(shape)) return ShareDepth(scratch);
  const PanelGrid<T> grid(shape.columns);
  const int64_t work = WorkOf(shape);
  const int64_t own_size = GemmScratchSize<T>(shape);
  const auto run = [&](Interval rows, Interval panels, int thread) {
    Run(rows, panels, {0, shape.depth}, thread, scratch + thread * own_size);
  };
  if (SharesRows<T>(shape)) {
    // Each piece packs b again, unless it has been packed.
    const int64_t quads = CeilDiv(shape.rows, 4);
    BalancedFor(quads, work / quads, (packed ? 2 : 4) * kMicroRows, [&](Share share) {
      run({4 * share.begin, std::min(shape.rows, 4 * share.end)}, {0, grid.count()}, share.index);
    });
  } else {
    // Each piece reads a again, and copies it if it is transposed.
    const int64_t grain = CeilDiv(a.column_stride == 1 ? 32 : 256, grid.width());
    BalancedFor(grid.count(), work / grid.count(), grain,
                [&](Share share) { run({0, shape.rows}, {share.begin, share.end}, share.index); });
  }
}

}  // namespace

template <typename T>
int64_t GemmScratchSize(ProductShape shape) {
  const int64_t depth = std::min(shape.depth, BlockDepth<T>());
  const int64_t partial_result = SharesDepth(shape) ? shape.rows * shape.columns : 0;
  // A shallower block is wider, but no larger than this. The last panel may be a wide one.
  const int64_t largest_block = L2CacheBytes() / 2 / int64_t{sizeof(T)} + 2 * depth * kPanelColumns;
  return RoundUp(depth * kStripRows, kLineSize<T>) + RoundUp(partial_result, kLineSize<T>) +
         RoundUp(std::min(Panels<T>::Size(depth, shape.columns), largest_block), kLineSize<T>);
}

template <typename T>
void Gemm(ProductShape shape, Matrix<T> a, Matrix<T> b, Matrix<T> addend, T* c, T* scratch,
          Epilogue epilogue) {
  Product<T>{shape, a, b, nullptr, addend, c, epilogue}.RunOnAllThreads(scratch);
}

template <typename T>
bool PaysToPackFirst(ProductShape shape) {
  const int64_t size = shape.depth * shape.columns;
  return ThreadCount() > 1 && !SharesDepth(shape) && SharesRows<T>(shape) &&
         shape.rows >= 8 * kMicroRows * ThreadCount() && size >= 2 * kMinParallelWork &&
         size * int64_t{sizeof(T)} <= kLargeOperand;
}

template <typename T>
void PackForGemm(Matrix<T> b, int64_t depth, int64_t columns, T* packed) {
  const int64_t block = EvenBlock(depth, BlockDepth<T>());
  ParallelFor(depth, columns, [&](Share share) {
    for (int64_t top = share.begin / block * block; top < share.end; top += block) {
      const int64_t first = std::max(top, share.begin);
      PackRows(b.From(first, 0), {first - top, std::min(share.end - top, block)},
               std::min(block, depth - top), columns, packed + Panels<T>::Size(top, columns));
    }
  });
}

template <typename T>
void PackedGemm(ProductShape shape, Matrix<T> a, const T* packed, Matrix<T> addend, T* c,
                T* scratch, Epilogue epilogue) {
  Product<T>{shape, a, {}, packed, addend, c, epilogue}.RunOnAllThreads(scratch);
}

template <typename T>
void Gemm(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c, T* scratch,
          Epilogue epilogue) {
  const ProductShape shape = product.shape();
  const auto multiply = [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t first = i * shape.rows * shape.columns;
      // One of the two thread numbers is 0, since only one of the two loops is parallel.
      const auto shifted = [&](ResultBlock block, int thread) {
        block.first += first;
        (*epilogue)(block, share.index + thread);
      };
      Gemm(shape, MatrixAt(product.a, a, i), MatrixAt(product.b, b, i), {bias}, c + first,
           scratch + share.index * GemmScratchSize<T>(shape),
           epilogue ? Epilogue(shifted) : std::nullopt);
    }
  };
  // With enough matrices each thread takes whole ones, and the inner call stays on its thread.
  if (product.count() < ThreadCount()) return multiply({0, product.count(), 0});
  ParallelFor(product.count(), WorkOf(shape), multiply);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define COTANGENT_INSTANTIATE(T)                                                            \
  template int64_t GemmScratchSize<T>(ProductShape);                                        \
  template void Gemm(ProductShape, Matrix<T>, Matrix<T>, Matrix<T>, T*, T*, Epilogue);      \
  template bool PaysToPackFirst<T>(ProductShape);                                           \
  template void PackForGemm(Matrix<T>, int64_t, int64_t, T*);                               \
  template void PackedGemm(ProductShape, Matrix<T>, const T*, Matrix<T>, T*, T*, Epilogue); \
  template void Gemm(const BatchedProduct&, const T*, const T*, const T*, T*, T*, Epilogue)
COTANGENT_INSTANTIATE(float);
COTANGENT_INSTANTIATE(double);
// NOLINTEND(bugprone-macro-parentheses)
#undef COTANGENT_INSTANTIATE

}  // namespace cotangent::cpu
