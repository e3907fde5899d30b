// Ops that make an array of any type larger by copying its elements.

#ifndef COTANGENT_OPS_ARRAYS_TILING_H_
#define COTANGENT_OPS_ARRAYS_TILING_H_

#include <cstdint>
#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// `repeats[i]` copies of x, side by side along each axis i. Whichever of `repeats` and x's shape is
// shorter gets leading ones.
SDVariable Tile(const Input& x, Dims repeats);

// Each position of `axis` `count` times in a row: [1, 2] becomes [1, 1, 2, 2].
SDVariable Repeat(const Input& x, const Dim& count, int64_t axis);
// Position i `counts[i]` times. A session compiles a plan for each total that it meets.
SDVariable Repeat(const Input& x, const Input& counts, int64_t axis);

// How 1 2 3 goes on at both ends. The patterns repeat for as long as the pads are.
enum class PadMode : uint8_t {
  kReflect,    // 3 2 | 1 2 3 | 2 1
  kSymmetric,  // 2 1 | 1 2 3 | 3 2
  kEdge,       // 1 1 | 1 2 3 | 3 3
  kWrap,       // 2 3 | 1 2 3 | 1 2
};

// Adds `before[i]` and `after[i]` elements at the ends of each axis i.
SDVariable Pad(const Input& x, const Dims& before, const Dims& after, PadMode mode);
// The same, with copies of a scalar.
SDVariable Pad(const Input& x, const Dims& before, const Dims& after, const Input& fill);

struct MeshgridOptions {
  // Whether the first two axes are swapped, so that the first vector runs along the rows.
  bool cartesian = true;
};

// Each vector, broadcast to a grid that has an axis for each of them.
std::vector<SDVariable> Meshgrid(const std::vector<SDVariable>& vectors,
                                 MeshgridOptions options = {},
                                 std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_TILING_H_
