// A run that is broken off, saved and loaded gives the same file as one that is not.

#include <csignal>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using Ending = History::Ending;

class ResumeTest : public FileFixture, public testing::WithParamInterface<Device> {
 protected:
  // With all that has state: dropout, batch norm, schedules, accumulation and a loss scale.
  Trainer NewTrainer() {
    graph = Classifier({.noisy = true});
    const TrainingSettings settings = {
        .updater = Nadam{WithWarmup(3, ByEpoch(ExponentialDecay{0.05, 0.5}))},
        .accumulate = 2,
        .compute_type = DataType::kFloat16};
    return {graph, graph.Losses(), settings, {.device = GetParam()}};
  }

  Trainer Resumed() {
    graph = Load(Path("m.ctg"));
    return Trainer(graph, {.device = GetParam()});
  }

  // The options that a resumed run is given again.
  FitOptions Again() const {
    return {.validation = &held_out,
            .early_stopping = EarlyStopping{.patience = 9},
            .checkpoints = {.file = Path("m.ctg")},
            .show_progress = false};
  }

  Ending Start(std::vector<std::reference_wrapper<FitListener>> listeners = {},
               CheckpointOptions checkpoints = {}) {
    FitOptions options = Again();
    options.epochs = 3;
    options.batch_size = 8;
    options.seed = 9;
    options.listeners = std::move(listeners);
    if (!checkpoints.file.empty()) options.checkpoints = checkpoints;
    Trainer trainer = NewTrainer();
    return Fit(trainer, data, options).ending;
  }

  void ExpectToFinishAs(const std::string& unbroken) {
    Trainer trainer = Resumed();
    EXPECT_EQ(Fit(trainer, data, Again()).epochs.size(), 3);
    EXPECT_TRUE(Read(Path("m.ctg")) == unbroken);
  }

  std::string Unbroken() {
    EXPECT_EQ(Start(), Ending::kFinished);
    return Read(Path("m.ctg"));
  }

  Graph graph;
  ArrayData data{Examples(21)};
  ArrayData held_out{Examples(8, 2)};
};

COTANGENT_ON_EACH_DEVICE(ResumeTest);

TEST_P(ResumeTest, AfterASignalAtAnyBatch) {
  const std::string unbroken = Unbroken();
  for (int last = 1; last < 9; ++last) {
    SCOPED_TRACE(last);
    AfterEachStep interrupt([&, batches = 0](const FitStatus&) mutable {
      if (++batches == last) std::raise(last % 2 ? SIGINT : SIGTERM);
      return kContinue;
    });
    EXPECT_EQ(Start({interrupt}), Ending::kInterrupted);
    ExpectToFinishAs(unbroken);
  }
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);
}

TEST_P(ResumeTest, AfterAFitOfNoEpochs) {
  const std::string unbroken = Unbroken();
  AfterEachStep stop([](const FitStatus& status) { return status.epoch == 2 ? kStop : kContinue; });
  Start({stop});
  Trainer trainer = Resumed();
  Fit(trainer, data, {.epochs = 0, .checkpoints = {.file = Path("m.ctg")}});
  ExpectToFinishAs(unbroken);
}

TEST_P(ResumeTest, TheBestSoFarIsForgottenOnOtherData) {
  AfterEachStep stop([](const FitStatus& status) { return status.epoch == 3 ? kStop : kContinue; });
  Start({stop});
  held_out = ArrayData(
      {{"x", NDArray::Full({8, 4}, 9)}, {"labels", NDArray::Arange(8).Cast(DataType::kBool)}});
  Trainer trainer = Resumed();
  const History history = Fit(trainer, data, Again());
  const double last = history.epochs[2].at("validation_loss");
  ASSERT_GT(last, history.epochs[1].at("validation_loss"));
  EXPECT_NEAR(Evaluate(graph, held_out).at("loss"), last, 1e-5);
}

TEST_P(ResumeTest, AfterAFailure) {
  const std::string unbroken = Unbroken();
  AfterEachStep fail([](const FitStatus& status) {
    return status.epoch < 2 ? kContinue : throw Error(ErrorCode::kIo, "the power is off.");
  });
  EXPECT_REFUSED(Start({fail}), kIo, "the power is off.\nThe work so far is saved in");
  ExpectToFinishAs(unbroken);
}

TEST_P(ResumeTest, FromNumberedCheckpointsOfWhichFewAreKept) {
  const std::string unbroken = Unbroken();
  Write("m-1.ctg", "not ours");
  Start({}, {.file = Path("m.ctg"), .every_steps = 1, .keep_last = 2, .keep_every = 3});
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(folder()))
    names.insert(file.path().filename());
  EXPECT_THAT(names, testing::ElementsAre("m-1.ctg", "m.checkpoint-3.ctg", "m.checkpoint-5.ctg",
                                          "m.checkpoint-6.ctg", "m.ctg"));
  for (const char* name : {"m.checkpoint-3.ctg", "m.checkpoint-5.ctg"}) {
    rename(Path(name), Path("m.ctg"));
    ExpectToFinishAs(unbroken);
  }
}

TEST_P(ResumeTest, TheInterruptedEpochIsTheFirstOfThoseAskedForAndStartsAgainOnOtherData) {
  AfterEachStep stop([](const FitStatus&) { return kStop; });
  Start({stop});
  for (const auto& [rows, steps] : {std::pair(21, 2), {20, 3}}) {
    Trainer trainer = Resumed();
    AfterEachStep count([&, seen = 0](const FitStatus& status) mutable {
      EXPECT_EQ(status.rows_done == status.rows, ++seen == steps);
      return kContinue;
    });
    Fit(trainer, data.Slice({0, rows}),
        {.epochs = 1, .show_progress = false, .listeners = {count}});
    EXPECT_EQ(trainer.epochs_done(), 1);
  }
}

TEST_P(ResumeTest, NonFiniteWeightsDoNotReplaceACheckpoint) {
  const std::string good = Unbroken();
  AfterEachStep ruin([&](const FitStatus&) {
    graph.Get("b1").SetValue(Array("[0, inf, 0]"));
    return kStop;
  });
  EXPECT_THAT(Refusal([&] { Start({ruin}); }), HasSubstr("training has diverged"));
  EXPECT_TRUE(Read(Path("m.ctg")) == good);
}

// At an x of 1e30 the loss and the weight stay finite, but Adam's square of the gradient does not.
struct Slope {
  Graph graph;
  SDVariable w = graph.Variable("w", Array("1"));
  SDVariable loss = Sum(graph.Placeholder("x", DataType::kFloat32, {"batch"}) * w);
  NDArray x = Array("[1]");
  ArrayData data{Feeds{{"x", x}}};
};

TEST_P(ResumeTest, NonFiniteUpdaterStateDoesNotReplaceACheckpoint) {
  Slope model;
  Trainer trainer(model.graph, model.loss, Adam{}, {.device = GetParam()});
  const FitOptions options = {.checkpoints = {.file = Path("m.ctg")}, .show_progress = false};
  Fit(trainer, model.data, options);
  const std::string good = Read(Path("m.ctg"));
  model.x.Fill(1e30);
  EXPECT_REFUSED(Fit(trainer, model.data, options), kNumerical,
                 R"(would make the updater's "adam/v" for "w" non-finite)");
  EXPECT_TRUE(Read(Path("m.ctg")) == good);
}

TEST_P(ResumeTest, TheBestWeightsAreSavedAndTrainOnAfterAnEpochOfRefusedSteps) {
  Slope model;
  Trainer trainer(model.graph, model.loss, Adam{0.25}, {.device = GetParam()});
  AfterEachStep ruin([&](const FitStatus&) {
    model.x.Fill(1e30);
    return kContinue;
  });
  const FitOptions options = {.epochs = 2,
                              .early_stopping = EarlyStopping{.monitor = "loss"},
                              .checkpoints = {.file = Path("m.ctg")},
                              .show_progress = false,
                              .listeners = {ruin}};
  EXPECT_REFUSED(Fit(trainer, model.data, options), kNumerical, "The work so far is saved");
  Trainer resumed = Resumed();
  for (Trainer* either : {&trainer, &resumed}) {
    EXPECT_TRUE(IsClose(either->graph().Get("w").value(), "0.75"));
    either->Step({{"x", Array("[1]")}});
    EXPECT_TRUE(IsClose(either->graph().Get("w").value(), "0.5"));
  }
}

}  // namespace
}  // namespace cotangent
