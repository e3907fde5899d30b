// When checkpoints are written, and which are kept. Internal.

#ifndef COTANGENT_TRAINING_FIT_CHECKPOINTS_H_
#define COTANGENT_TRAINING_FIT_CHECKPOINTS_H_

#include <chrono>
#include <cstdint>
#include <set>

#include "cotangent/training/fit.h"

namespace cotangent {

class Checkpoints {
 public:
  // Throws if the options make no sense, or the file cannot be written.
  Checkpoints(CheckpointOptions options, const Trainer& trainer);

  // Each saves one if it is due.
  void AfterStep();
  void AfterEpoch();

  // Throws if a variable or its updater's state has become NaN or infinite, which must not replace
  // a good file.
  void Save();

 private:
  std::filesystem::path Numbered(int64_t number) const;
  void KeepNumbered();

  CheckpointOptions options_;
  const Trainer& trainer_;
  std::set<int64_t> numbers_;           // Of those in the folder.
  std::set<std::string> never_finite_;  // Such as a mask with infinities.
  int64_t saved_at_step_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_CHECKPOINTS_H_
