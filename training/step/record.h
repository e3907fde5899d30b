// Training settings as the attributes that a graph holds and a .ctg file stores. Internal.

#ifndef COTANGENT_TRAINING_STEP_RECORD_H_
#define COTANGENT_TRAINING_STEP_RECORD_H_

#include "cotangent/graph/attributes.h"
#include "cotangent/training/settings.h"

namespace cotangent {

// Each throws if a setting is out of range.
Attributes RecordOf(TrainingSettings settings);
TrainingSettings SettingsOf(Attributes record);
void CheckSchedule(Schedule schedule);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_RECORD_H_
