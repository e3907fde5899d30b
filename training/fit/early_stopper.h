// Internal.

#ifndef COTANGENT_TRAINING_FIT_EARLY_STOPPER_H_
#define COTANGENT_TRAINING_FIT_EARLY_STOPPER_H_

#include "cotangent/training/fit.h"
#include "cotangent/training/fit/run_record.h"

namespace cotangent {

// Its options and state, with the best weights, are in the record, so a resumed run stops where an
// unbroken one would.
class EarlyStopper {
 public:
  // The options of an unfinished run, if that stops early.
  static std::optional<EarlyStopping> Recorded(const RunRecord& record);

  // `figures` has the names that an epoch will give.
  EarlyStopper(EarlyStopping options, const Figures& figures, const Graph& graph,
               RunRecord& record);

  // Forgets the best so far if that was found on other data. The sources may be null.
  void Begin(std::initializer_list<const DataSource*> sources);

  // Is shown each epoch's figures. Returns whether the patience is used up.
  bool ShouldStop(const Figures& figures);
  // Returns whether there was any to restore.
  bool RestoreBest() const;

 private:
  std::string ItemFor(std::string_view name) const;
  std::vector<SDVariable> Restorable() const;

  EarlyStopping options_;
  const Graph& graph_;
  RunRecord& record_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_EARLY_STOPPER_H_
