// Internal.

#ifndef COTANGENT_GRAPH_RANDOM_STATE_H_
#define COTANGENT_GRAPH_RANDOM_STATE_H_

#include <cstdint>
#include <string_view>

#include "cotangent/graph/ir.h"

namespace cotangent {

// The name of the variable that all of a graph's random numbers come from: uint64[2], the seed and
// the number of steps taken. It is made with the first random op, and cannot be renamed.
inline constexpr std::string_view kRandomState = "random/state";

// The lowest number above those of the streams that the graph's random ops have.
int64_t FirstFreeStream(const Ir& ir);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_RANDOM_STATE_H_
