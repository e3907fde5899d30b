#include "cotangent/layers/normalization.h"

#include "cotangent/layers/parts.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/nn/normalization.h"

namespace cotangent::nn {
namespace {

// The ops always take a scale and a bias, so those that are not learnt are fixed.
template <typename Options>
SDVariable Scale(const Context& layer, const Input& x, const Shape& shape, const Options& options) {
  return options.affine ? layer.Weight("scale", shape, options.scale_initializer.Or(1))
                        : Full(layer.graph(), ToDims(shape), 1, x.dtype());
}

SDVariable Bias(const Context& layer, const Input& x, const Shape& shape, bool is_learnt) {
  return is_learnt ? layer.Weight("bias", shape, 0)
                   : Full(layer.graph(), ToDims(shape), 0, x.dtype());
}

Shape FeatureShape(const Context& layer, const Input& x, int64_t axes) {
  RequireCount(layer, "the number of axes", axes);
  RequireInput(layer, x, "[..., features]", 1);
  Shape shape;
  for (int64_t axis = -axes; axis < 0; ++axis) shape.push_back(layer.Size(x, axis));
  return shape;
}

Shape ChannelShape(const Context& layer, const Input& x, bool channels_last) {
  RequireInput(layer, x, channels_last ? "[batch, ..., channels]" : "[batch, channels, ...]", 2);
  return {layer.Size(x, channels_last ? -1 : 1, "channels")};
}

SDVariable BuildBatchNorm(const Context& layer, const Input& x, const BatchNormOptions& options) {
  RequireFraction(layer, "the momentum", options.momentum);
  const Shape shape = ChannelShape(layer, x, options.channels_last);
  const SDVariable scale = Scale(layer, x, shape, options);
  const SDVariable bias = Bias(layer, x, shape, options.affine);
  // Without axes, the ops take the channels from axis 1.
  const auto axes = [&] {
    return options.channels_last && x.rank() > 2 ? Shape{x.rank() - 1} : Shape();
  };
  if (!options.running_statistics)
    return BatchNormTraining(x, scale, bias, {.epsilon = options.epsilon, .axes = axes()}).output;

  const SDVariable mean = layer.Weight("running_mean", shape, 0, {.trainable = false});
  const SDVariable variance = layer.Weight("running_variance", shape, 1, {.trainable = false});
  // A step cannot move the stand-ins of a trial, nor statistics that have been made constants.
  if (mean.kind() != VariableKind::kVariable)
    return cotangent::BatchNorm(x, scale, bias, mean, variance, {options.epsilon, axes()});
  return BatchNormLayer(x, scale, bias, mean, variance,
                        {options.epsilon, options.momentum, axes()});
}

}  // namespace

SDVariable BuildLayerNorm(const Context& layer, const Input& x, const LayerNormOptions& options) {
  const Shape shape = FeatureShape(layer, x, options.axes);
  const SDVariable scale = Scale(layer, x, shape, options);
  const SDVariable bias = Bias(layer, x, shape, options.affine && options.bias);
  return cotangent::LayerNorm(x, scale, bias, {options.epsilon});
}

SDVariable BuildRmsNorm(const Context& layer, const Input& x, const RmsNormOptions& options) {
  const SDVariable scale = Scale(layer, x, FeatureShape(layer, x, options.axes), options);
  return cotangent::RmsNorm(x, scale, {options.epsilon});
}

BatchNorm::BatchNorm(const BatchNormOptions& options)
    : Layer("batch_norm", options.name, [=](const Context& layer, const Input& x) {
        return BuildBatchNorm(layer, x, options);
      }) {}

LayerNorm::LayerNorm(const LayerNormOptions& options)
    : Layer("layer_norm", options.name, [=](const Context& layer, const Input& x) {
        return BuildLayerNorm(layer, x, options);
      }) {}

RmsNorm::RmsNorm(const RmsNormOptions& options)
    : Layer("rms_norm", options.name,
            [=](const Context& layer, const Input& x) { return BuildRmsNorm(layer, x, options); }) {
}

GroupNorm::GroupNorm(int64_t groups, const GroupNormOptions& options)
    : Layer("group_norm", options.name, [=](const Context& layer, const Input& x) {
        const Shape shape = ChannelShape(layer, x, options.channels_last);
        const SDVariable scale = Scale(layer, x, shape, options);
        return cotangent::GroupNorm(x, scale, Bias(layer, x, shape, options.affine), groups,
                                    {options.epsilon, options.channels_last});
      }) {}

InstanceNorm::InstanceNorm(const InstanceNormOptions& options)
    : Layer("instance_norm", options.name, [=](const Context& layer, const Input& x) {
        RequireInput(layer, x, "a batch with channels and at least one spatial axis", 3);
        const Shape shape = ChannelShape(layer, x, options.channels_last);
        const SDVariable scale = Scale(layer, x, shape, options);
        return cotangent::InstanceNorm(x, scale, Bias(layer, x, shape, options.affine),
                                       {options.epsilon, options.channels_last});
      }) {}

}  // namespace cotangent::nn
