#include "cotangent/compiler/plan/memory_planner.h"

#include <gtest/gtest.h>

#include <random>

#include "cotangent/core/storage/allocator.h"

namespace cotangent {
namespace {

TEST(MemoryPlannerTest, AChainNeedsTwoBlocks) {
  std::vector<LiveRange> chain(100);
  for (int step = 0; step < 100; ++step) chain[step] = {1024, step, step + 1};
  EXPECT_EQ(PlanArena(chain).bytes, 2048);
}

TEST(MemoryPlannerTest, NeighbouringGapsJoin) {
  const std::vector<LiveRange> ranges = {
      {64, 0, 0}, {64, 0, 1}, {64, 0, 0}, {64, 0, 2}, {192, 2, 2}};
  EXPECT_EQ(PlanArena(ranges).bytes, 256);
}

TEST(MemoryPlannerTest, BlocksThatAreLiveTogetherNeverOverlap) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<LiveRange> ranges(150);
    for (LiveRange& range : ranges) {
      const int first = static_cast<int>(random() % 100);
      range = {static_cast<int64_t>(random() % 5000) + 1, first,
               first + static_cast<int>(random() % 20)};
    }
    const auto [offsets, bytes] = PlanArena(ranges);
    for (size_t i = 0; i < ranges.size(); ++i) {
      ASSERT_EQ(offsets[i] % kAlignment, 0);
      ASSERT_LE(offsets[i] + ranges[i].bytes, bytes);
      for (size_t j = 0; j < i; ++j) {
        ASSERT_TRUE(ranges[i].last < ranges[j].first || ranges[j].last < ranges[i].first ||
                    offsets[i] + ranges[i].bytes <= offsets[j] ||
                    offsets[j] + ranges[j].bytes <= offsets[i]);
      }
    }
  }
}

}  // namespace
}  // namespace cotangent
