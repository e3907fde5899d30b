#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using Ending = History::Ending;

class FitTest : public FileFixture {
 protected:
  History Quietly(FitOptions options) {
    options.show_progress = false;
    return Fit(trainer, ArrayData(arrays), options);
  }

  Graph graph = Classifier({.noisy = true});
  Trainer trainer{graph, graph.Get("loss"), Adam{ByEpoch(ExponentialDecay{0.03, 0.9})}};
  Feeds arrays = Examples(200);
  ArrayData held_out{Examples(100, 2)};
  ClassificationEvaluation classes;
};

TEST_F(FitTest, LearnsAndReportsEachEpoch) {
  ClassificationEvaluation seen;
  const History history = Quietly({.epochs = 10,
                                   .validation = &held_out,
                                   .validate_every = 5,
                                   .metrics = {{classes, "logits", "labels"}},
                                   .training_metrics = {{seen, "logits", "labels"}},
                                   .history_file = Path("h.csv")});
  ASSERT_EQ(history.epochs.size(), 10);
  const Figures& last = history.epochs.back();
  EXPECT_EQ(history.ending, Ending::kFinished);
  EXPECT_EQ(last.at("step"), 70);
  EXPECT_DOUBLE_EQ(last.at("learning_rate"), 0.03 * std::pow(0.9, 9));
  EXPECT_LT(last.at("loss"), history.epochs[0].at("loss") / 2);
  EXPECT_GT(last.at("validation_accuracy"), 0.85);
  EXPECT_EQ(last.at("accuracy"), seen.Accuracy());
  EXPECT_EQ(seen.rows(), 200);
  EXPECT_FALSE(history.epochs[8].contains("validation_loss"));
  EXPECT_THAT(Read(Path("h.csv")),
              testing::StartsWith("epoch,step,loss,learning_rate,skipped,accuracy,f1,mcc,"));
  EXPECT_THAT(Read(Path("h.csv")), HasSubstr(",,,,,\n2,14,"));
}

TEST_F(FitTest, EvaluateIsInferenceOverAllRowsAndChangesNothing) {
  Quietly({});
  const std::string before = Serialize(graph);
  const double expected = Session(graph).Eval(Examples(100, 2), graph.Get("loss")).Item();
  EXPECT_NEAR(Evaluate(graph, held_out, {.batch_size = 7}).at("loss"), expected, 1e-6);
  EXPECT_TRUE(Serialize(graph) == before);

  const ArrayData renamed({{"x", arrays["x"]}, {"truth", arrays["labels"]}});
  EXPECT_FALSE(
      Evaluate(graph, renamed, {.metrics = {{classes, "logits", "truth"}}}).contains("loss"));
  EXPECT_EQ(classes.rows(), 200);
  EXPECT_REFUSED(Evaluate(graph, renamed), kInvalidArgument, "need a feed for \"labels\"");
}

TEST_F(FitTest, AnEpochsLastBatchEndsAnAccumulation) {
  Graph whole = Classifier({.dtype = DataType::kFloat64});
  Graph parts = whole.Clone();
  Trainer large(whole, whole.Losses(), {});
  Trainer small(parts, parts.Losses(), {.accumulate = 4});
  Fit(large, ArrayData(arrays), {.epochs = 2, .batch_size = 120, .show_progress = false});
  Fit(small, ArrayData(arrays), {.epochs = 2, .batch_size = 30, .show_progress = false});
  EXPECT_TRUE(AllClose(Flat(parts), Flat(whole), {1e-10, 1e-13}));
}

TEST_F(FitTest, SkipsABatchWithANonFiniteLossAndSaysSo) {
  arrays["x"].Set({40, 0}, INFINITY);
  testing::internal::CaptureStderr();
  const Figures epoch = Quietly({.shuffle = false}).epochs.at(0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("skipped the batch of rows [32, 33, "));
  EXPECT_EQ(epoch.at("skipped"), 1);
  EXPECT_EQ(epoch.at("step"), 6);
  EXPECT_TRUE(std::isfinite(epoch.at("loss")));
}

TEST_F(FitTest, ARunThatHasDivergedStopsAndKeepsTheLastGoodCheckpoint) {
  AfterEachStep ruin([&](const FitStatus& status) {
    if (status.epoch == 2 && status.rows_done == 32) graph.Get("b1").SetValue(Array("[inf, 0, 0]"));
    return kContinue;
  });
  EXPECT_REFUSED(Quietly({.epochs = 5,
                          .checkpoints = {.file = Path("m.ctg"), .every_epochs = 1},
                          .listeners = {ruin}}),
                 kNumerical, "epoch 2: training has diverged");
  EXPECT_TRUE(std::isfinite(Evaluate(Load(Path("m.ctg")), held_out).at("loss")));
}

TEST_F(FitTest, ASkippedLastBatchStillEndsAnAccumulation) {
  arrays["x"].Set({199, 0}, NAN);
  trainer = Trainer(graph, graph.Losses(), {.accumulate = 100});
  EXPECT_EQ(Quietly({.shuffle = false}).epochs.at(0).at("step"), 1);
}

TEST_F(FitTest, ADivergedRunSavesItsBestWeightsAndItsHistory) {
  AfterEachStep ruin([&](const FitStatus& status) {
    if (status.epoch == 3) graph.Get("b1").SetValue(Array("[inf, 0, 0]"));
    return kContinue;
  });
  EXPECT_REFUSED(Quietly({.epochs = 5,
                          .validation = &held_out,
                          .early_stopping = EarlyStopping{},
                          .checkpoints = {.file = Path("m.ctg")},
                          .history_file = Path("h.csv"),
                          .listeners = {ruin}}),
                 kNumerical, "is saved in");
  EXPECT_LT(Evaluate(Load(Path("m.ctg")), held_out).at("loss"), 1);
  EXPECT_THAT(Read(Path("h.csv")), HasSubstr("\n2,14,"));
}

TEST_F(FitTest, AnotherUpdaterKeepsTheBatchSize) {
  Quietly({.batch_size = 100});
  trainer = Trainer(graph, graph.Get("loss"), Sgd{});
  EXPECT_EQ(Quietly({}).epochs.back().at("step"), 2);
}

TEST_F(FitTest, StopsIfNoBatchHasAFiniteLoss) {
  arrays["x"].Fill(NAN);
  EXPECT_REFUSED(Quietly({.epochs = 9}), kNumerical, "epoch 1: 7 batch(es) in a row were refused");
  EXPECT_REFUSED(Quietly({.batch_size = 1}), kNumerical, "100 batch(es) in a row");
}

TEST_F(FitTest, StopsEarlyAndRestoresTheBest) {
  const ArrayData misleading({{"x", arrays["x"] * -1}, {"labels", arrays["labels"]}});
  const History history = Quietly(
      {.epochs = 50, .validation = &misleading, .early_stopping = EarlyStopping{.patience = 2}});
  EXPECT_EQ(history.ending, Ending::kStoppedEarly);
  ASSERT_EQ(history.epochs.size(), 3);
  EXPECT_EQ(Evaluate(graph, misleading, {.batch_size = 32}).at("loss"),
            history.epochs[0].at("validation_loss"));

  const EarlyStopping rising = {
      .monitor = "step", .maximize = true, .patience = 2, .min_delta = 10};
  EXPECT_EQ(Quietly({.epochs = 6, .early_stopping = rising}).ending, Ending::kFinished);
}

TEST_F(FitTest, ListenersAreCalledInOrder) {
  struct Diary final : FitListener {
    void OnStart(const FitStatus&) override { text += '<'; }
    void OnEpochStart(const FitStatus& status) override { text += std::to_string(status.epoch); }
    Verdict OnStep(const FitStatus&) override {
      text += '.';
      return kContinue;
    }
    Verdict OnEpochEnd(const FitStatus& status) override {
      text += ';';
      return status.history.epochs.size() == 2 ? kStop : kContinue;
    }
    void OnEnd(const FitStatus&) override { text += '>'; }
    std::string text;
  } diary;
  EXPECT_EQ(Quietly({.epochs = 3, .batch_size = 100, .listeners = {diary}}).ending,
            Ending::kStoppedByListener);
  Quietly({.listeners = {diary}});
  EXPECT_EQ(diary.text, "<1..;2..;><3..;>");
}

TEST_F(FitTest, RefusesBadOptionsAndDataBeforeTheFirstStep) {
  const std::string before = Serialize(graph);
  const auto expect_refused = [&](const FitOptions& options, const char* cause) {
    EXPECT_THAT(Refusal([&] { Quietly(options); }), HasSubstr(cause));
    EXPECT_TRUE(Serialize(graph) == before) << cause;
  };
  Feeds bad = Examples(100);
  bad["labels"].Set({99}, -1);
  const ArrayData bad_labels(bad);
  const ArrayData too_wide({{"x", NDArray::Ones({5, 5})}, {"labels", NDArray::Zeros({5})}});
  Write("file", "");

  expect_refused({.epochs = -1}, "epochs");
  expect_refused({.batch_size = 0}, "batch_size");
  expect_refused({.batch_size = 201, .drop_last = true}, "no whole batch");
  expect_refused({.validation = &bad_labels},
                 R"(the validation data: row 99 of "labels" has the label -1)");
  expect_refused({.validation = &too_wide}, "[5, 5]");
  expect_refused({.validation = &held_out, .metrics = {{classes, "logitz", "labels"}}}, "logitz");
  expect_refused({.metrics = {{classes, "logits", "labels"}}}, "no validation data");
  expect_refused({.early_stopping = EarlyStopping{}}, "Is there validation data?");
  expect_refused({.checkpoints = {.file = Path("absent/m.ctg")}}, "absent/m.ctg");
  expect_refused({.history_file = folder()}, "a folder");
  expect_refused({.tensorboard = {.folder = Path("file/logs")}}, "file/logs");
  arrays["labels"].Set({199}, 3);
  expect_refused({}, R"(row 199 of "labels" has the label 3, which is out of range)");
  arrays = Rows(arrays, {0, 0});
  expect_refused({}, "no rows");
}

TEST_F(FitTest, HeadingsOfAHistoryStayText) {
  SaveHistory({.epochs = {{{"epoch", 1}, {"a,\"b\"", 0.1}, {"=x", NAN}}}}, Path("h.csv"));
  EXPECT_EQ(Read(Path("h.csv")),
            "epoch,step,loss,learning_rate,skipped,'=x,\"a,\"\"b\"\"\"\n1,,,,,nan,0.1\n");
}

TEST_F(FitTest, AMetricDoesNotLoseAFigureToABuiltInOne) {
  struct OwnLoss : Evaluation {
    Figures Summary() const override { return {{"loss", 7}}; }
    void Count(const Batch&) override {}
    void Clear() override {}
  } own;
  EXPECT_REFUSED(Quietly({.training_metrics = {{own, "logits", "labels"}}}), kAlreadyExists,
                 R"(two figures are named "loss")");
  EXPECT_EQ(Quietly({.training_metrics = {{own, "logits", "labels", "", "own_"}}})
                .epochs.back()
                .at("own_loss"),
            7);
}

TEST_F(FitTest, AMetricsPrefixStaysInOneCellOfText) {
  const std::vector<std::pair<std::string, std::string>> cells = {
      {"a,b_", "\"a,b_f1\""}, {"a\"b_", "\"a\"\"b_f1\""}, {"a\nb_", "\"a\nb_f1\""},
      {"=A1+", "'=A1+f1"},    {"@a\r_", "\"'@a\r_f1\""},  {"\n=A1+", "\"'\n=A1+f1\""}};
  for (const auto& [prefix, cell] : cells) {
    Quietly({.training_metrics = {{classes, "logits", "labels", "", prefix}},
             .history_file = Path("h.csv")});
    EXPECT_THAT(Read(Path("h.csv")), HasSubstr(',' + cell + ','));
  }
}

}  // namespace
}  // namespace cotangent
