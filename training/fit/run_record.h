// What `Fit` keeps in the graph, and so in a checkpoint. Internal.

#ifndef COTANGENT_TRAINING_FIT_RUN_RECORD_H_
#define COTANGENT_TRAINING_FIT_RUN_RECORD_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/history.h"
#include "cotangent/training/trainer.h"

namespace cotangent {

inline constexpr std::string_view kEarlyStoppingItems = "run/early_stopping/";

// The trainable variables, and those with an update.
Variables ChangedByTraining(const Graph& graph);

// The items of `TrainingConfig::progress`. Those under "run/" last only until the run is finished.
// It holds no times, so that equal runs give equal files.
class RunRecord {
 public:
  explicit RunRecord(const Graph& graph) : ir_(graph.ir()) {}

  // Throws if the item has another type.
  std::optional<NDArray> Find(const std::string& name, const TensorType& type) const;
  void Put(const std::string& name, const NDArray& array);

  template <Element T>
  std::optional<T> Get(const std::string& name) const {
    const std::optional<NDArray> item = Find(name, {DataTypeOf<T>(), {}});
    return item ? std::optional(*item->data<T>()) : std::nullopt;
  }
  template <Element T>
  void Set(const std::string& name, T value) {
    Put(name, NDArray::Wrap(&value, {}, DataTypeOf<T>()));
  }
  // An int64 item, which must lie in [0, 2^53].
  std::optional<int64_t> Count(const std::string& name) const;

  // The rest of each name that starts so.
  std::vector<std::string> NamesUnder(std::string_view prefix) const;
  void EraseAll(std::string_view prefix);
  // Best weights that no `EarlyStopper` has had the chance to restore outlast their run.
  void EraseRun(bool keeps_early_stopping);

  std::vector<Figures> Epochs() const;
  void AddEpoch(const Figures& figures);

 private:
  std::map<std::string, NDArray>& items() const { return ir_.record().training->progress; }

  Ir& ir_;
  // An item of the history is the first rows of its buffer here, which grows by doubling.
  std::map<std::string, NDArray> buffers_;
};

// `Fit` has the graph record its trainer at once, which drops the progress of another kind of
// updater. If an exception ends this object's life before the trainer's first update, that progress
// is put back.
class RecordRollback {
 public:
  explicit RecordRollback(const Trainer& trainer);
  RecordRollback(const RecordRollback&) = delete;
  RecordRollback& operator=(const RecordRollback&) = delete;
  ~RecordRollback();

 private:
  const Trainer& trainer_;
  std::vector<ValueId> losses_;
  std::optional<TrainingConfig> training_;
  int exceptions_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_RUN_RECORD_H_
