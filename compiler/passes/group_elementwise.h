// The first part of `FormClusters`. Internal.

#ifndef COTANGENT_COMPILER_PASSES_GROUP_ELEMENTWISE_H_
#define COTANGENT_COMPILER_PASSES_GROUP_ELEMENTWISE_H_

#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// Schedules the function's nodes as clusters that are one anchor, one elementwise group or one
// unrolled group.
std::vector<Cluster> GroupElementwise(const Function& function, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_GROUP_ELEMENTWISE_H_
