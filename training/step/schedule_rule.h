// Schedules as graph code, so that one plan serves every step. Internal.

#ifndef COTANGENT_TRAINING_STEP_SCHEDULE_RULE_H_
#define COTANGENT_TRAINING_STEP_SCHEDULE_RULE_H_

#include "cotangent/graph/variable.h"
#include "cotangent/training/schedules.h"

namespace cotangent {

// Float64 scalars: the updates and the epochs that are done.
struct Clock {
  SDVariable step;
  SDVariable epoch;

  SDVariable Constant(double value) const;
};

// A float64 scalar.
SDVariable ValueOf(const Schedule& schedule, const Clock& clock);

// Whether it is the number 0, so that its term can be left out.
bool IsZero(const Schedule& schedule);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_SCHEDULE_RULE_H_
