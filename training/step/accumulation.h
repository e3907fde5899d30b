// Merging batches: their sums, and the gradients that follow from those. Internal.

#ifndef COTANGENT_TRAINING_STEP_ACCUMULATION_H_
#define COTANGENT_TRAINING_STEP_ACCUMULATION_H_

#include <utility>
#include <vector>

#include "cotangent/training/rows/split_loss.h"
#include "cotangent/training/step/batch_sums.h"
#include "cotangent/training/step/step_memory.h"

namespace cotangent {

// The gradients of the loss on the rows behind `sums`, one for each of that many weights.
Variables GradientsOf(const SplitLoss& loss, const BatchSums& sums, size_t weights);

// The sums of the batches since the last update, in the updater's state. Each weight has totals of
// its own, since it may be unfrozen meanwhile. The keys are part of the file format.
class Accumulation {
 public:
  // `batch` is what each batch adds.
  Accumulation(StepMemory& memory, const SplitLoss& loss, const Variables& weights,
               const BatchSums& batch);

  // The array that counts the batches that are in.
  const NDArray& batches() const { return batches_; }

  // These assign to the memory.
  void Add();
  void Clear();

  // Of the loss on all rows that are in, by what is assigned so far.
  Variables Gradients() const;

 private:
  // What one weight remembers.
  struct Sums {
    std::vector<SDVariable*> totals;
    std::vector<std::pair<const BatchSums::Gradient*, SDVariable*>> gradients;
    // From a file of version 1: the sum of gradients times weights, the sum of those weights, and
    // the number of batches.
    SDVariable* earlier_gradient = nullptr;
    SDVariable* earlier_weight = nullptr;
    SDVariable* earlier_batches = nullptr;
  };

  SDVariable WithEarlierBatches(const SDVariable& gradient, const Sums& sums) const;

  const SplitLoss& loss_;
  const BatchSums& batch_;
  SDVariable& count_;
  NDArray batches_;
  std::vector<Sums> sums_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_ACCUMULATION_H_
