// What a plan's steps are, in the user's terms. Internal.

#ifndef COTANGENT_EXECUTORS_PROFILING_DESCRIPTION_H_
#define COTANGENT_EXECUTORS_PROFILING_DESCRIPTION_H_

#include <vector>

#include "cotangent/compiler/plan.h"
#include "cotangent/executors/profile.h"

namespace cotangent {

// One for each step, with no calls yet. `ir` is the graph that the plan was made from.
std::vector<Profile::Step> Describe(const Ir& ir, const Plan& plan);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_PROFILING_DESCRIPTION_H_
