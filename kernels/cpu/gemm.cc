#include "cotangent/kernels/cpu/gemm.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/partial_sums.h"

namespace cotangent::cpu {
namespace {

// The depth of a block if a is transposed, so that the lines under a tile stay in the L1 cache.
constexpr int64_t kShallowBlockDepth = 384;
// Rows that are finished together. Their part of c is still in the cache when the epilogue gets it.
constexpr int64_t kStripRows = 4 * kMicroRows;
// The strips at the end of a block that fetch the next block of b.
constexpr int64_t kFetchingStrips = 8;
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

// A transposed operand is read in place, unless its columns are a multiple of 8 KiB apart: a strip
// of those would crowd into a few sets of the L2 cache.
template <typename T>
bool NeedsTransposingCopy(Matrix<T> a) {
  return a.row_stride == 1 && a.column_stride != 0 && a.column_stride * sizeof(T) % (8 << 10) == 0;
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

// c = a b + addend, where b has been packed or else is packed block by block, from `source` if
// there is one.
template <typename T>
struct Product {
  ProductShape shape;
  Matrix<T> a;
  Matrix<T> b;
  const T* packed;
  Matrix<T> addend;
  T* c;
  Epilogue epilogue;
  LaneFormat format = LaneFormat::kNumber;
  const PanelSource<T>* source = nullptr;

  void RunOnAllThreads(T* scratch) const;

 private:
  void ShareDepth(T* scratch) const;
  // One thread's part. With `packed`, it has all of the depth.
  void Run(Interval rows, Interval panels, Interval depths, int thread, T* scratch) const;
  void MultiplyBlock(const Block& block, Panels<T> panels, Matrix<T> start,
                     const std::optional<Block>& next, int thread, T* strip) const;
  // Where a block's part of b lies.
  MemoryBlock RightMemory(const Block& block) const;
  Panels<T> RightPanels(const Block& block, T* storage) const;
  Panels<T> PackedBlock(Interval columns, Interval depths) const {
    return Panels<T>{packed + Panels<T>::Size(depths.begin, shape.columns), depths.size(),
                     shape.columns, format}
        .Columns(columns);
  }
};

template <typename T>
MemoryBlock Product<T>::RightMemory(const Block& block) const {
  if (source) return source->memory(block.depths, block.columns);
  if (!packed) return MemoryOf(b, block.depths, block.columns);
  return MemoryBlock::Of(PackedBlock(block.columns, block.depths).data,
                         block.depths.size() * block.columns.size());
}

template <typename T>
Panels<T> Product<T>::RightPanels(const Block& block, T* storage) const {
  const auto [rows, columns, depths] = block;
  if (packed) return PackedBlock(columns, depths);
  if (source) {
    source->pack(depths, columns, storage);
  } else {
    Pack(b.From(depths.begin, columns.begin), depths.size(), columns.size(), storage);
  }
  return {storage, depths.size(), columns.size(), format};
}

// `start` is what the block's products are added to: the addend, or the sums so far.
template <typename T>
void Product<T>::MultiplyBlock(const Block& block, Panels<T> panels, Matrix<T> start,
                               const std::optional<Block>& next, int thread, T* strip) const {
  const int64_t depth = block.depths.size();
  const int64_t left = block.columns.begin;
  const bool copies = NeedsTransposingCopy(a);
  // Narrow strips are taller, so that each call has a few thousand elements to work on.
  const int64_t strip_rows = kStripRows * (copies ? 1 : CeilDiv(64, block.columns.size()));
  const int64_t strips = CeilDiv(block.rows.size(), strip_rows);
  const auto strip_of = [&](Interval rows, int64_t index) {
    const int64_t top = rows.begin + index * strip_rows;
    return Interval{top, std::min(top + strip_rows, rows.end)};
  };
  // The processor foresees long rows by itself, but neither short ones nor the columns of a strip.
  const bool fetches_a =
      shape.depth * shape.rows > BlockSize<T>() && (a.row_stride == 1 || a.row_stride == depth);
  const bool fetches_b =
      next && (packed || source || shape.depth * shape.columns > 4 * BlockSize<T>());
  const int64_t fetching_strips = fetches_b ? std::min(strips, kFetchingStrips) : 0;
  const bool finishes = epilogue && block.depths.end == shape.depth;
  for (int64_t index = 0; index < strips; ++index) {
    const Interval rows = strip_of(block.rows, index);
    const ProductShape part = {rows.size(), block.columns.size(), depth};
    const ResultBlock result = {rows.begin * shape.columns + left, part.rows, part.columns,
                                shape.columns};
    Lookahead lookahead;
    if (finishes) epilogue->Foresee(result, lookahead);
    if (fetches_a && index + 1 < strips) {
      lookahead.Add(MemoryOf(a, strip_of(block.rows, index + 1), block.depths));
    } else if (fetches_a && next) {
      lookahead.Add(MemoryOf(a, strip_of(next->rows, 0), next->depths));
    }
    if (const int64_t share = index - (strips - fetching_strips); share >= 0)
      lookahead.Add(RightMemory(*next).Part(share, fetching_strips));
    lookahead.SpreadOver(MicrokernelSteps<T>(part));

    Matrix<T> factors = a.From(rows.begin, block.depths.begin);
    if (copies) {
      PackPanel(factors.Transposed(), depth, rows.size(), strip, kStripRows);
      factors = {strip, 1, kStripRows};
    }
    MultiplyPanels(part, factors, panels, start.From(rows.begin, left), c + result.first,
                   shape.columns, &lookahead);
    if (finishes) (*epilogue)(result, thread);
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
  const bool a_stays = (packed || source) && rows.size() * depths.size() <= BlockSize<T>();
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
    const Panels<T> right = RightPanels(block, storage);
    std::optional<Block> next;
    if (index + 1 < blocks || panels.end < grid.count()) {
      next = block_at(index + 1);
    } else if (rows.end < shape.rows) {
      next = block_at(0);
      next->rows = {rows.end, shape.rows};
    }
    const bool is_first = block.depths.begin == depths.begin;
    MultiplyBlock(block, right, is_first ? addend : Matrix<T>{c, shape.columns}, next, thread,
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
    Product part = {shape, a, b, nullptr, addend, c, {}, format, source};
    if (share.index > 0) {
      part.addend = {};
      part.c = sums_of(share.index);
    }
    part.Run({0, shape.rows}, {0, PanelGrid<T>(shape.columns).count()}, {share.begin, share.end},
             share.index, scratch + share.index * own_size);
  });
  for (int thread = 1; thread < shares; ++thread) AddTo(c, sums_of(thread), size);
  if (epilogue) (*epilogue)({0, shape.rows, shape.columns, shape.columns}, 0);
}

template <typename T>
void Product<T>::RunOnAllThreads(T* scratch) const {
  if (!packed && format != LaneFormat::kByteQuad && SharesDepth(shape)) return ShareDepth(scratch);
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
    // Each piece reads a again, which costs more if it is transposed.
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
          Epilogue epilogue, LaneFormat format) {
  Product<T>{shape, a, b, nullptr, addend, c, epilogue, format}.RunOnAllThreads(scratch);
}

void GemmFromSource(ProductShape shape, Matrix<float> a, const PanelSource<float>& b,
                    Matrix<float> addend, float* c, float* scratch, Epilogue epilogue) {
  Product<float>{shape, a, {}, nullptr, addend, c, epilogue, b.format, &b}.RunOnAllThreads(scratch);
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
PackedLayout<T>::PackedLayout(int64_t depth, int64_t columns)
    : depth_(depth),
      columns_(columns),
      block_depth_(EvenBlock(depth, BlockDepth<T>())),
      grid_(columns) {}

template <typename T>
void PackedLayout<T>::ForEachPiece(Interval rows, Interval columns,
                                   absl::FunctionRef<void(const Piece&)> visit) const {
  const auto panel_of = [&](int64_t j) { return std::min(j / grid_.width(), grid_.count() - 1); };
  const int64_t first = panel_of(columns.begin);
  ParallelFor(panel_of(columns.end - 1) + 1 - first, rows.size() * grid_.width(), [&](Share share) {
    for (int64_t panel = first + share.begin; panel < first + share.end; ++panel) {
      const Interval whole = grid_.ColumnsOf({panel, panel + 1});
      const Interval part = {std::max(whole.begin, columns.begin),
                             std::min(whole.end, columns.end)};
      const int64_t pitch = grid_.PitchOf(whole.size());
      for (int64_t top = rows.begin / block_depth_ * block_depth_; top < rows.end;
           top += block_depth_) {
        const int64_t start =
            Panels<T>::Size(top, columns_) + whole.begin * std::min(block_depth_, depth_ - top);
        const Interval strip = {std::max(top, rows.begin), std::min(top + block_depth_, rows.end)};
        visit({strip, part, start + (strip.begin - top) * pitch + part.begin - whole.begin, pitch});
      }
    }
  });
}

template <typename T>
void PackedLayout<T>::Unpack(const T* packed, const MatrixLines& lines, T* to) const {
  ForEachPiece(lines.rows, lines.columns, [&](const Piece& piece) {
    const auto& [rows, columns, offset, pitch] = piece;
    const Matrix<T> from = {packed + offset, pitch};
    T* const corner = to + lines.OffsetOf(rows.begin, columns.begin);
    if (lines.are_columns) {
      CopyMatrix(from.Transposed(), columns.size(), rows.size(), corner, lines.length());
    } else {
      CopyMatrix(from, rows.size(), columns.size(), corner, lines.length());
    }
  });
}

template <typename T>
void PackedGemm(ProductShape shape, Matrix<T> a, const T* packed, Matrix<T> addend, T* c,
                T* scratch, Epilogue epilogue, LaneFormat format) {
  Product<T>{shape, a, {}, packed, addend, c, epilogue, format}.RunOnAllThreads(scratch);
}

template <typename T>
void Gemm(const BatchedProduct& product, const T* a, const T* b, const T* bias, T* c, T* scratch,
          Epilogue epilogue) {
  const ProductShape shape = product.shape();
  const auto multiply = [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t first = i * shape.rows * shape.columns;
      // One of the two thread numbers is 0, since only one of the two loops is parallel.
      Epilogue shifted = epilogue;
      if (shifted) {
        shifted->first_element += first;
        shifted->first_thread += share.index;
      }
      Gemm(shape, MatrixAt(product.a, a, i), MatrixAt(product.b, b, i), {bias}, c + first,
           scratch + share.index * GemmScratchSize<T>(shape), shifted);
    }
  };
  // With enough matrices each thread takes whole ones, and the inner call stays on its thread.
  if (product.count() < ThreadCount()) return multiply({0, product.count(), 0});
  ParallelFor(product.count(), WorkOf(shape), multiply);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define COTANGENT_INSTANTIATE(T)                                                                   \
  template int64_t GemmScratchSize<T>(ProductShape);                                               \
  template void Gemm(ProductShape, Matrix<T>, Matrix<T>, Matrix<T>, T*, T*, Epilogue, LaneFormat); \
  template bool PaysToPackFirst<T>(ProductShape);                                                  \
  template class PackedLayout<T>;                                                                  \
  template void PackForGemm(Matrix<T>, int64_t, int64_t, T*);                                      \
  template void PackedGemm(ProductShape, Matrix<T>, const T*, Matrix<T>, T*, T*, Epilogue,         \
                           LaneFormat);                                                            \
  template void Gemm(const BatchedProduct&, const T*, const T*, const T*, T*, T*, Epilogue)
COTANGENT_INSTANTIATE(float);
COTANGENT_INSTANTIATE(double);
// NOLINTEND(bugprone-macro-parentheses)
#undef COTANGENT_INSTANTIATE

}  // namespace cotangent::cpu
