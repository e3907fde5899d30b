// How both directions of attention cut up their work and their scratch memory.

#ifndef COTANGENT_KERNELS_CPU_NN_ATTENTION_TILING_H_
#define COTANGENT_KERNELS_CPU_NN_ATTENTION_TILING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/nn/attention/attention.h"
#include "cotangent/kernels/cpu/panel_product.h"

namespace cotangent::cpu::attention {

inline constexpr int64_t kMostBlockRows = 96;
inline constexpr int64_t kMostTileKeys = 384;
// Keys are skipped in runs of this many, a multiple of the lanes on every processor.
inline constexpr int64_t kKeyRun = 16;
// For so few rows, packing the keys and the values costs more than it saves.
inline constexpr int64_t kMostUnpackedRows = 5;

// The queries of all the heads in a group are the rows of one matrix: row r is query r / group of
// member r % group. Its scores against a head's keys are cut into blocks of rows by tiles of keys.
struct Tiling {
  Tiling(const AttentionProblem& p, int64_t key_count, int64_t most_block_rows)
      : group(p.query.shape.end()[-3]),
        rows(group * p.query.shape.end()[-2]),
        keys(key_count),
        width(p.query.shape.back()),
        value_width(p.value.shape.back()),
        heads(p.query.size() / (rows * width)),
        block_rows(std::min(rows, RoundUp(EvenBlock(rows, most_block_rows), kMicroRows / 2))),
        blocks(CeilDiv(rows, block_rows)),
        tile_keys(RoundUp(EvenBlock(keys, kMostTileKeys),
                          has_few_rows() || keys <= kMostTileKeys ? kKeyRun : kPanelColumns)),
        tiles(CeilDiv(keys, tile_keys)),
        pitch(tile_keys | kKeyRun) {}

  bool has_few_rows() const { return rows <= kMostUnpackedRows; }
  Interval Block(int64_t i) const { return {i * block_rows, std::min(rows, (i + 1) * block_rows)}; }
  Interval Tile(int64_t i) const { return {i * tile_keys, std::min(keys, (i + 1) * tile_keys)}; }

  // The work of one block against all keys, in the units of `ParallelFor`.
  int64_t BlockCost() const { return keys * (width + value_width) * (block_rows + 4) / 16; }

  int64_t group;
  int64_t rows;
  int64_t keys;
  int64_t width;
  int64_t value_width;
  int64_t heads;
  int64_t block_rows;
  int64_t blocks;
  int64_t tile_keys;
  int64_t tiles;
  // Between the rows of a tile of scores. An odd number of runs, so that a column does not crowd
  // into a few sets of the cache.
  int64_t pitch;
};

// The arguments of `AttentionGradient`.
template <typename T>
struct GradientTask {
  const AttentionProblem& problem;
  const AttentionGradientLayouts& wanted;
  AttentionInputs<T> inputs;
  const T* cotangent;
  AttentionGradients<T*> gradients;
};

// The fewest parts, up to `most`, into which to split each of some items of that cost so that they
// keep the threads busy for nine tenths of the time.
inline int64_t PartsToBalance(int64_t items, int64_t cost, int64_t most, int64_t threads) {
  most = std::min(most, cost / kMinParallelWork);
  int64_t parts = 1;
  while (parts < most && 10 * items * parts < 9 * RoundUp(items * parts, threads)) ++parts;
  return parts;
}

// Deals out scratch memory in whole cache lines. Without memory it only counts.
class ScratchDealer {
 public:
  explicit ScratchDealer(void* memory = nullptr) : memory_(static_cast<std::byte*>(memory)) {}

  template <typename T>
  T* Take(int64_t count) {
    void* taken = memory_ ? memory_ + bytes_ : nullptr;
    bytes_ += RoundUp(count * sizeof(T), kAlignment);
    return static_cast<T*>(taken);
  }
  int64_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  int64_t bytes_ = 0;
};

// The keys or the values of one head, [keys, width].
template <typename T>
Matrix<T> HeadOf(const Layout& layout, const T* data, int64_t head) {
  return {data + OffsetAt(layout, head, layout.rank() - 2), layout.strides.end()[-2]};
}

// A thread's packed copies of the tiles of a head's keys or values. Each is made when a block first
// needs it, and serves the blocks that follow.
template <typename T>
class PackedTiles {
 public:
  // A tile is the right operand of a product as [keys, width], or as its transpose.
  enum class Form : uint8_t { kPlain, kTransposed };

  PackedTiles(const Tiling& tiling, int64_t width, Form form, ScratchDealer& scratch)
      : tiling_(tiling),
        width_(width),
        form_(form),
        slots_(tiling.blocks > 1 ? tiling.tiles : 1),
        slot_size_(Panels<T>::Size(tiling.tile_keys, width)),
        storage_(scratch.Take<T>(slots_ * slot_size_)),
        contents_(scratch.Take<int64_t>(slots_)) {
    if (contents_) std::fill_n(contents_, slots_, -1);
  }

  // `finish(elements, count)` may amend a new copy.
  template <typename Finish>
  Panels<T> Get(Matrix<T> matrix, int64_t head, int64_t tile, const Finish& finish) {
    const Interval keys = tiling_.Tile(tile);
    const bool transposed = form_ == Form::kTransposed;
    const int64_t depth = transposed ? width_ : keys.size();
    const int64_t columns = transposed ? keys.size() : width_;
    const int64_t slot = slots_ > 1 ? tile : 0;
    T* copy = storage_ + slot * slot_size_;
    if (const int64_t wanted = head * tiling_.tiles + tile; contents_[slot] != wanted) {
      const Matrix<T> source = matrix.From(keys.begin, 0);
      Pack(transposed ? source.Transposed() : source, depth, columns, copy);
      finish(copy, Panels<T>::Size(depth, columns));
      contents_[slot] = wanted;
    }
    return {copy, depth, columns};
  }

  Panels<T> Get(Matrix<T> matrix, int64_t head, int64_t tile) {
    return Get(matrix, head, tile, [](T*, int64_t) {});
  }

 private:
  const Tiling& tiling_;
  int64_t width_;
  Form form_;
  int64_t slots_;
  int64_t slot_size_;
  T* storage_;
  int64_t* contents_;  // The head and the tile in each slot.
};

}  // namespace cotangent::cpu::attention

#endif  // COTANGENT_KERNELS_CPU_NN_ATTENTION_TILING_H_
