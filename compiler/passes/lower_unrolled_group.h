// Turns an unrolled group into one step of scalar code. Internal.

#ifndef COTANGENT_COMPILER_PASSES_LOWER_UNROLLED_GROUP_H_
#define COTANGENT_COMPILER_PASSES_LOWER_UNROLLED_GROUP_H_

#include "cotangent/compiler/target.h"

namespace cotangent {

void LowerUnrolledGroup(PlanBuilder& plan, const Cluster& cluster, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_LOWER_UNROLLED_GROUP_H_
