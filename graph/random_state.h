// Internal.

#ifndef COTANGENT_GRAPH_RANDOM_STATE_H_
#define COTANGENT_GRAPH_RANDOM_STATE_H_

#include <string_view>

namespace cotangent {

// The name of the variable that all of a graph's random numbers come from: uint64[2], the seed and
// the number of steps taken. It is made with the first random op, and cannot be renamed.
inline constexpr std::string_view kRandomState = "random/state";

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_RANDOM_STATE_H_
