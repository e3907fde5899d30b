#ifndef COTANGENT_OPS_NN_BIAS_H_
#define COTANGENT_OPS_NN_BIAS_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// x + bias, for a vector with one entry for each position along `axis`.
SDVariable BiasAdd(const Input& x, const Input& bias, int64_t axis = -1);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_BIAS_H_
