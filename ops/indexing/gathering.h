// Ops that pick elements of any type by position. As with `Gather`, a negative index counts from
// the end, and one that is out of range throws when the graph runs.

#ifndef COTANGENT_OPS_INDEXING_GATHERING_H_
#define COTANGENT_OPS_INDEXING_GATHERING_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// For axis 1, result[i, j, k] = x[i, indices[i, j, k], k]. The two have one rank, and their other
// axes broadcast.
SDVariable TakeAlongAxis(const Input& x, const Input& indices, int64_t axis = -1);

// result[i, ...] = x[indices[i, 0], ..., indices[i, k - 1], ...], where i stands for all but the
// last axis of `indices`, whose size k must be fixed. With `batch_axes`, that many leading axes are
// common to both, and the tuples index those that follow.
SDVariable GatherNd(const Input& x, const Input& indices, int64_t batch_axes = 0);

// The int64 q with q[p[i]] = i, along the last axis. Throws when the graph runs if an index
// repeats.
SDVariable InvertPermutation(const Input& p);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_GATHERING_H_
