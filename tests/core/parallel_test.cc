#include "cotangent/core/parallel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

TEST(ParallelForTest, VisitsEachItemOnceInOrderedShares) {
  for (const int threads : {1, 2, 3}) {
    const ScopedThreadCount scope(threads);
    for (const int count : {1, 2, 7, 1000}) {
      std::vector<int> visits(count);
      std::vector<int> owners(count);
      const int shares = ParallelFor(count, kMinParallelWork, [&](Share share) {
        for (int64_t i = share.begin; i < share.end; ++i) {
          ++visits[i];
          owners[i] = share.index;
        }
      });
      EXPECT_EQ(shares, std::min(threads, count));
      EXPECT_EQ(visits, std::vector(count, 1));
      EXPECT_TRUE(std::ranges::is_sorted(owners));
      EXPECT_EQ(owners.back(), shares - 1);
    }
  }
}

TEST(ParallelForTest, SmallWorkStaysOnOneThread) {
  const ScopedThreadCount scope(2);
  EXPECT_EQ(ParallelFor(100, 1, [](Share) {}), 1);
  EXPECT_EQ(ParallelFor(0, 1, [](Share) { ADD_FAILURE(); }), 0);
}

TEST(ParallelForTest, NestedLoopsCoverEverything) {
  const ScopedThreadCount scope(2);
  std::vector<int> visits(16);
  ParallelFor(2, kMinParallelWork, [&](Share outer) {
    ParallelFor(8, kMinParallelWork, [&](Share inner) {
      for (int64_t i = inner.begin; i < inner.end; ++i) ++visits[outer.begin * 8 + i];
    });
  });
  EXPECT_EQ(visits, std::vector(16, 1));
}

TEST(ParallelForTest, ThrowsWhatASerialLoopWould) {
  const ScopedThreadCount scope(3);
  const auto fail_late = [](Share share) {
    if (share.index > 0) Fail(ErrorCode::kOutOfRange, "share ", share.index);
  };
  EXPECT_REFUSED(ParallelFor(3, kMinParallelWork, fail_late), kOutOfRange, "share 1");
  EXPECT_EQ(ParallelFor(3, kMinParallelWork, [](Share) {}), 3);
}

TEST(ScopedThreadCountTest, NestsAndRestores) {
  const ScopedThreadCount outer(3);
  {
    const ScopedThreadCount inner(5);
    const ScopedThreadCount unchanged(0);
    EXPECT_EQ(ThreadCount(), 5);
  }
  EXPECT_EQ(ThreadCount(), 3);
}

TEST(ParallelForTest, BalancedPiecesCoverEveryItemOnce) {
  const ScopedThreadCount threads(3);
  for (const int64_t count : {0, 1, 5, 100, 1001}) {
    for (const int64_t grain : {1, 7}) {
      std::vector<std::atomic<int>> visits(count);
      BalancedFor(count, kMinParallelWork, grain, [&](Share piece) {
        EXPECT_LT(piece.index, 3);
        for (int64_t i = piece.begin; i < piece.end; ++i) ++visits[i];
      });
      EXPECT_TRUE(std::ranges::all_of(visits, [](int times) { return times == 1; }));
    }
  }
}

TEST(ParallelForTest, AThreadThatIsHeldUpLosesTheRestOfItsShare) {
  const ScopedThreadCount threads(2);
  const bool alone = ThreadCount() == 1;
  std::atomic<int64_t> done = 0;
  BalancedFor(64, kMinParallelWork, 1, [&](Share piece) {
    // This would never end if no one took over what follows the piece.
    while (piece.begin == 0 && done < 64 - piece.end) std::this_thread::yield();
    EXPECT_TRUE(alone || piece.end - piece.begin < 32);
    done += piece.end - piece.begin;
  });
  EXPECT_EQ(done, 64);
}

}  // namespace
}  // namespace cotangent
