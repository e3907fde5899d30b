// Arrays that follow from a few numbers, or from another's type and shape.

#ifndef COTANGENT_OPS_ARRAYS_GENERATORS_H_
#define COTANGENT_OPS_ARRAYS_GENERATORS_H_

#include <cstdint>

#include "cotangent/graph/graph.h"

namespace cotangent {

// start, start + step, ..., up to `stop` and without it.
SDVariable Arange(Graph& graph, double start, double stop, double step,
                  DataType dtype = DefaultFloatType());
// The same from scalars of one type. A session compiles a plan for each length that it meets.
SDVariable Arange(const Input& start, const Operand& stop, const Operand& step);

// `count` evenly spaced values from `start` to `stop`, both included. One value is `start`.
SDVariable Linspace(Graph& graph, double start, double stop, const Dim& count,
                    DataType dtype = DefaultFloatType());
// The same between float arrays, which broadcast, along a new first axis.
SDVariable Linspace(const Input& start, const Operand& stop, const Dim& count);

struct OneHotOptions {
  int64_t axis = -1;  // Where the new axis lies in the result.
  double on = 1;
  double off = 0;
  DataType dtype = DefaultFloatType();
};

// `on` at the index and `off` elsewhere. An index outside [0, depth) gives `off` throughout.
SDVariable OneHot(const Input& indices, const Dim& depth, const OneHotOptions& options);

// `value`, broadcast to the shape of `x`, whose type it must have.
SDVariable FullLike(const Input& x, const Operand& value);

// Facts about `x`, as scalars. Running them does not compute `x`.
SDVariable RankOf(const Input& x);
// The int64 number of elements, or of positions along one axis.
SDVariable SizeOf(const Input& x);
SDVariable SizeOf(const Input& x, int64_t axis);
// Whether it holds integers or floats.
SDVariable IsNumeric(const Input& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_GENERATORS_H_
