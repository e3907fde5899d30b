// The arrays that a training step keeps from one run to the next. Internal.

#ifndef COTANGENT_TRAINING_STEP_STEP_MEMORY_H_
#define COTANGENT_TRAINING_STEP_STEP_MEMORY_H_

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// By the id of a model's variable: all that the updater remembers about it.
using UpdaterState = std::map<ValueId, std::map<std::string, NDArray>>;

// One array that a step writes.
struct Assignment {
  SDVariable variable;
  SDVariable value;
  SDVariable owner;  // The variable of the model that it is, or belongs to. A counter has none.
  std::string key;   // Among the owner's updater state. Empty for the owner itself.
};

// Makes variables of the step's graph on those arrays, and tracks what the step assigns to them.
// Assign to a result of `Hold` or `Of` to give that variable a new value.
class StepMemory {
 public:
  explicit StepMemory(Ir& step) : step_(step) {}

  Ir& ir() const { return step_; }

  // A new variable on that array.
  SDVariable& Hold(const NDArray& array);
  // A variable of the model.
  SDVariable& Of(const SDVariable& variable);
  // On what the weight has saved under that key or, failing that, on a new array.
  SDVariable& Of(const SDVariable& weight, const std::string& key, const TensorType& type,
                 double initial = 0);

  // The assignments since the last call, after which all variables have their old values again.
  std::vector<Assignment> TakeAssignments();

  // The arrays behind the calls of `Of` so far, for the model that the step's graph is a copy of.
  UpdaterState StateFor(const Ir& model) const;

 private:
  SDVariable NewVariable(const NDArray& array);

  Ir& step_;
  std::deque<Assignment> slots_;
  std::map<std::pair<ValueId, std::string>, Assignment*> by_owner_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_STEP_MEMORY_H_
