// Differentiation in reverse and in forward mode. A derivative is an ordinary variable of the same
// graph: it can be run, saved, used in a further loss, and differentiated again.

#ifndef COTANGENT_AUTODIFF_GRADIENTS_H_
#define COTANGENT_AUTODIFF_GRADIENTS_H_

#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// The gradient of the sum of `loss` for each of `wrt`, which may be any float variables, computed
// ones too. It is zeros for one that `loss` does not depend on.
std::vector<SDVariable> Gradients(const SDVariable& loss, const std::vector<SDVariable>& wrt);
SDVariable Gradient(const SDVariable& loss, const SDVariable& wrt);

// The vector-Jacobian product: the gradients of the sum over i of outputs[i] * cotangents[i], with
// the cotangents held constant.
std::vector<SDVariable> Vjp(const std::vector<SDVariable>& outputs,
                            const std::vector<SDVariable>& cotangents,
                            const std::vector<SDVariable>& wrt);

// The Jacobian-vector product: how fast each output changes as `wrt` move along `tangents`. Its
// cost is that of a forward pass or two, and it keeps no intermediates.
std::vector<SDVariable> Jvp(const std::vector<SDVariable>& outputs,
                            const std::vector<SDVariable>& wrt,
                            const std::vector<SDVariable>& tangents);

// The Hessian of the sum of `loss` in all of `wrt` together, times `vectors`, without forming it.
std::vector<SDVariable> HessianVectorProduct(const SDVariable& loss,
                                             const std::vector<SDVariable>& wrt,
                                             const std::vector<SDVariable>& vectors);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_GRADIENTS_H_
