#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"

namespace cotangent {
namespace {

// A convolution with a group for each channel.
const OpDescriptor& kDepthwiseConv = RegisterOp({
    .name = "depthwise_conv",
    .summary = "Convolves each channel with filters of its own, with an optional bias.",
    .operands = {2, 3},
    .attributes = Window::Specs(),
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireFloats(in);
      const OpDescriptor& conv = ConvOpFor(in[0]);
      const Dims window = SpatialShape(in[1]);
      const Dim multiplier = in[1].dim(0);
      const Dim channels = Better(in[0].dim(1), in[1].dim(1));
      RequireShape(in[1], Channeled(multiplier, in[0].dim(1), window),
                   "as [multiplier, channels, window...], the weights");
      if (!channels.is_constant()) {
        Fail(ErrorCode::kShapeMismatch, "the number of channels must be known, but ", in[1],
             ".\nGive that axis a fixed size.");
      }
      const int64_t groups = MaxDim(channels, 1).value();
      Variables grouped = in;
      grouped[1] = Reshape(SwapAxes(in[1], 0, 1),
                           Channeled(channels * multiplier, channels / groups, window));
      return ApplyAll(conv, AsInputs(grouped), Window::Of(op).ToAttributes({{"groups", groups}}));
    },
    .multiplies = true,
});

SDVariable Depthwise(std::vector<Input> inputs, const ConvOptions& options) {
  return Convolve(kDepthwiseConv, std::move(inputs), options, [&](const Window& window) {
    if (options.groups != 1) {
      Fail(ErrorCode::kInvalidArgument, "each channel is a group already: leave groups at 1.");
    }
    return window.ToAttributes();
  });
}

// `pointwise` is those weights, and perhaps the bias.
SDVariable Separable(const Input& x, const Input& depthwise, std::vector<Input> pointwise,
                     const ConvOptions& options) {
  const Ir::Transaction transaction(x.ir());
  pointwise.emplace(pointwise.begin(), Depthwise({x, depthwise}, options), x.location());
  const ConvOptions layouts = {.channels_last = options.channels_last,
                               .weight_layout = options.weight_layout};
  return Convolve(ConvOpFor(x), std::move(pointwise), layouts, [](Window window) {
    window.size = Dims(window.rank(), 1);
    return window.ToAttributes({{"groups", int64_t{1}}});
  });
}

}  // namespace

SDVariable DepthwiseConv(const Input& x, const Input& weights, const ConvOptions& options) {
  return Depthwise({x, weights}, options);
}

SDVariable DepthwiseConv(const Input& x, const Input& weights, const Input& bias,
                         const ConvOptions& options) {
  return Depthwise({x, weights, bias}, options);
}

SDVariable SeparableConv(const Input& x, const Input& depthwise_weights,
                         const Input& pointwise_weights, const ConvOptions& options) {
  return Separable(x, depthwise_weights, {pointwise_weights}, options);
}

SDVariable SeparableConv(const Input& x, const Input& depthwise_weights,
                         const Input& pointwise_weights, const Input& bias,
                         const ConvOptions& options) {
  return Separable(x, depthwise_weights, {pointwise_weights, bias}, options);
}

}  // namespace cotangent
