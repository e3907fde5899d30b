// Ops that take positions from an integer array. A negative index counts from the end, and one
// that is out of range throws when the graph runs.

#ifndef COTANGENT_OPS_INDEXING_GATHER_H_
#define COTANGENT_OPS_INDEXING_GATHER_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// The sub-arrays of `x` at `indices` along `axis`, whose place the indices' axes take. With a
// table of shape [words, width] and axis 0, this is an embedding lookup.
SDVariable Gather(const Input& x, const Input& indices, int64_t axis = 0);

// Adds a last axis of size `depth`, with 1 at the index and 0 elsewhere. Here an index outside
// [0, depth) gives a row of zeros.
SDVariable OneHot(const Input& indices, const Dim& depth, DataType dtype = DefaultFloatType());

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_GATHER_H_
