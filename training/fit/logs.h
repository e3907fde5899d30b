// The listeners that write a run's figures to files. Each refuses a bad path when it is made.
// Internal.

#ifndef COTANGENT_TRAINING_FIT_LOGS_H_
#define COTANGENT_TRAINING_FIT_LOGS_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "cotangent/serialization/tensorboard/event_file.h"
#include "cotangent/training/fit.h"

namespace cotangent {

class CsvLog final : public FitListener {
 public:
  explicit CsvLog(std::filesystem::path file);

  Verdict OnEpochEnd(const FitStatus& status) override;
  void OnEnd(const FitStatus& status) override { SaveHistory(status.history, file_); }

 private:
  std::filesystem::path file_;
  std::chrono::steady_clock::time_point saved_at_;
};

class TensorBoardLog final : public FitListener {
 public:
  TensorBoardLog(TensorBoardOptions options, const Trainer& trainer);

  Verdict OnStep(const FitStatus& status) override;
  Verdict OnEpochEnd(const FitStatus& status) override;

 private:
  TensorBoardOptions options_;
  int64_t last_step_;
  EventFile file_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_LOGS_H_
