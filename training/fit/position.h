// Where a run stands in its data, and in what order it takes that. Internal.

#ifndef COTANGENT_TRAINING_FIT_POSITION_H_
#define COTANGENT_TRAINING_FIT_POSITION_H_

#include <cstdint>

#include "cotangent/training/data/batches.h"
#include "cotangent/training/fit.h"
#include "cotangent/training/fit/run_record.h"

namespace cotangent {

// How an epoch has gone so far.
struct EpochTally {
  int64_t rows_done = 0;
  int64_t rows_learnt = 0;  // Those of batches that were not skipped.
  int64_t skipped = 0;
  double loss_sum = 0;
  double learning_rate = 0;

  double mean_loss() const { return loss_sum / rows_learnt; }
};

struct Position {
  // From the options, and else from the record. An interrupted epoch starts again if its order
  // would not be the same.
  static Position Resume(const RunRecord& record, const Trainer& trainer, const DataSource& data,
                         const FitOptions& options);

  void SaveRun(RunRecord& record) const;
  void SaveTally(RunRecord& record) const;

  int64_t rows = 0;
  int64_t batch_size = 0;
  bool shuffle = true;
  uint64_t seed = 0;
  bool drop_last = false;
  int64_t last_epoch = 0;
  int64_t rows_of_bucket = 0;  // See `RowsOfBucket`.
  EpochTally tally;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_POSITION_H_
