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

// The sizes fall, so that the arena is at its largest from the start. They stay above those that
// run as scalar code, whose plans are larger, so that the cache holds plans of one kind.
TEST(MemoryTest, IsFlatOverAThousandShapes) {
  Graph graph = Classifier();
  Trainer trainer(graph, graph.Get("loss"), Adam{});
  const Session session(graph);
  const Feeds all = Examples(1400);
  const auto run = [&](int i) {
    const Feeds batch = Rows(all, {i});
    trainer.Step(batch);
    session.Run(batch);
    return batch.at("x") + 1;
  };
  EXPECT_LT(Growth(300, 1100, run), 256 << 10);
}

std::string Kilobyte(int i) { return std::to_string(i) + std::string(1000, 'x'); }

TEST(MemoryTest, StringsAreFreedWithTheirArrays) {
  EXPECT_LT(Growth(100, 20'000, [](int i) { NDArray::FromStrings({1}, {Kilobyte(i)}); }), 16 << 10);

  Graph graph;
  const SDVariable reversed = Reverse(graph.Placeholder("words", DataType::kString, {2}), 0);
  const NDArray latest = NDArray::Empty({3}, DataType::kString);
  for (const Device device : {Device::kCpu, Device::kReference}) {
    const Session session(graph, {.device = device});
    const auto serve = [&](int i) {
      const NDArray words = NDArray::FromStrings({2}, {Kilobyte(i), Kilobyte(-i)});
      latest.At(i % 3).Assign(session.Eval({{"words", words}}, reversed).At(1));
    };
    EXPECT_LT(Growth(100, 3000, serve), 16 << 10);
    EXPECT_EQ(latest.ToStrings(), (std::vector{Kilobyte(2997), Kilobyte(2998), Kilobyte(2999)}));
  }
}

TEST(MemoryTest, StringsOutliveTheArraysThatTheyCameFrom) {
  static const CustomOp kShout(
      {.name = "shout", .kernel = [](const KernelCall& call) {
         call.outputs[0].Assign(NDArray::FromStrings({1}, {call.inputs[0].ToStrings()[0] + "!"}));
       }});
  const auto word = [](const char* text) { return NDArray::FromStrings({1}, {text}); };
  for (const Device device : {Device::kCpu, Device::kReference}) {
    Graph graph = Classifier();
    const SDVariable x = graph.Placeholder("word", DataType::kString, {1});
    const SDVariable chosen = Select(Equal(x, x), kShout.Apply({x})[0], x);
    const NDArray result =
        Session(graph, {.device = device}).Eval({{"word", word("once")}}, Concat({chosen, x}, 0));
    EXPECT_EQ(result.ToStrings(), (std::vector<std::string>{"once!", "once"}));

    const SDVariable last = graph.Variable("last", word("first"), {.trainable = false});
    graph.UpdateOnStep(last, x);
    Feeds batch = Examples(2);
    batch["word"] = word("second");
    Trainer(graph, graph.Get("loss"), Sgd{}, {.device = device}).Step(batch);
    batch.clear();
    EXPECT_EQ(last.value().ToStrings()[0], "second");
  }
}

}  // namespace
}  // namespace cotangent
