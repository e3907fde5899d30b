// Cross-correlation, as in PyTorch and ONNX:
//
//   x        [batch, channels, spatial...]
//   weights  [filters, channels / groups, window...]
//   bias     [filters]
//   result   [batch, filters, positions...]
//
// These are logical shapes. The compiler chooses how the elements lie in memory, so the options for
// other orders of the axes cost nothing.

#ifndef COTANGENT_OPS_NN_CONVOLUTION_H_
#define COTANGENT_OPS_NN_CONVOLUTION_H_

#include <cstdint>

#include "cotangent/ops/nn/window.h"

namespace cotangent {

// The order of the axes of the weights.
enum class WeightLayout : uint8_t {
  kWindowLast,    // [filters, channels, window...]
  kWindowFirst,   // [window..., channels, filters], as in SameDiff and TensorFlow.
  kWindowInside,  // [filters, window..., channels]
};

// See `WindowOptions` for the fields that it has too.
struct ConvOptions {
  Dims strides;
  Dims dilations;
  Dims pads;
  Padding padding = Padding::kExplicit;
  // Channels and filters fall into this many groups, and a filter sees its own group alone.
  int64_t groups = 1;
  bool channels_last = false;
  WeightLayout weight_layout = WeightLayout::kWindowLast;
};

// Over one, two or three spatial axes, without a bias and with one.
SDVariable Conv1d(const Input& x, const Input& weights, const ConvOptions& options = {});
SDVariable Conv2d(const Input& x, const Input& weights, const ConvOptions& options = {});
SDVariable Conv3d(const Input& x, const Input& weights, const ConvOptions& options = {});
SDVariable Conv1d(const Input& x, const Input& weights, const Input& bias,
                  const ConvOptions& options = {});
SDVariable Conv2d(const Input& x, const Input& weights, const Input& bias,
                  const ConvOptions& options = {});
SDVariable Conv3d(const Input& x, const Input& weights, const Input& bias,
                  const ConvOptions& options = {});

// The rest take from one to three spatial axes.

// Each channel has `multiplier` filters of its own. The weights are [multiplier, channels,
// window...], and filter m of channel c gives channel c * multiplier + m of the result. The number
// of channels must be known, and `groups` must be left at 1.
SDVariable DepthwiseConv(const Input& x, const Input& weights, const ConvOptions& options = {});
SDVariable DepthwiseConv(const Input& x, const Input& weights, const Input& bias,
                         const ConvOptions& options = {});

// `DepthwiseConv`, and then a convolution with a window of one element.
SDVariable SeparableConv(const Input& x, const Input& depthwise_weights,
                         const Input& pointwise_weights, const ConvOptions& options = {});
SDVariable SeparableConv(const Input& x, const Input& depthwise_weights,
                         const Input& pointwise_weights, const Input& bias,
                         const ConvOptions& options = {});

// See `ConvOptions` for the fields that it has too.
struct ConvTransposeOptions {
  Dims strides;
  Dims dilations;
  Dims pads;
  Padding padding = Padding::kExplicit;
  // Lengthens the result at the end of each axis. Default 0.
  Dims output_padding;
  int64_t groups = 1;
  bool channels_last = false;
  WeightLayout weight_layout = WeightLayout::kWindowLast;
};

// The adjoint of the convolution with the same weights and options, also called a deconvolution. So
// the weights are [channels of x, channels of the result / groups, window...]. A size n becomes
//
//   (n - 1) stride + (window - 1) dilation + 1 - pads + output_padding
//
// with explicit pads, and n * stride + output_padding otherwise.
SDVariable ConvTranspose(const Input& x, const Input& weights,
                         const ConvTransposeOptions& options = {});
SDVariable ConvTranspose(const Input& x, const Input& weights, const Input& bias,
                         const ConvTransposeOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_CONVOLUTION_H_
