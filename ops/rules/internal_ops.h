// Ops that the library's rules build, and users do not. Those that have no input take the graph
// that the rule is extending. Internal.

#ifndef COTANGENT_OPS_RULES_INTERNAL_OPS_H_
#define COTANGENT_OPS_RULES_INTERNAL_OPS_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

struct EyeOptions;

// An array that is part of the computation, such as the 2 in 2 * x.
SDVariable Literal(Ir& ir, NDArray value);
// A vector of the values that sizes take in a run.
SDVariable DimValues(Ir& ir, Dims dims, DataType dtype);

// `x` itself if it has that type, and otherwise a cast.
SDVariable As(const SDVariable& x, DataType dtype);

// As the public functions of these names.
SDVariable Full(Ir& ir, const TensorType& type, double value);
SDVariable Arange(Ir& ir, const Dim& count, DataType dtype);
SDVariable Eye(Ir& ir, const Dim& rows, const EyeOptions& options);
SDVariable Tri(Ir& ir, const Dim& rows, const EyeOptions& options);

// `derivative`, marked as taken at a kink in `x` where the mask holds: its own derivatives by `x`
// are NaN there. `x` and the mask broadcast to it.
SDVariable MarkKink(const SDVariable& derivative, const SDVariable& x, const SDVariable& where);

// The adjoint of `Gather`: zeros with `size` positions along `axis`, to which each update is added
// at its index.
SDVariable ScatterAdd(const Input& updates, const Input& indices, const Dim& size,
                      int64_t axis = 0);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_INTERNAL_OPS_H_
