// Updaters, schedules, regularisation and clipping, held to PyTorch.

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using UpdatersTest = DeviceTest;
COTANGENT_ON_EACH_DEVICE(UpdatersTest);

std::vector<std::pair<std::string, TrainingSettings>> GoldenRows() {
  const Sgd sgd = {0.1};
  std::vector<std::pair<std::string, TrainingSettings>> rows = {
      {"sgd, odd", {Sgd{0.1, 0.8}}},
      {"nesterov, odd", {Nesterov{0.1, 0.5}}},
      {"adam, odd", {Adam{0.05, 0.5, 0.75, 0.125}}},
      {"adamw, odd", {AdamW{0.05, 0.5, 0.75, 0.125}}},
      {"amsgrad, odd", {AmsGrad{0.05, 0.5, 0.75, 0.125}}},
      {"adabelief, odd", {AdaBelief{0.05, 0.5, 0.75, 0.125}}},
      {"adamax, odd", {AdaMax{0.05, 0.5, 0.75, 0.125}}},
      {"nadam, odd", {Nadam{0.05, 0.5, 0.75, 0.125}}},
      {"adagrad, odd", {AdaGrad{0.2, 0.1, 0.5}}},
      {"rmsprop, odd", {RmsProp{0.05, 0.7, 0.1, 0.5, true}}},
      {"adadelta, odd", {AdaDelta{0.5, 0.6, 0.01}}},
      {"l1", {sgd, {.l1 = 0.05}}},
      {"l2", {Adam{0.1}, {.l2 = 0.3}}},
      {"weight decay", {Nadam{0.1}, {.weight_decay = 0.3}}},
      {"weight decay", {Nadam{0.1}, {.weight_decay = 0.03, .decay_with_rate = false}}},
      {"maximize", {.updater = Adam{0.1}, .regularization = {.l2 = 0.3}, .maximize = true}},
      {"clip norm", {.updater = sgd, .clip = {.norm = 1.5}}},
      {"clip value", {.updater = sgd, .clip = {.value = 0.5}}},
      {"groups",
       {.updater = AdamW{.learning_rate = 0.1, .weight_decay = 0.2},
        .groups =
            {{.weights = {"b*"}, .learning_rate_scale = 3, .regularization = Regularization{}}}}},
      {"groups",
       {.updater = sgd,
        .groups = {{{"b"}, Adam{0.3}}, {{"*"}, AdamW{.learning_rate = 0.1, .weight_decay = 0.2}}}}},
      {"exponential", {Sgd{ExponentialDecay{0.1, 0.8}}}},
      {"step", {Sgd{StepDecay{0.1, 0.5, 5}}}},
      {"polynomial", {Sgd{PolynomialDecay{0.1, 9, 2}}}},
      {"cosine", {Sgd{CosineDecay{0.1, 12, 0.01}}}},
      {"restarts", {Sgd{CosineDecay{.initial = 0.1, .length = 5, .restarts = true}}}},
      {"piecewise", {Sgd{Piecewise{{{0, 0.1}, {3, 0.05}, {7, 0.025}}}}}},
      {"cycle", {Sgd{Cycle{0.02, 0.1, 8}}}},
      {"warmup", {Sgd{WithWarmup(4, 0.1)}}},
  };
  for (const char* name : {"sgd", "nesterov", "adam", "adamw", "amsgrad", "adabelief", "adamax",
                           "nadam", "adagrad", "rmsprop", "adadelta", "noop"}) {
    rows.emplace_back(name, TrainingSettings{ParseUpdater(name)});
  }
  return rows;
}

// The second half is trained from a file, by what that records.
TEST_P(UpdatersTest, MatchPyTorchAcrossASave) {
  for (const auto& [name, settings] : GoldenRows()) {
    Line model;
    Trainer first(model.graph, model.loss, settings, options());
    for (int step = 0; step < 6; ++step) first.Step(model.batch);
    Graph loaded = Reloaded(model.graph);
    Trainer second(loaded, options());
    for (int step = 0; step < 6; ++step) second.Step(model.batch);
    EXPECT_TRUE(IsClose(Flat(loaded), Golden("optimizers", name), {1e-11, 0})) << name;
  }
}

TEST_P(UpdatersTest, SchedulesByEpochMoveWhenAnEpochEnds) {
  Graph graph;
  const SDVariable w = graph.Variable("w", ParseArray("0"));
  const Sgd sgd = {ByEpoch(ExponentialDecay{8, 0.5}), ByEpoch(Piecewise{{{0, 0}, {2, 0.5}}})};
  Trainer trainer(graph, -w, sgd, options());
  for (const double expected : {16.0, 24.0, 24 + 2 * 1.5 + 2 * 1.75}) {
    trainer.Step({});
    trainer.Step({});
    trainer.EndEpoch();
    EXPECT_EQ(w.value().Item(), expected);
  }
  EXPECT_EQ(trainer.learning_rate(), 1);
  EXPECT_EQ(trainer.epochs_done(), 3);
}

TEST_P(UpdatersTest, ANewRateKeepsTheState) {
  Line changed;
  Line scheduled;
  Trainer by_hand(changed.graph, changed.loss, Adam{0.1}, options());
  Trainer by_plan(scheduled.graph, scheduled.loss, Adam{Piecewise{{{0, 0.1}, {2, 0.03}}}},
                  options());
  for (int step = 0; step < 4; ++step) {
    if (step == 2) by_hand.SetLearningRate(0.03);
    EXPECT_REFUSED(by_hand.SetLearningRate(-1), kInvalidArgument, "learning_rate");
    EXPECT_DOUBLE_EQ(by_hand.Step(changed.batch), by_plan.Step(scheduled.batch));
  }
  EXPECT_EQ(std::get<Adam>(RecordedSettings(changed.graph)->updater).learning_rate.At(0), 0.03);
}

TEST_P(UpdatersTest, ThePenaltyIsWhatRegularisationWouldAddToTheLoss) {
  Line model;
  const TrainingSettings settings = {
      Sgd{}, {.l1 = 2, .l2 = 3, .weight_decay = 1}, {{{"b"}, {}, 1, Regularization{.l1 = 8}}}};
  EXPECT_EQ(Trainer(model.graph, model.loss, settings, options()).Penalty(),
            2 * 3.5 + 4 * 5.25 / 2 + 8 * 0.25);
}

TEST(SchedulesTest, FollowTheirFormulas) {
  EXPECT_DOUBLE_EQ(Schedule(InverseDecay{6, 0.5, 2}).At(2), 1.5);
  EXPECT_DOUBLE_EQ(Schedule(SigmoidCurve{2, -1, 5}).At(5), 1);
  EXPECT_DOUBLE_EQ(Schedule(SigmoidCurve{2, -1, 5}).At(6), 2 / (1 + std::exp(1)));
  EXPECT_DOUBLE_EQ(Schedule(PolynomialDecay{5, 4, 1, 1}).At(3), 2);
  EXPECT_DOUBLE_EQ(Schedule(CosineDecay{5, 4, 1}).At(100), 1);
  EXPECT_DOUBLE_EQ(Schedule(Cycle{1, 3, 10, 4, 0.5}).At(19), 0.125);
  EXPECT_DOUBLE_EQ(WithWarmup(4, ByEpoch(StepDecay{8, 0.5, 2})).At(0, 5), 0.5);
}

TEST(SettingsTest, BadOnesAreRefusedAndChangeNothing) {
  Line model;
  Trainer(model.graph, model.loss, Adam{}).Step(model.batch);
  const std::string before = Serialize(model.graph);
  const std::vector<std::pair<TrainingSettings, std::string>> rows = {
      {{Adam{-1}}, "updater/learning_rate must be finite and at least 0, not -1"},
      {{Sgd{NAN}}, "learning_rate"},
      {{Sgd{0.1, 1}}, "momentum must be at least 0 and below 1"},
      {{RmsProp{.alpha = 1}}, "alpha"},
      {{AdamW{.weight_decay = -1}}, "weight_decay"},
      {{Adam{CosineDecay{.initial = 1}}}, "learning_rate/length must be at least 1"},
      {{Adam{Piecewise{{{5, 0.1}}}}}, "a value from 0 on"},
      {{Adam{Cycle{0, 1, 5, 4}}}, "2 more than the annealing"},
      {{Adam{WithWarmup(-1, 1)}}, "warmup"},
      {{.regularization = {.l2 = -1}}, "regularization/l2"},
      {{.groups = {{{"w"}, Sgd{-1}}}}, "groups/0/updater/learning_rate"},
      {{.updater = Sgd{}, .groups = {{{"bais"}}}}, "bais"},
      {{.groups = {{{"x"}}}}, "names no weight"},
      {{.clip = {.norm = 0}}, "clip/norm must be above 0"},
      {{.accumulate = 0}, "accumulate"},
      {{.compute_type = DataType::kInt8}, "bfloat16 or float16"},
  };
  for (const auto& [settings, cause] : rows) {
    EXPECT_THAT(Refusal([&] { Trainer(model.graph, model.loss, settings); }),
                testing::HasSubstr(cause));
    EXPECT_TRUE(Serialize(model.graph) == before) << cause;
  }
  EXPECT_REFUSED(ParseUpdater("lion"), kUnsupported, "adamw");
  EXPECT_EQ(NameOf(ParseUpdater("Nesterovs")), "nesterov");
}

}  // namespace
}  // namespace cotangent
