// What a plan's steps are, in the user's terms. Internal.

#ifndef COTANGENT_EXECUTORS_DIAGNOSTICS_DESCRIPTION_H_
#define COTANGENT_EXECUTORS_DIAGNOSTICS_DESCRIPTION_H_

#include <vector>

#include "cotangent/compiler/plan/plan.h"
#include "cotangent/executors/diagnostics/profile.h"

namespace cotangent {

// One for each step, with no calls yet.
std::vector<Profile::Step> Describe(const Plan& plan);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_DIAGNOSTICS_DESCRIPTION_H_
