// The arrays that a training step keeps from one run to the next. Internal.

#ifndef COTANGENT_TRAINING_STEP_STEP_MEMORY_H_
#define COTANGENT_TRAINING_STEP_STEP_MEMORY_H_

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// Makes variables of the step's graph on those arrays, and tracks what the step assigns to them.
class StepMemory {
 public:
  explicit StepMemory(Ir& step) : step_(step) {}

  // A new variable on that array. Assign to the result to give it a new value.
  SDVariable& Hold(const NDArray& array);
  // On what the weight has saved under that key or, failing that, on a new array.
  SDVariable& Of(const SDVariable& weight, const std::string& key, const TensorType& type,
                 double initial = 0);
  // The array behind an earlier call of `Of`.
  const NDArray& ArrayOf(const SDVariable& weight, const std::string& key) const;

  // The assignments so far.
  std::vector<StateUpdate> Updates() const;

  // Makes these arrays all that the same weights of `graph` remember. The caller holds their mutex.
  void LeaveWith(Ir& graph, const Variables& weights) const;

 private:
  struct Slot {
    SDVariable variable;
    SDVariable value;
  };

  Ir& step_;
  std::deque<Slot> slots_;
  std::map<ValueId, std::map<std::string, Slot*>> by_weight_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_STEP_MEMORY_H_
