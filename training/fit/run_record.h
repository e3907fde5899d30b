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

namespace cotangent {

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

  void EraseAll(std::string_view prefix);

  std::vector<Figures> Epochs() const;
  void AddEpoch(const Figures& figures);

 private:
  std::map<std::string, NDArray>& items() const { return ir_.training->progress; }

  Ir& ir_;
  // An item of the history is the first rows of its buffer here, which grows by doubling.
  std::map<std::string, NDArray> buffers_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_RUN_RECORD_H_
