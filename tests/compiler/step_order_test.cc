#include "cotangent/compiler/plan/step_order.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <random>

namespace cotangent {
namespace {

using Access = StepOrder::Access;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Access Read(int64_t offset, int64_t bytes) {
  return {{Address::Space::kArena, 0, offset}, bytes, false};
}
Access Write(int64_t offset, int64_t bytes) {
  return {{Address::Space::kArena, 0, offset}, bytes, true};
}

TEST(StepOrderTest, ReadersRunSideBySideAndAWriterWaitsForThemAll) {
  StepOrder order;
  EXPECT_THAT(order.Add(std::array{Write(0, 8)}), IsEmpty());
  EXPECT_THAT(order.Add(std::array{Read(0, 4), Write(8, 8)}), ElementsAre(0));
  EXPECT_THAT(order.Add(std::array{Read(2, 6), Write(16, 8)}), ElementsAre(0));
  EXPECT_THAT(order.Add(std::array{Write(3, 1)}), ElementsAre(0, 1, 2));
  EXPECT_THAT(order.Add(std::array{Write(24, 8), Read(0, 0)}), IsEmpty());
}

bool Conflict(const Access& a, const Access& b) {
  return (a.writes || b.writes) && a.start.space == b.start.space &&
         a.start.index == b.start.index &&
         std::max(a.start.offset, b.start.offset) <
             std::min(a.start.offset + a.bytes, b.start.offset + b.bytes);
}

TEST(StepOrderTest, EveryConflictIsOrderedAndNothingElseIsAwaited) {
  constexpr int kSteps = 300;
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  StepOrder order;
  std::vector<std::vector<Access>> steps(kSteps);
  std::vector<std::bitset<kSteps>> follows(kSteps);
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < 3; ++i) {
      const Address start = {static_cast<Address::Space>(below(3)), below(2), below(40)};
      steps[step].push_back({start, below(9), below(3) == 0});
    }
    const auto conflicts_with = [&](int earlier) {
      return std::ranges::any_of(steps[step], [&](const Access& a) {
        return std::ranges::any_of(steps[earlier], [&](const Access& b) { return Conflict(a, b); });
      });
    };
    for (const int earlier : order.Add(steps[step])) {
      EXPECT_TRUE(conflicts_with(earlier)) << step << " awaits " << earlier;
      follows[step].set(earlier) |= follows[earlier];
    }
    for (int earlier = 0; earlier < step; ++earlier) {
      EXPECT_TRUE(follows[step][earlier] || !conflicts_with(earlier)) << step << ", " << earlier;
    }
  }
}

}  // namespace
}  // namespace cotangent
