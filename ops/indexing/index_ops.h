// Indexing ops that the library builds, and users do not. Each lets a kernel do without positions
// of the data's size. Internal.

#ifndef COTANGENT_OPS_INDEXING_INDEX_OPS_H_
#define COTANGENT_OPS_INDEXING_INDEX_OPS_H_

#include <cstdint>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// The `saved_outputs` of an op whose gradient rule only restates that of its decomposition, so that
// the other transforms may follow the decomposition.
inline int NoSavedOutputs(const NodeView& /*op*/) { return 0; }

// The adjoint of `TakeAlongAxis` from an array of that shape: zeros, to which each update is added
// at its index. The indices broadcast to the updates, and so does `shape` except along the axis.
SDVariable ScatterAddAlongAxis(const Input& updates, const Input& indices, const Dims& shape,
                               int64_t axis);

// y[b, c, p] is the sum over t of weights[t, b, p] * x[b, c, indices[t, b, p]], for int64 indices.
SDVariable WeightedGather(const Input& x, const Input& indices, const Input& weights);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_INDEX_OPS_H_
