#include "cotangent/training/schedules.h"

#include "cotangent/executors/eager/eager.h"
#include "cotangent/training/step/record.h"
#include "cotangent/training/step/schedule_rule.h"

namespace cotangent {

double Schedule::At(int64_t step, int64_t epoch) const {
  CheckSchedule(*this);
  const auto value = [&](const SDVariable& steps, const SDVariable& epochs) {
    return ValueOf(*this, {steps, epochs});
  };
  return Eager(value, NDArray::Scalar<double>(step), NDArray::Scalar<double>(epoch)).Item();
}

Schedule ByEpoch(Schedule schedule) {
  schedule.by_epoch_ = true;
  return schedule;
}

Schedule WithWarmup(int64_t steps, Schedule schedule) {
  schedule.warmup_ = steps;
  return schedule;
}

}  // namespace cotangent
