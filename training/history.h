// What `Fit` reports, as it goes and in the end.

#ifndef COTANGENT_TRAINING_HISTORY_H_
#define COTANGENT_TRAINING_HISTORY_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/training/evaluation/evaluation.h"
#include "cotangent/training/trainer.h"

namespace cotangent {

// What `Fit` returns.
struct History {
  enum class Ending : uint8_t {
    kFinished,
    kStoppedEarly,       // By `EarlyStopping`.
    kStoppedByListener,  // After this and the next, another `Fit` goes on with the run.
    kInterrupted,        // By Ctrl-C, SIGTERM, SIGHUP or SIGXCPU.
  };

  // For each epoch, those of earlier runs too:
  //   "epoch" and "step"   how many epochs and updates were done at its end
  //   "loss"               the mean over its batches, weighted by rows
  //   "learning_rate"      of its first update
  //   "skipped"            how many batches were refused for a value that was not finite
  // Then the training metrics' figures, and those of validation with "validation_" before them.
  std::vector<Figures> epochs;
  Ending ending = Ending::kFinished;
};

// A header, and a row for each epoch. A cell is empty where an epoch lacks that figure. A heading
// that a spreadsheet would take for a formula gets a leading apostrophe.
void SaveHistory(const History& history, const std::filesystem::path& path);

// Where a run stands, as a `FitListener` is shown it.
struct FitStatus {
  Trainer& trainer;
  const History& history;
  // The one under way, and the last of the run. They count from 1, and go on from earlier runs.
  int64_t epoch = 0;
  int64_t last_epoch = 0;
  // Of this epoch, on all ranks together.
  int64_t rows_done = 0;
  int64_t rows = 0;
  int64_t skipped = 0;
  double mean_loss = 0;
  // Of the last batch. Nothing if that was skipped.
  std::optional<double> loss;
  // If it was skipped: its rows, and why its step was refused.
  std::string refusal;
};

// Is called as `Fit` goes, on every rank. If one call throws, `Fit` does.
class FitListener {
 public:
  enum class Verdict : uint8_t { kContinue, kStop };

  virtual ~FitListener() = default;

  // What `OnStep` will find in `Trainer::watched`: variables, and gradients as "NAME.grad".
  virtual std::vector<std::string> Watches() const { return {}; }

  // Once, and before each epoch.
  virtual void OnStart(const FitStatus& /*status*/) {}
  virtual void OnEpochStart(const FitStatus& /*status*/) {}
  // After each batch.
  virtual Verdict OnStep(const FitStatus& /*status*/) { return Verdict::kContinue; }
  // After validation. The epoch's figures are the last of the history.
  virtual Verdict OnEpochEnd(const FitStatus& /*status*/) { return Verdict::kContinue; }
  // Unless `Fit` throws.
  virtual void OnEnd(const FitStatus& /*status*/) {}

 protected:
  FitListener() = default;
  FitListener(const FitListener&) = default;
  FitListener& operator=(const FitListener&) = default;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_HISTORY_H_
