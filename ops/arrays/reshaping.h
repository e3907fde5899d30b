// Ops that rearrange axes. Negative axes count from the end.

#ifndef COTANGENT_OPS_ARRAYS_RESHAPING_H_
#define COTANGENT_OPS_ARRAYS_RESHAPING_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// The same elements, in C order, under another shape. One size may be -1.
SDVariable Reshape(const Input& x, Dims shape);

// `x`, which must have that shape. Sizes that cannot be compared yet are compared in each run.
SDVariable EnsureShape(const Input& x, Dims shape);
// A matrix: the axes before `axis` make its rows, and the rest its columns.
SDVariable Flatten(const Input& x, int64_t axis = 1);
// Inserts axes of size 1, which have those positions in the result.
SDVariable ExpandDims(const Input& x, Dims axes);
// Removes axes of size 1.
SDVariable Squeeze(const Input& x, Dims axes);

// Axis i of the result is axis `axes[i]` of `x`.
SDVariable Transpose(const Input& x, Dims axes);
// Reverses the axes.
SDVariable Transpose(const Input& x);
// Exchanges two axes.
SDVariable SwapAxes(const Input& x, int64_t a, int64_t b);

// Repeats `x` along its axes of size 1, and along new leading ones.
SDVariable BroadcastTo(const Input& x, Dims shape);
// The adjoint of `BroadcastTo`: sums over the axes along which `shape` broadcasts to x's shape.
SDVariable SumTo(const Input& x, Dims shape);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_RESHAPING_H_
