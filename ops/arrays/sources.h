// Values made from nothing but sizes, and sizes made from values.

#ifndef COTANGENT_OPS_ARRAYS_SOURCES_H_
#define COTANGENT_OPS_ARRAYS_SOURCES_H_

#include "cotangent/graph/graph.h"

namespace cotangent {

// One value throughout: in that shape, or in the type and shape of `x`.
SDVariable Full(Graph& graph, const Dims& shape, double value, DataType dtype = DefaultFloatType());
SDVariable ZerosLike(const Input& x);
SDVariable OnesLike(const Input& x);
// 0, 1, ..., count - 1.
SDVariable Arange(Graph& graph, const Dim& count, DataType dtype = DataType::kInt64);

// The sizes of `x`, as an int64 vector. Running it does not compute `x`.
SDVariable ShapeOf(const Input& x);

// The elements of an integer scalar, or of a vector of a fixed length up to 1,024, for use wherever
// an op takes sizes, axes, pads or bounds. This is how those are fed or computed:
//
//   Sum(x, AsDims(axes));  Reshape(x, AsDims(shape));
//
// A session compiles a plan for each set of values that it meets.
Dims AsDims(const Input& integers);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_SOURCES_H_
