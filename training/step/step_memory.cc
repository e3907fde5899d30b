#include "cotangent/training/step/step_memory.h"

namespace cotangent {

SDVariable& StepMemory::Hold(const NDArray& array) {
  const SDVariable variable = step_.AddSource(
      {step_.names().Fresh("state"), TypeOf(array), VariableKind::kVariable, array});
  return slots_.emplace_back(variable, variable).value;
}

SDVariable& StepMemory::Of(const SDVariable& weight, const std::string& key, const TensorType& type,
                           double initial) {
  Slot*& slot = by_weight_[weight.id()][key];
  if (!slot) {
    const std::map<std::string, NDArray>& saved = step_.value(weight.id()).updater_state;
    const auto found = saved.find(key);
    const bool usable = found != saved.end() && TypeOf(found->second) == type;
    Hold(usable ? found->second : NDArray::Full(ToShape(type.shape), initial, type.dtype));
    slot = &slots_.back();
  }
  return slot->value;
}

const NDArray& StepMemory::ArrayOf(const SDVariable& weight, const std::string& key) const {
  return *step_.value(by_weight_.at(weight.id()).at(key)->variable.id()).array;
}

std::vector<StateUpdate> StepMemory::Updates() const {
  std::vector<StateUpdate> updates;
  for (const auto& [variable, value] : slots_) {
    if (!value.Is(variable)) updates.push_back({variable.id(), value.id()});
  }
  return updates;
}

void StepMemory::LeaveWith(Ir& graph, const Variables& weights) const {
  for (const SDVariable& weight : weights) {
    std::map<std::string, NDArray>& state = graph.updater_state(graph.Find(weight.name()));
    state.clear();
    if (const auto held = by_weight_.find(weight.id()); held != by_weight_.end()) {
      for (const auto& [key, slot] : held->second) state.emplace(key, ArrayOf(weight, key));
    }
  }
}

}  // namespace cotangent
