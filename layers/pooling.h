// Layers that shrink or flatten the spatial axes of x [batch, channels, spatial...]. They have no
// weights. A window is one size for all spatial axes, or a size for each.

#ifndef COTANGENT_LAYERS_POOLING_H_
#define COTANGENT_LAYERS_POOLING_H_

#include <cstdint>
#include <initializer_list>
#include <string>

#include "cotangent/layers/layer.h"
#include "cotangent/ops/nn/window.h"

namespace cotangent::nn {

// See `cotangent::PoolOptions` for the fields that it has too.
struct PoolOptions {
  std::string name;
  Dims strides;  // By default the window's size.
  Dims dilations;
  Dims pads;
  Padding padding = Padding::kExplicit;
  bool ceil_mode = false;
  bool count_padding = false;
  bool channels_last = false;
};

// The greatest element of each window.
class MaxPool : public Layer {
 public:
  explicit MaxPool(int64_t window, const PoolOptions& options = {})
      : MaxPool(Shape{window}, options) {}
  explicit MaxPool(const Shape& window, const PoolOptions& options = {});
  // Keeps `MaxPool({2, 3})` from being read as a copy of a layer.
  explicit MaxPool(std::initializer_list<int64_t> window) : MaxPool(Shape(window)) {}
};

// The mean of each window.
class AveragePool : public Layer {
 public:
  explicit AveragePool(int64_t window, const PoolOptions& options = {})
      : AveragePool(Shape{window}, options) {}
  explicit AveragePool(const Shape& window, const PoolOptions& options = {});
  // Keeps `AveragePool({2, 3})` from being read as a copy of a layer.
  explicit AveragePool(std::initializer_list<int64_t> window) : AveragePool(Shape(window)) {}
};

struct GlobalPoolOptions {
  std::string name;
  bool channels_last = false;
};

// The greatest element of each channel, [batch, channels].
class GlobalMaxPool : public Layer {
 public:
  explicit GlobalMaxPool(const GlobalPoolOptions& options = {});
};

// The mean of each channel, [batch, channels].
class GlobalAveragePool : public Layer {
 public:
  explicit GlobalAveragePool(const GlobalPoolOptions& options = {});
};

struct FlattenOptions {
  std::string name;
};

// From [batch, ...] to [batch, features].
class Flatten : public Layer {
 public:
  explicit Flatten(const FlattenOptions& options = {});
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_POOLING_H_
