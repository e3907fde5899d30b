// SameDiff's updaters, schedules and regularisation, by its own formulas, so that a graph that it
// saved goes on as it would have there. Internal.

#ifndef COTANGENT_TRAINING_STEP_SAMEDIFF_RULE_H_
#define COTANGENT_TRAINING_STEP_SAMEDIFF_RULE_H_

#include <string>
#include <string_view>

#include "cotangent/training/step/update_rule.h"

namespace cotangent {

// What the names of these updaters start with.
inline constexpr std::string_view kSameDiffPrefix = "samediff.";

// The record has the fields of SameDiff's JSON, by their paths. One that is missing or unknown is
// refused here or when the rule is applied.
TrainingRule SameDiffRule(const std::string& name, const Attributes& record);

// The record with another rate, which has to be a plain number.
Attributes WithSameDiffRate(Attributes record, const Schedule& rate);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_SAMEDIFF_RULE_H_
