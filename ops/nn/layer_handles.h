// Handles for some of the layers' ops. Internal.

#ifndef COTANGENT_OPS_NN_LAYER_HANDLES_H_
#define COTANGENT_OPS_NN_LAYER_HANDLES_H_

#include "cotangent/graph/op_handles.h"

namespace cotangent::ops {

inline constexpr OpHandle kGroupNormGrad{"group_norm_grad"};
inline constexpr OpHandle kInstanceNormGrad{"instance_norm_grad"};
inline constexpr OpHandle kLogsumexpGrad{"logsumexp_grad"};
inline constexpr OpHandle kRmsNormGrad{"rms_norm_grad"};
inline constexpr OpHandle kRotaryEmbedding{"rotary_embedding"};

}  // namespace cotangent::ops

#endif  // COTANGENT_OPS_NN_LAYER_HANDLES_H_
