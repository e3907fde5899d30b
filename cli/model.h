// From MODEL, and the flags that adjust it, to a graph.

#ifndef COTANGENT_CLI_MODEL_H_
#define COTANGENT_CLI_MODEL_H_

#include "cotangent/cli/commands.h"
#include "cotangent/graph/graph.h"

namespace cotangent::cli {

// Applies --freeze and --unfreeze in their order, and then --seed and --weights.
Graph LoadModel(const Arguments& arguments);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_MODEL_H_
