// When checkpoints are written, and which are kept. Internal.

#ifndef COTANGENT_TRAINING_FIT_CHECKPOINTS_H_
#define COTANGENT_TRAINING_FIT_CHECKPOINTS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>

#include "cotangent/serialization/ctg/base_model.h"
#include "cotangent/serialization/files/write_lock.h"
#include "cotangent/training/fit.h"

namespace cotangent {

class Checkpoints {
 public:
  // Claims the file. Throws if the options make no sense, or the file cannot be written or is in
  // use.
  Checkpoints(CheckpointOptions options, const Trainer& trainer);

  // Counts the intervals from now.
  void Start();

  bool IsDueAfterStep() const;
  bool IsDueAfterEpoch() const;
  void Save();

 private:
  std::filesystem::path Numbered(int64_t number) const;
  void FindNumbered();
  bool HoldsTheStart(int64_t number) const;
  void KeepNumbered();
  void FindBase();
  void Write(const std::filesystem::path& file) const;

  CheckpointOptions options_;
  const Trainer& trainer_;
  WriteLock lock_;
  std::optional<ctg::BaseModel> base_;
  std::set<int64_t> numbers_;  // Of those in the folder, less any that is spared.
  // The last number from before this run, and the variables that the run began from.
  int64_t last_earlier_ = 0;
  uint32_t start_ = 0;
  int64_t saved_at_step_ = 0;
  std::chrono::steady_clock::time_point saved_at_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_CHECKPOINTS_H_
