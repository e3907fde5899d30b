// The pass that chooses a kernel for each cluster. Internal.

#ifndef COTANGENT_COMPILER_PASSES_LOWER_H_
#define COTANGENT_COMPILER_PASSES_LOWER_H_

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// Adds the cluster's steps to the plan, and binds its outputs.
void Lower(PlanBuilder& plan, const Cluster& cluster, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_LOWER_H_
