// The pass that decides which nodes run together, and in which order. Internal.

#ifndef COTANGENT_COMPILER_PASSES_FORM_CLUSTERS_H_
#define COTANGENT_COMPILER_PASSES_FORM_CLUSTERS_H_

#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// The clusters of a function whose sizes are known, in an order fit for running them. Elementwise
// work joins an anchor only where the target's rule for that anchor takes it.
std::vector<Cluster> FormClusters(const Function& function, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_FORM_CLUSTERS_H_
