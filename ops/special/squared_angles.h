// Even functions of an angle, as functions of its square s. Rotations are built from these, so they
// never take the norm of a vector, which has a kink at zero. Internal.

#ifndef COTANGENT_OPS_SPECIAL_SQUARED_ANGLES_H_
#define COTANGENT_OPS_SPECIAL_SQUARED_ANGLES_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// cos(sqrt(s)) and sin(sqrt(s)) / sqrt(s), for s >= 0.
SDVariable CosOfRoot(const SDVariable& s);
SDVariable SincOfRoot(const SDVariable& s);

// atan(sqrt(s)) / sqrt(s) for s up to 0.18, just beyond tan(pi / 8)^2, and NaN above.
SDVariable AtanRatioOfRoot(const SDVariable& s);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_SQUARED_ANGLES_H_
