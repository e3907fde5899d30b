// Nested loops that step through several strided arrays together. Internal.

#ifndef COTANGENT_CORE_STORAGE_LOOP_NEST_H_
#define COTANGENT_CORE_STORAGE_LOOP_NEST_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "cotangent/core/storage/layout.h"

namespace cotangent {

template <size_t kArrays>
struct StridedLoop {
  int64_t count = 1;
  std::array<int64_t, kArrays> steps = {};  // In elements.
};

// The fewest loops that visit layouts of one shape in C order, outermost first. Loops of one
// iteration are put in front until there are `least` of them.
template <size_t kArrays>
std::vector<StridedLoop<kArrays>> LoopsOver(std::array<Layout, kArrays> layouts, int least) {
  Coalesce(layouts);
  std::vector<StridedLoop<kArrays>> loops(std::max(least - layouts[0].rank(), 0));
  for (int axis = 0; axis < layouts[0].rank(); ++axis) {
    StridedLoop<kArrays>& loop = loops.emplace_back(StridedLoop<kArrays>{layouts[0].shape[axis]});
    for (size_t i = 0; i < kArrays; ++i) loop.steps[i] = layouts[i].strides[axis];
  }
  return loops;
}

template <size_t kArrays>
int64_t IterationCount(const std::vector<StridedLoop<kArrays>>& loops) {
  int64_t count = 1;
  for (const StridedLoop<kArrays>& loop : loops) count *= loop.count;
  return count;
}

// Goes through the iterations from `begin` up to `end` of one or more loops. It calls
// `body(offsets, count)` for each run of the innermost, and divides only to find the first.
template <size_t kArrays, typename Body>
void ForEachRun(const std::vector<StridedLoop<kArrays>>& loops, int64_t begin, int64_t end,
                const Body& body) {
  const auto last = std::ssize(loops) - 1;
  std::array<int64_t, kMaxRank> index;
  std::array<int64_t, kArrays> offsets = {};
  const auto move = [&](int64_t level, int64_t distance) {
    index[level] += distance;
    for (size_t i = 0; i < kArrays; ++i) offsets[i] += distance * loops[level].steps[i];
  };
  for (int64_t level = last, rest = begin; level >= 0; --level) {
    index[level] = 0;
    if (rest == 0) continue;
    move(level, rest % loops[level].count);
    rest /= loops[level].count;
  }
  while (begin < end) {
    const int64_t count = std::min(end - begin, loops[last].count - index[last]);
    body(offsets, count);
    begin += count;
    move(last, -index[last]);
    int64_t level = last - 1;
    for (; level >= 0 && index[level] + 1 == loops[level].count; --level)
      move(level, -index[level]);
    if (level >= 0) move(level, 1);
  }
}

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_LOOP_NEST_H_
