#include "cotangent/layers/dropout.h"

#include "cotangent/layers/parts.h"
#include "cotangent/ops/random/dropout.h"

namespace cotangent::nn {

Dropout::Dropout(double rate, const DropoutOptions& options)
    : Layer("dropout", options.name, [=](const Context& layer, const Input& x) {
        RequireFraction(layer, "the rate", rate);
        if (!options.whole_channels) return cotangent::Dropout(x, rate);
        RequireInput(layer, x, "a batch with an axis of channels", 2);
        const int channels = options.channels_last ? x.rank() - 1 : 1;
        Dims mask(x.rank(), 1);
        for (const int axis : {0, channels}) mask[axis] = x.dim(axis);
        return cotangent::Dropout(x, rate, {.mask_shape = mask});
      }) {}

}  // namespace cotangent::nn
