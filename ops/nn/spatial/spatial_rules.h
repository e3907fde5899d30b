// What the ops on [batch, channels, spatial...] share. The ops themselves know that one order of
// axes; the functions that users call transpose to it and back, which costs no copy. Internal.

#ifndef COTANGENT_OPS_NN_SPATIAL_SPATIAL_RULES_H_
#define COTANGENT_OPS_NN_SPATIAL_SPATIAL_RULES_H_

#include <functional>
#include <string_view>
#include <vector>

#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {

// `x` with its channels on axis 1, for `op`; and such an array with them last.
Input ChannelsFirst(const OpDescriptor& op, const Input& x, bool channels_last);
SDVariable ChannelsLast(const SDVariable& x);

// Calls `layer` between those two, as one op that is credited to the source line of `x`.
SDVariable InChannelsFirst(const OpDescriptor& op, const Input& x, bool channels_last,
                           const std::function<SDVariable(const Input&)>& layer);

// Applies `op` to x, weights and perhaps a bias, in the layouts that `options` gives. `attributes`
// gets the window that the options describe for x.
SDVariable Convolve(const OpDescriptor& op, std::vector<Input> inputs, const ConvOptions& options,
                    const std::function<Attributes(const Window&)>& attributes);

// The op conv1d, conv2d or conv3d that suits `x`.
const OpDescriptor& ConvOpFor(const SDVariable& x);

// A convolution's result, plus the third of its inputs if there is one.
SDVariable WithOptionalBias(const SDVariable& y, const Variables& inputs);

// The norm that the attribute "p" of `op` asks for.
SDVariable PooledNorm(const NodeView& op, const SDVariable& x, int64_t axis);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_SPATIAL_SPATIAL_RULES_H_
