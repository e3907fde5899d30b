#include "cotangent/layers/convolution.h"

#include "cotangent/core/message.h"
#include "cotangent/layers/parts.h"
#include "cotangent/ops/nn/convolution.h"

namespace cotangent::nn {
namespace {

struct Filters {
  SDVariable weights;
  SDVariable bias;
};

template <typename Options>
Filters FiltersFor(const Context& layer, const Input& x, int64_t filters, Shape window,
                   const Options& options) {
  RequireInput(layer, x,
               options.channels_last ? "[batch, one to three spatial axes, channels]"
                                     : "[batch, channels, one to three spatial axes]",
               3, 5);
  const int64_t groups = options.groups;
  RequireCount(layer, "the number of filters", filters);
  RequireCount(layer, "the number of groups", groups);
  for (const int64_t size : window) RequireCount(layer, "the window's size", size);
  const int axes = x.rank() - 2;
  if (window.size() == 1) window = Shape(axes, window.front());
  if (std::ssize(window) != axes) {
    layer.Refuse(ErrorCode::kShapeMismatch,
                 Text("the window ", Bracketed(window), " needs one size, or one for each of the ",
                      axes, " spatial axes: ", x, "."));
  }
  const int64_t channels = layer.Size(x, options.channels_last ? -1 : 1, "channels");
  if (channels % groups != 0 || filters % groups != 0) {
    layer.Refuse(ErrorCode::kShapeMismatch,
                 Text(groups, " groups must divide both the ", filters, " filters and the ",
                      channels, " channels: ", x, "."));
  }

  Shape shape = std::is_same_v<Options, ConvTransposeOptions> ? Shape{channels, filters / groups}
                                                              : Shape{filters, channels / groups};
  shape.insert(shape.end(), window.begin(), window.end());
  Filters made = {layer.Weight("weights", shape, options.initializer.Or(kFanInUniform))};
  if (options.bias) {
    made.bias = layer.Weight("bias", {filters}, options.bias_initializer.Or(kFanInUniform),
                             {FansOf(shape)});
  }
  return made;
}

// With the weights alone, or with the weights and the bias.
template <typename... Arrays>
SDVariable Convolve(const Input& x, const ConvOptions& options, const Arrays&... arrays) {
  const cotangent::ConvOptions geometry = {options.strides, options.dilations,
                                           options.pads,    options.padding,
                                           options.groups,  options.channels_last};
  if (x.rank() == 3) return Conv1d(x, arrays..., geometry);
  if (x.rank() == 4) return Conv2d(x, arrays..., geometry);
  return Conv3d(x, arrays..., geometry);
}

}  // namespace

Conv::Conv(int64_t filters, const Shape& window, const ConvOptions& options)
    : Layer("conv", options.name, [=](const Context& layer, const Input& x) {
        const auto [weights, bias] = FiltersFor(layer, x, filters, window, options);
        return options.bias ? Convolve(x, options, weights, bias) : Convolve(x, options, weights);
      }) {}

ConvTranspose::ConvTranspose(int64_t filters, const Shape& window,
                             const ConvTransposeOptions& options)
    : Layer("conv_transpose", options.name, [=](const Context& layer, const Input& x) {
        const auto [weights, bias] = FiltersFor(layer, x, filters, window, options);
        const cotangent::ConvTransposeOptions geometry = {
            options.strides,        options.dilations, options.pads,         options.padding,
            options.output_padding, options.groups,    options.channels_last};
        return options.bias ? cotangent::ConvTranspose(x, weights, bias, geometry)
                            : cotangent::ConvTranspose(x, weights, geometry);
      }) {}

}  // namespace cotangent::nn
