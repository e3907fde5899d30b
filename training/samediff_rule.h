// SameDiff's updaters, schedules and regularisation, by its own formulas, so that a graph that it
// saved goes on as it would have there. Internal.

#ifndef COTANGENT_TRAINING_SAMEDIFF_RULE_H_
#define COTANGENT_TRAINING_SAMEDIFF_RULE_H_

#include <string_view>

#include "cotangent/training/update_rule.h"

namespace cotangent {

// What the names of these updaters start with.
inline constexpr std::string_view kSameDiffPrefix = "samediff.";
// The setting that schedules by epoch read.
inline constexpr std::string_view kEpochCount = "epochCount";

// The settings are the fields of SameDiff's JSON, by their paths. One that is missing or unknown is
// refused here or when the rule is applied.
UpdateRule SameDiffRule(const TrainingConfig& config);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_SAMEDIFF_RULE_H_
