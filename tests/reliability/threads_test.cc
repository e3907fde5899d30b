// Eight threads on one model. `./dev sanitize tsan` is what these are for.

#include <thread>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

void OnEightThreads(const std::function<void(int)>& body) {
  std::array<std::jthread, 8> threads;
  for (int i = 0; i < 8; ++i) threads[i] = std::jthread(body, i);
}

TEST(ThreadsTest, RunsGiveTheBitsOfOneThreadWhilePlansComeAndGo) {
  Graph graph = Classifier({.noisy = true});
  const SDVariable logits = graph.Get("logits");
  const auto step = [](const auto& state, const auto& row) {
    return ScanResult{{Tanh(state[0] + row[0])}};
  };
  const SDVariable folded = Scan({Full(graph, {3}, 0)}, {logits}, step).state[0];
  const std::vector<SDVariable> outputs = {logits, folded, Gradient(folded, graph.Get("w0"))};
  const Feeds all = Examples(12);
  std::vector<std::vector<NDArray>> expected(12);
  for (int i = 0; i < 12; ++i)
    expected[i] = Session(graph, {.threads = 1}).Eval(Rows(all, {i}), outputs);

  const Session shared(graph, {.threads = 1, .cached_plans = 4});
  OnEightThreads([&](int thread) {
    for (int run = 0; run < 24; ++run) {
      const int i = (thread + run) % 12;
      const std::vector<NDArray> results = shared.Eval(Rows(all, {i}), outputs);
      for (size_t k = 0; k < outputs.size(); ++k)
        EXPECT_TRUE(Identical(results[k], expected[i][k]));
    }
  });
}

TEST(ThreadsTest, TrainingIsNotDisturbedByThoseWhoRunSaveAndCopyTheModel) {
  const ArrayData data(Examples(64));
  const auto fit = [&](Trainer& trainer) {
    Fit(trainer, data, {.epochs = 20, .batch_size = 8, .show_progress = false});
  };
  Graph alone = Classifier({.noisy = true});
  Trainer undisturbed(alone, alone.Get("loss"), Adam{}, {.threads = 1});
  fit(undisturbed);

  Graph graph = Classifier({.noisy = true});
  Trainer trainer(graph, graph.Get("loss"), Adam{}, {.threads = 1});
  OnEightThreads([&](int thread) {
    if (thread == 0) return fit(trainer);
    for (int round = 0; round < 10; ++round) {
      const Graph copy = thread % 2 ? Reloaded(graph) : graph.Clone();
      EXPECT_GT(Evaluate(thread < 4 ? copy : graph, data).at("loss"), 0);
      EXPECT_GE(trainer.steps_taken(), 0);
    }
  });
  EXPECT_TRUE(Serialize(graph) == Serialize(alone));
}

}  // namespace
}  // namespace cotangent
