// Convolutions of x [batch, channels, spatial...], over as many spatial axes as x has: one, two or
// three. A window is one size for all of those axes, or a size for each.

#ifndef COTANGENT_LAYERS_CONVOLUTION_H_
#define COTANGENT_LAYERS_CONVOLUTION_H_

#include <cstdint>
#include <string>

#include "cotangent/layers/layer.h"
#include "cotangent/ops/nn/window.h"

namespace cotangent::nn {

// See `cotangent::ConvOptions` for the fields that it has too.
struct ConvOptions {
  std::string name;
  Dims strides;
  Dims dilations;
  Dims pads;
  Padding padding = Padding::kExplicit;
  int64_t groups = 1;
  bool channels_last = false;
  bool bias = true;
  // Both are by default uniform within 1 / sqrt(n), where n is the size of `weights[0]`.
  Initializer initializer;
  Initializer bias_initializer;
};

// It has "weights" [filters, channels / groups, window...] and "bias" [filters].
class Conv : public Layer {
 public:
  Conv(int64_t filters, int64_t window, const ConvOptions& options = {})
      : Conv(filters, Shape{window}, options) {}
  Conv(int64_t filters, const Shape& window, const ConvOptions& options = {});
};

// See `ConvOptions` and `cotangent::ConvTransposeOptions`.
struct ConvTransposeOptions {
  std::string name;
  Dims strides;
  Dims dilations;
  Dims pads;
  Padding padding = Padding::kExplicit;
  Dims output_padding;
  int64_t groups = 1;
  bool channels_last = false;
  bool bias = true;
  Initializer initializer;
  Initializer bias_initializer;
};

// A transposed convolution. It has "weights" [channels, filters / groups, window...] and "bias"
// [filters].
class ConvTranspose : public Layer {
 public:
  ConvTranspose(int64_t filters, int64_t window, const ConvTransposeOptions& options = {})
      : ConvTranspose(filters, Shape{window}, options) {}
  ConvTranspose(int64_t filters, const Shape& window, const ConvTransposeOptions& options = {});
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_CONVOLUTION_H_
