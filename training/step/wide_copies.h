// 16-bit variables train through float32 copies, since a step's change is often less than half the
// distance to the next 16-bit number. Internal.

#ifndef COTANGENT_TRAINING_STEP_WIDE_COPIES_H_
#define COTANGENT_TRAINING_STEP_WIDE_COPIES_H_

#include "cotangent/training/step/step_memory.h"

namespace cotangent {

// `x`, in float32 if it is a 16-bit float.
SDVariable Widened(const SDVariable& x);

// The value that a step starts from: the variable itself, or the copy of a 16-bit one. Wherever the
// copy no longer rounds to the variable, as after `SetValue`, the variable's element is taken.
SDVariable WideValue(StepMemory& memory, const SDVariable& variable);

// The new value of a running statistic, with the elementwise ops that give it redone in float32 and
// from `WideValue`.
SDVariable WideUpdate(StepMemory& memory, const StateUpdate& update);

// Assigns a result of the two functions above to the variable, and to its copy.
void AssignWide(StepMemory& memory, const SDVariable& variable, const SDVariable& value);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_WIDE_COPIES_H_
