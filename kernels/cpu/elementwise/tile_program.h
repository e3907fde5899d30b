// A scalar program, run as one pass over memory. The elements are cut into tiles that fit the L1
// cache, and a short list of vector loops runs on each, so intermediate results never leave the
// cache. Each run of simple float arithmetic is assembled into one loop.
//
// A tile is a matrix where that lets broadcast and strided inputs be read in place. Where rows are
// too short to fill vectors, it is a flat range of elements, into which such inputs are gathered.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PROGRAM_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cpu/elementwise/tile_gather.h"
#include "cotangent/kernels/cpu/elementwise/tile_passes.h"
#include "cotangent/kernels/cpu/epilogue.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cpu {

struct TileSource {
  static constexpr int kMostValues = 256;

  ScalarProgram program;
  // Of the inputs. All have one shape, whose C order is the order of the outputs' elements.
  std::vector<Layout> layouts;
  // By output: whether it may be the same memory as a dense input of its type.
  std::vector<bool> overwrites_input;
};

// In each of the ways to run it, `arrays` are the inputs and then the outputs, and `scratch` has
// `scratch_bytes()`.
class TileProgram {
 public:
  explicit TileProgram(TileSource source);

  // For as many threads as `ThreadCount()` gave when the program was made.
  int64_t scratch_bytes() const { return threads_ * thread_bytes_; }

  // Computes every element, on all threads.
  void Run(std::span<void* const> arrays, std::byte* scratch) const;
  // Computes one block on the calling thread, with the part of the scratch that is `thread`'s.
  void RunBlock(std::span<void* const> arrays, std::byte* scratch, ResultBlock block,
                int thread) const;
  // Likewise for the elements [first, first + count), but the first output goes to tile[0, count)
  // and not to its array.
  void RunInto(std::span<void* const> arrays, std::byte* scratch, int64_t first, int64_t count,
               int thread, void* tile) const;

 private:
  class Runner;

  struct Input {
    int64_t offset;
    Strides strides;    // Along the axes of `shape_`.
    TileGather gather;  // It has the fewest axes that this input needs.
    int64_t period;     // The number of elements after which it starts over.
  };

  bool IsGathered(size_t input) const;
  void ChooseTile();
  void LayOutScratch();

  Shape shape_;  // With the fewest axes that all the inputs allow.
  int64_t size_;
  int64_t threads_;
  bool has_long_rows_;
  std::vector<Input> inputs_;
  size_t array_count_;
  TilePasses plan_;
  int64_t tile_ = 0;  // The most elements in a tile.
  // By place: where in a thread's scratch the tile of a temporary or of a gathered input is.
  std::vector<int64_t> buffers_;
  int64_t thread_bytes_ = 0;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PROGRAM_H_
