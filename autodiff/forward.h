// The forward sweep, for the library's own use. Here a tangent that is zero stays symbolic.

#ifndef COTANGENT_AUTODIFF_FORWARD_H_
#define COTANGENT_AUTODIFF_FORWARD_H_

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Adds the nodes that push `tangents` of `wrt` forward to `outputs`, in the current region.
Variables Propagate(const Variables& outputs, const Variables& wrt, const Variables& tangents);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_FORWARD_H_
