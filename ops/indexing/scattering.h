// Copies of an array with some of it changed. Each is the counterpart of a gather, whose result has
// the shape that the updates must have. A negative index counts from the end, and one that is out
// of range throws when the graph runs.

#ifndef COTANGENT_OPS_INDEXING_SCATTERING_H_
#define COTANGENT_OPS_INDEXING_SCATTERING_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// What becomes of an element x on which the updates u1, ..., un land.
enum class ScatterMode : uint8_t {
  kUpdate,  // un: the last in C order wins, and it alone gets a gradient. For any type.
  kAdd,     // x + (u1 + ... + un).
  kSub,     // x - (u1 + ... + un).
  kMul,     // x (u1 ... un).
  kDiv,     // x / (u1 ... un).
  kMax,     // The greatest of them all. Those that tie, x included, share the gradient equally.
  kMin,
};

// Changes the sub-arrays that `Gather(x, indices, axis)` reads.
SDVariable Scatter(const Input& x, const Input& indices, const Input& updates,
                   ScatterMode mode = ScatterMode::kUpdate, int64_t axis = 0);

// For axis 1, updates[i, j, k] lands on x[i, indices[i, j, k], k]. The indices broadcast to the
// updates, which along the other axes may be smaller than x.
SDVariable ScatterAlongAxis(const Input& x, const Input& indices, const Input& updates,
                            ScatterMode mode = ScatterMode::kUpdate, int64_t axis = -1);

// Changes the sub-arrays that `GatherNd(x, indices)` reads.
SDVariable ScatterNd(const Input& x, const Input& indices, const Input& updates,
                     ScatterMode mode = ScatterMode::kUpdate);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_SCATTERING_H_
