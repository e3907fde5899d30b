#include "cotangent/kernels/cpu/fused_reduction.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {
namespace {

// Elements of a tile that stays in the L1 cache beside the program's own.
constexpr int64_t kTile = 4096;
// With fewer rows in a tile, the partial results would be nearly as large as the array.
constexpr int64_t kLeastRows = 16;

}  // namespace

bool FusedReduction::Pays(const ReduceProblem& problem) { return problem.inner <= kTile; }

FusedReduction::FusedReduction(const ReduceProblem& problem, TileSource source)
    : problem_(problem),
      program_(std::move(source)),
      threads_(ThreadCount()),
      rows_(std::min(problem.length, std::max(kLeastRows, kTile / problem.inner))),
      slabs_(std::clamp<int64_t>(kTile / (problem.length * problem.inner), 1, problem.outer)),
      pieces_(CeilDiv(problem.length, rows_)),
      reduce_at_(RoundUp(program_.scratch_bytes(), kAlignment)),
      tile_bytes_(RoundUp(slabs_ * rows_ * problem.inner * SizeOf(problem.dtype), kAlignment)) {
  const int64_t for_reduce =
      std::max({Part(1, rows_).scratch_bytes(), Part(slabs_, rows_).scratch_bytes(),
                OfPartials().scratch_bytes()});
  const int64_t partials = pieces_ == 1 ? 0 : problem.outer * pieces_ * problem.inner;
  partials_at_ = reduce_at_ + RoundUp(for_reduce, kAlignment);
  tiles_at_ = partials_at_ + RoundUp(partials * SizeOf(problem.result_type()), kAlignment);
}

ReduceProblem FusedReduction::Part(int64_t slabs, int64_t rows) const {
  return {problem_.reducer, problem_.dtype, slabs, rows, problem_.inner};
}

ReduceProblem FusedReduction::OfPartials() const {
  return {problem_.reducer, problem_.result_type(), problem_.outer, pieces_, problem_.inner};
}

void FusedReduction::Run(std::span<void* const> arrays, void* result, std::byte* scratch) const {
  const int64_t inner = problem_.inner;
  auto* const reduced = pieces_ == 1 ? static_cast<std::byte*>(result) : scratch + partials_at_;
  const int64_t tiles = CeilDiv(problem_.outer, slabs_) * pieces_;
  BalancedFor(tiles, 2 * slabs_ * rows_ * inner, 1, [&](Share share) {
    std::byte* const tile = scratch + tiles_at_ + share.index * tile_bytes_;
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t slab = i / pieces_ * slabs_;
      const int64_t row = i % pieces_ * rows_;
      const ReduceProblem part =
          Part(std::min(slabs_, problem_.outer - slab), std::min(rows_, problem_.length - row));
      program_.RunInto(arrays, scratch, (slab * problem_.length + row) * inner,
                       part.outer * part.length * inner, share.index, tile);
      // Threads may share this scratch memory, since `Reduce` uses none inside a parallel region.
      Reduce(part, tile, reduced + i * slabs_ * inner * SizeOf(part.result_type()),
             scratch + reduce_at_);
    }
  });
  if (pieces_ > 1) Reduce(OfPartials(), reduced, result, scratch + reduce_at_);
}

}  // namespace cotangent::cpu
