// Nothing that a run has achieved is lost by the next thing that a user does.

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "cotangent/tests/training/fixture.h"
#include "cotangent/tests/training/thread_ranks.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

class LostWorkTest : public FileFixture {
 protected:
  FitOptions Options(int64_t epochs = 3) const {
    return {.epochs = epochs,
            .batch_size = 4,
            .checkpoints = {.file = Path("run.ctg")},
            .show_progress = false};
  }

  // Trains a new model, and raises the signal after that many batches. Returns how many it took.
  int Train(FitOptions options, int batches = -1, int signal = SIGINT, double rate = 0.01) const {
    Graph graph = Classifier({.noisy = true});
    Trainer trainer(graph, graph.Losses().front(), Adam{rate});
    int seen = 0;
    AfterEachStep listener([&](const FitStatus&) {
      if (++seen == batches) std::raise(signal);
      return kContinue;
    });
    options.listeners = {listener};
    Fit(trainer, data, options);
    return seen;
  }

  void Resume(const fs::path& file, const FitOptions& options) const {
    Graph graph = Load(file);
    Trainer trainer(graph);
    Fit(trainer, data, options);
  }

  ArrayData data{Examples(20)};
};

TEST_F(LostWorkTest, TheSameRunGoesOnFromItsCheckpointAfterAnyOfTheSignals) {
  EXPECT_EQ(Train(Options()), 15);
  const std::string unbroken = Read(Path("run.ctg"));
  EXPECT_EQ(Train(Options(), 7, SIGHUP), 7);
  EXPECT_EQ(Train(Options(), 2, SIGTERM), 2);
  EXPECT_EQ(Train(Options()), 6);
  EXPECT_TRUE(Read(Path("run.ctg")) == unbroken);
}

TEST_F(LostWorkTest, AnUnfinishedRunOfAnotherKindIsNotReplacedUnasked) {
  Train(Options(), 7);
  const std::string unfinished = Read(Path("run.ctg"));
  EXPECT_REFUSED(Train(Options(), -1, SIGINT, 0.02), kAlreadyExists, "an unfinished run of 7 step");
  FitOptions other = Options();
  other.seed = 5;
  EXPECT_REFUSED(Train(other), kAlreadyExists, "--restart");
  const NDArray label = data.arrays().at("labels").At(3);
  label.Fill((label.Item<int64_t>() + 1) % 3);
  EXPECT_REFUSED(Train(Options()), kAlreadyExists, "other settings or data");
  EXPECT_TRUE(Read(Path("run.ctg")) == unfinished);
  other.checkpoints.restart = true;
  EXPECT_EQ(Train(other), 15);
}

TEST_F(LostWorkTest, RanksGoOnFromTheCheckpointThatRankZeroSees) {
  const auto train = [&](int batches) {
    return OnRanks(2, [&](const Rank& rank) {
      Graph graph = Classifier();
      Trainer trainer(graph, graph.Losses().front(), Adam{});
      trainer.Distribute(rank);
      int seen = 0;
      AfterEachStep listener([&](const FitStatus&) {
        if (++seen == batches && rank->rank() == 0) std::raise(SIGINT);
        return kContinue;
      });
      FitOptions options = Options();
      options.listeners = {listener};
      if (rank->rank() > 0) options.checkpoints.file = Path("unseen.ctg");
      Fit(trainer, data, options);
      return std::pair(seen, Flat(graph));
    })[1];
  };
  const auto [all, unbroken] = train(-1);
  const int first = train(4).first;
  const auto [rest, resumed] = train(-1);
  EXPECT_EQ(first + rest, all);
  EXPECT_TRUE(Identical(resumed, unbroken));
}

TEST_F(LostWorkTest, NumberedCheckpointsStandAloneAndTheStartIsSpared) {
  FitOptions options = Options();
  options.checkpoints.every_epochs = 1;
  options.checkpoints.keep_last = 3;
  Train(options);
  const std::string first = Read(Path("run.checkpoint-1.ctg"));
  const std::string third = Read(Path("run.checkpoint-3.ctg"));
  std::ofstream(Path("run.ctg"), std::ios::binary) << first;
  EXPECT_TRUE(Read(Path("run.checkpoint-3.ctg")) == third);
  Resume(Path("run.ctg"), options);
  EXPECT_TRUE(Read(Path("run.checkpoint-1.ctg")) == first);
  EXPECT_FALSE(fs::exists(Path("run.checkpoint-2.ctg")));
}

TEST_F(LostWorkTest, AResumedRunStopsEarlyAsItWasAskedTo) {
  const ArrayData held_out(Examples(8, /*seed=*/3));
  FitOptions options = Options(50);
  options.validation = &held_out;
  options.early_stopping = {.maximize = true, .patience = 4};
  Train(options);
  const std::string unbroken = Read(Path("run.ctg"));
  Train(options, 12);
  FitOptions plain = {.checkpoints = options.checkpoints, .show_progress = false};
  fs::copy_file(Path("run.ctg"), Path("interrupted.ctg"));
  plain.validation = &held_out;
  Resume(Path("run.ctg"), plain);
  EXPECT_TRUE(Read(Path("run.ctg")) == unbroken);

  // The first epoch is the best by that figure, and a run without it does not lose those weights.
  const NDArray best = Flat(Load(Path("run.ctg")));
  FitOptions unvalidated = plain;
  unvalidated.validation = nullptr;
  Resume(Path("interrupted.ctg"), unvalidated);
  EXPECT_FALSE(Identical(Flat(Load(Path("run.ctg"))), best));
  Resume(Path("run.ctg"), plain);
  EXPECT_TRUE(Identical(Flat(Load(Path("run.ctg"))), best));
}

TEST_F(LostWorkTest, AnotherUpdaterErasesNothingBeforeItsFirstStepAndNeverTheHistory) {
  Train(Options());
  Graph graph = Load(Path("run.ctg"));
  Trainer other(graph, graph.Losses().front(), Sgd{0.1, 0.9});
  other.SetLearningRate(0.2);
  EXPECT_FALSE(
      other.TryStep({{"x", NDArray::Full({1, 4}, NAN)}, {"labels", Examples(1).at("labels")}}));
  EXPECT_REFUSED(Fit(other, data, {.batch_size = 0}), kInvalidArgument, "batch_size");
  EXPECT_TRUE(Serialize(graph) == Read(Path("run.ctg")));

  const History history = Fit(other, data, Options(1));
  ASSERT_EQ(history.epochs.size(), 4);
  EXPECT_EQ(history.epochs.back().at("epoch"), 4);
  EXPECT_EQ(Trainer(graph).steps_taken(), 5);
}

TEST_F(LostWorkTest, ASecondRunOnOneFileIsRefused) {
  Graph graph = Classifier();
  Trainer trainer(graph, graph.Losses().front(), Adam{});
  fs::create_symlink("run.ctg", Path("link.ctg"));
  AfterEachStep listener([&](const FitStatus&) {
    FitOptions second = Options();
    second.checkpoints.file = Path("link.ctg");
    EXPECT_REFUSED(Train(second), kAlreadyExists, "another run is writing it");
    return kStop;
  });
  FitOptions options = Options();
  options.listeners = {listener};
  Fit(trainer, data, options);
  EXPECT_EQ(Train(Options()), 15);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder()), {}), 2);
}

TEST_F(LostWorkTest, CopiesTakenFromAnotherThreadResumeToTheSameBits) {
  Graph graph = Classifier({.noisy = true});
  Trainer trainer(graph, graph.Losses(), {.accumulate = 2}, {.threads = 1});
  std::vector<Graph> copies;
  std::atomic<int> taken = 0;
  std::jthread copier;
  AfterEachStep listener([&](const FitStatus&) {
    if (copier.joinable()) return kContinue;
    copier = std::jthread([&](const std::stop_token& stop) {
      for (; !stop.stop_requested() && taken < 60; ++taken)
        copies.push_back(taken % 2 == 0 ? graph.Clone() : Reloaded(graph));
    });
    while (taken == 0) std::this_thread::yield();
    return kContinue;
  });
  constexpr int64_t kEpochs = 40;
  Fit(trainer, data,
      {.epochs = kEpochs, .batch_size = 4, .show_progress = false, .listeners = {listener}});
  copier = {};
  for (Graph& copy : copies) {
    Trainer again(copy, {.threads = 1});
    Fit(again, data, {.epochs = kEpochs - again.epochs_done(), .show_progress = false});
    EXPECT_TRUE(Identical(Flat(copy), Flat(graph)));
  }
}

TEST_F(LostWorkTest, ALastStepThatDivergesToFiniteWeightsLeavesTheOldFile) {
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Ones({4}));
  const SDVariable loss = Mean(Square(MatMul(graph.Placeholder("x", w.dtype(), {"batch", 4}), w)));
  Save(graph, Path("run.ctg"));
  const std::string before = Read(Path("run.ctg"));
  Trainer trainer(graph, loss, Sgd{1e30});
  EXPECT_REFUSED(Fit(trainer, data.Slice({0, 4}), Options(1)), kNumerical, "training has diverged");
  EXPECT_TRUE(Read(Path("run.ctg")) == before);
}

TEST_F(LostWorkTest, AMappedFileThatIsRewrittenEndsTheRunWithACheckpoint) {
  const Feeds rows = Examples(4000);
  for (const uintmax_t new_size : {0, 64'128}) {
    for (const auto& [name, array] : rows) SaveNpy(array, Path(name + ".npy"));
    fs::last_write_time(Path("x.npy"), fs::last_write_time(Path("x.npy")) - std::chrono::hours(1));
    Graph graph = Classifier();
    Trainer trainer(graph, graph.Losses().front(), Adam{});
    AfterEachStep listener([&](const FitStatus&) {
      std::ofstream(Path("x.npy"), std::ios::binary) << std::string(new_size, '\0');
      return kContinue;
    });
    FitOptions options = Options();
    options.checkpoints.restart = true;
    options.prefetch = false;
    options.listeners = {listener};
    EXPECT_REFUSED(
        Fit(trainer, ArrayData::Map({{"x", Path("x.npy")}, {"labels", Path("labels.npy")}}),
            options),
        kIo, "x.npy has been changed");
    EXPECT_TRUE(Identical(Flat(Load(Path("run.ctg"))), Flat(graph)));
    EXPECT_EQ(trainer.steps_taken(), 1);
  }
}

}  // namespace
}  // namespace cotangent
