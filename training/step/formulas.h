// What each of the updaters computes. Internal.

#ifndef COTANGENT_TRAINING_STEP_FORMULAS_H_
#define COTANGENT_TRAINING_STEP_FORMULAS_H_

#include "cotangent/training/step/update_rule.h"

namespace cotangent {

// What is taken from the weight, apart from weight decay. `rate` is a float64 scalar.
SDVariable ChangeBy(const Updater& updater, const Update& update, const SDVariable& rate);

// The learning rate up to which `ChangeBy` cannot overflow float32, in any number of steps from
// moderate state and with gradients of up to 2^32. It is 0 if there is none.
double SafeLearningRate(const Updater& updater);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_FORMULAS_H_
