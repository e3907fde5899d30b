// A sum, maximum or minimum of the elements that a tile program computes. They are reduced a tile
// at a time, and never reach memory.

#ifndef COTANGENT_KERNELS_CPU_FUSED_REDUCTION_H_
#define COTANGENT_KERNELS_CPU_FUSED_REDUCTION_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "cotangent/kernels/cpu/elementwise/tile_program.h"
#include "cotangent/kernels/cpu/reduce.h"

namespace cotangent::cpu {

class FusedReduction {
 public:
  // Whether a tile holds enough of the reduced axis to make this worth while.
  static bool Pays(const ReduceProblem& problem);

  // The first output of `source` is the array that `problem` reduces.
  FusedReduction(const ReduceProblem& problem, TileSource source);

  int64_t scratch_bytes() const { return tiles_at_ + threads_ * tile_bytes_; }
  // `arrays` are those of the tile program, and its first output's is not touched.
  void Run(std::span<void* const> arrays, void* result, std::byte* scratch) const;

 private:
  // The reduction of one tile.
  ReduceProblem Part(int64_t slabs, int64_t rows) const;
  // The reduction of the partial results, if the tiles cut the reduced axis.
  ReduceProblem OfPartials() const;

  ReduceProblem problem_;
  TileProgram program_;
  int64_t threads_;
  // A tile has so many indices of the reduced axis, and if that is all of them, so many of the
  // outer axis. The reduced axis is cut into `pieces_`.
  int64_t rows_;
  int64_t slabs_;
  int64_t pieces_;
  // The scratch memory holds the program's, then that of `Reduce`, the partial results and the
  // tiles.
  int64_t reduce_at_;
  int64_t partials_at_;
  int64_t tiles_at_;
  int64_t tile_bytes_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_FUSED_REDUCTION_H_
