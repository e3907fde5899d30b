// The positions of values, nodes and regions in the tables of an `Ir`. Internal.

#ifndef COTANGENT_GRAPH_IDS_H_
#define COTANGENT_GRAPH_IDS_H_

#include <cstdint>

namespace cotangent {

using ValueId = int32_t;
using NodeId = int32_t;
using RegionId = int32_t;

inline constexpr ValueId kNoValue = -1;
inline constexpr NodeId kNoNode = -1;
inline constexpr RegionId kRootRegion = 0;
inline constexpr RegionId kDropped = -1;  // In the place of the region of a value that is gone.

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_IDS_H_
