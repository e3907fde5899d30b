// What becomes of an unfinished run that is already in the checkpoint's file. Internal.

#ifndef COTANGENT_TRAINING_FIT_UNFINISHED_RUN_H_
#define COTANGENT_TRAINING_FIT_UNFINISHED_RUN_H_

#include <cstdint>
#include <optional>

#include "cotangent/training/fit.h"
#include "cotangent/training/fit/run_record.h"

namespace cotangent {

struct RunStart {
  // Stays with the run through all resumptions, until it is finished.
  uint64_t identity = 0;
  // Set if the same run has been started before, and was broken off: how far it had come.
  std::optional<Graph> checkpoint;
};

// `fingerprint` is the `FingerprintOfRun` that is about to start from the trainer's graph. Throws
// if that would replace the unfinished checkpoint of another run.
RunStart FindStart(const Trainer& trainer, uint64_t fingerprint, const CheckpointOptions& options);

// Gives every rank the checkpoint of rank 0, which alone may see the file.
void ShareCheckpoint(Communicator& ranks, std::optional<Graph>& checkpoint);

void RecordStart(RunRecord& record, uint64_t identity);
// A run that its own listener has stopped is not taken for one that was broken off.
void RecordDeliberateStop(RunRecord& record);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_UNFINISHED_RUN_H_
