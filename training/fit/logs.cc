#include "cotangent/training/fit/logs.h"

#include <utility>

#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

TensorBoardOptions Checked(TensorBoardOptions options) {
  CheckSetting("tensorboard/every_steps", options.every_steps, kCount);
  return options;
}

}  // namespace

CsvLog::CsvLog(std::filesystem::path file) : file_(std::move(file)) { CheckWritable(file_); }

// The whole file is replaced, so short epochs do not each get a save.
auto CsvLog::OnEpochEnd(const FitStatus& status) -> Verdict {
  if (std::chrono::steady_clock::now() - saved_at_ >= std::chrono::seconds(1)) {
    SaveHistory(status.history, file_);
    saved_at_ = std::chrono::steady_clock::now();
  }
  return Verdict::kContinue;
}

TensorBoardLog::TensorBoardLog(TensorBoardOptions options, const Trainer& trainer)
    : options_(Checked(std::move(options))),
      last_step_(trainer.steps_taken()),
      file_(options_.folder, last_step_ + 1) {}

auto TensorBoardLog::OnStep(const FitStatus& status) -> Verdict {
  const int64_t step = status.trainer.steps_taken();
  if (std::exchange(last_step_, step) != step && step % options_.every_steps == 0 && status.loss) {
    file_.AddScalar("step/loss", step, *status.loss);
    file_.AddScalar("step/learning_rate", step, status.trainer.learning_rate());
    file_.Flush();
  }
  return Verdict::kContinue;
}

auto TensorBoardLog::OnEpochEnd(const FitStatus& status) -> Verdict {
  for (const auto& [name, value] : status.history.epochs.back()) {
    if (name != "step") file_.AddScalar("epoch/" + name, last_step_, value);
  }
  if (options_.histograms) {
    for (const SDVariable& weight : status.trainer.graph().TrainableVariables()) {
      file_.AddHistogram("weights/" + weight.name(), last_step_, weight.value());
    }
  }
  file_.Flush();
  return Verdict::kContinue;
}

}  // namespace cotangent
