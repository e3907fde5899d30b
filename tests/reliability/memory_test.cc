// Memory stays flat. It is the allocator's own count of the bytes in use, which has no noise.

#include <malloc.h>

#include "cotangent/tests/training/fixture.h"

// NOLINTNEXTLINE(readability-identifier-naming): a sanitizer's allocator defines it.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace cotangent {
namespace {

int64_t BytesInUse() {
  if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
  const struct mallinfo counts = mallinfo();
  return int64_t{counts.uordblks} + counts.hblkhd;
}

// The growth from after the first `warm` calls to after all `count`.
int64_t Growth(int warm, int count, const std::function<void(int)>& call) {
  for (int i = 0; i < warm; ++i) call(i);
  const int64_t before = BytesInUse();
  for (int i = warm; i < count; ++i) call(i);
  return BytesInUse() - before;
}

TEST(MemoryTest, TheMeasureSeesALeakOfOneArrayAStep) {
  std::vector<NDArray> kept;
  EXPECT_GT(Growth(0, 1000, [&](int) { kept.push_back(NDArray::Scalar(1)); }), 64 << 10);
}

TEST(MemoryTest, IsFlatOverAHundredThousandSteps) {
  Graph graph = Classifier({.noisy = true});
  Trainer trainer(graph, graph.Get("loss"), Adam{CosineDecay{1e-3, 100'000}});
  const Feeds batch = Examples(4);
  EXPECT_LT(Growth(1000, 100'000, [&](int) { trainer.Step(batch); }), 16 << 10);
}

// The sizes fall, so that the arena is at its largest from the start.
TEST(MemoryTest, IsFlatOverAThousandShapes) {
  Graph graph = Classifier();
  Trainer trainer(graph, graph.Get("loss"), Adam{});
  const Session session(graph);
  const Feeds all = Examples(1100);
  const auto run = [&](int i) {
    const Feeds batch = Rows(all, {i});
    trainer.Step(batch);
    session.Run(batch);
    return batch.at("x") + 1;
  };
  EXPECT_LT(Growth(300, 1100, run), 256 << 10);
}

}  // namespace
}  // namespace cotangent
