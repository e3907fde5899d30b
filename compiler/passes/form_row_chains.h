// The part of `FormClusters` that finds the chains which are worth running a tile of rows at a
// time. Internal.

#ifndef COTANGENT_COMPILER_PASSES_FORM_ROW_CHAINS_H_
#define COTANGENT_COMPILER_PASSES_FORM_ROW_CHAINS_H_

#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// Takes the clusters of `GroupElementwise`, and replaces some of them by chains, as the target's
// `row_tiling` asks. The order stays fit for running. A node that only makes a view may be in a
// chain and also after it.
std::vector<Cluster> FormRowChains(const Function& function, std::vector<Cluster> clusters,
                                   const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_FORM_ROW_CHAINS_H_
