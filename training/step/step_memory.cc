#include "cotangent/training/step/step_memory.h"

namespace cotangent {

SDVariable StepMemory::NewVariable(const NDArray& array) {
  return step_.AddSource(
      {step_.names().Fresh("state"), TypeOf(array), VariableKind::kVariable, array});
}

SDVariable& StepMemory::Hold(const NDArray& array) {
  const SDVariable variable = NewVariable(array);
  return slots_.emplace_back(variable, variable).value;
}

SDVariable& StepMemory::Of(const SDVariable& variable) {
  Assignment*& slot = by_owner_[{variable.id(), ""}];
  if (!slot) slot = &slots_.emplace_back(variable, variable, variable);
  return slot->value;
}

SDVariable& StepMemory::Of(const SDVariable& weight, const std::string& key, const TensorType& type,
                           double initial) {
  Assignment*& slot = by_owner_[{weight.id(), key}];
  if (!slot) {
    const std::map<std::string, NDArray>& saved = step_.value(weight.id()).updater_state;
    const auto found = saved.find(key);
    const bool usable = found != saved.end() && TypeOf(found->second) == type;
    const SDVariable variable = NewVariable(
        usable ? found->second : NDArray::Full(ToShape(type.shape), initial, type.dtype));
    slot = &slots_.emplace_back(variable, variable, weight, key);
  }
  return slot->value;
}

std::vector<Assignment> StepMemory::TakeAssignments() {
  std::vector<Assignment> assignments;
  for (Assignment& slot : slots_) {
    if (!slot.value.Is(slot.variable)) assignments.push_back(slot);
    slot.value = slot.variable;
  }
  return assignments;
}

UpdaterState StepMemory::StateFor(const Ir& model) const {
  UpdaterState state;
  for (const Assignment& slot : slots_) {
    if (!slot.owner.valid()) continue;
    std::map<std::string, NDArray>& own = state[model.Find(slot.owner.name())];
    if (!slot.key.empty()) own.emplace(slot.key, *step_.value(slot.variable.id()).array);
  }
  return state;
}

}  // namespace cotangent
