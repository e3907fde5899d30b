#ifndef COTANGENT_COMPILER_PLAN_MEMORY_PLANNER_H_
#define COTANGENT_COMPILER_PLAN_MEMORY_PLANNER_H_

#include <cstdint>
#include <span>
#include <vector>

namespace cotangent {

// A block of memory, and the first and the last step that touch it.
struct LiveRange {
  int64_t bytes;
  int first;
  int last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  // One for each range, and each a multiple of `kAlignment`.
  int64_t bytes = 0;
};

// Packs the blocks into one arena, so that two overlap only if no step needs both.
ArenaLayout PlanArena(std::span<const LiveRange> ranges);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PLAN_MEMORY_PLANNER_H_
