#include "cotangent/training/fit/progress_bar.h"

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

// The second of three epochs of 100 rows, in batches of 40, 40 and 20, at five rows a second.
std::string Shown(int columns) {
  Line model;
  Trainer trainer(model.graph, model.loss, Sgd{});
  const History history = {.epochs = {{{"validation_loss", 2e-5}, {"validation_mcc", 1}}}};
  FitStatus status = {
      .trainer = trainer, .history = history, .epoch = 2, .last_epoch = 3, .rows = 100, .loss = 1};
  std::ostringstream out;
  ProgressBar::Seconds now(1000);
  ProgressBar bar({&out, out, [&] { return columns; }, [&] { return now; }});
  bar.OnStart(status);
  bar.OnEpochStart(status);
  for (const int rows : {40, 40, 20}) {
    now += ProgressBar::Seconds(rows / 5);
    status.rows_done += rows;
    status.mean_loss += 0.5;
    bar.OnStep(status);
  }
  bar.OnEpochEnd(status);
  return out.str();
}

TEST(ProgressBarTest, RedrawsOneLineOnATerminal) {
  EXPECT_EQ(Shown(80),
            "\repoch 2/3 [######..........]  40%  loss 0.5000  5 rows/s  0:32 left\033[K"
            "\repoch 2/3 [############....]  80%  loss 1.0000  5 rows/s  0:24 left\033[K"
            "\repoch 2/3 [################] 100%  loss 1.5000  5 rows/s  0:20 left  "
            "validation_loss 2.000e-05\033[K\n");
  EXPECT_THAT(Shown(12), testing::StartsWith("\repoch 2/3 [\033[K\r"));
}

TEST(ProgressBarTest, WritesFewPlainLinesToALog) {
  EXPECT_EQ(Shown(0),
            "epoch 2/3  80%  loss 1.0000  5 rows/s  0:24 left\n"
            "epoch 2/3 100%  loss 1.5000  5 rows/s  0:20 left  validation_loss 2.000e-05\n");
}

}  // namespace
}  // namespace cotangent
