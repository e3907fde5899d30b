// Normalising layers. Each learns a "scale" that starts at 1 and a "bias" that starts at 0, unless
// `affine` is false.

#ifndef COTANGENT_LAYERS_NORMALIZATION_H_
#define COTANGENT_LAYERS_NORMALIZATION_H_

#include <cstdint>
#include <string>

#include "cotangent/layers/layer.h"

namespace cotangent::nn {

struct BatchNormOptions {
  std::string name;
  double epsilon = 1e-5;
  // How far each training step moves the running statistics towards the batch's.
  double momentum = 0.1;
  bool affine = true;
  // If false, it keeps none and always uses the batch's. Only then can it be applied in a loop.
  bool running_statistics = true;
  bool channels_last = false;
  Initializer scale_initializer;
};

// Standardises each channel of x [batch, channels, ...]: by the batch's statistics in training, and
// otherwise by "running_mean" and "running_variance". Each application moves those once in a step.
class BatchNorm : public Layer {
 public:
  explicit BatchNorm(const BatchNormOptions& options = {});
};

struct LayerNormOptions {
  std::string name;
  double epsilon = 1e-5;
  // How many of the last axes are standardised together.
  int64_t axes = 1;
  bool affine = true;
  // If false, it learns only the scale.
  bool bias = true;
  Initializer scale_initializer;
};

// Standardises the features of each example.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const LayerNormOptions& options = {});
};

struct RmsNormOptions {
  std::string name;
  double epsilon = 1e-5;
  // How many of the last axes the mean is taken over.
  int64_t axes = 1;
  bool affine = true;
  Initializer scale_initializer;
};

// Divides the features of each example by their root mean square. It has no bias.
class RmsNorm : public Layer {
 public:
  explicit RmsNorm(const RmsNormOptions& options = {});
};

struct GroupNormOptions {
  std::string name;
  double epsilon = 1e-5;
  bool affine = true;
  bool channels_last = false;
  Initializer scale_initializer;
};

// Standardises each group of adjacent channels of each example of x [batch, channels, ...].
class GroupNorm : public Layer {
 public:
  explicit GroupNorm(int64_t groups, const GroupNormOptions& options = {});
};

struct InstanceNormOptions {
  std::string name;
  double epsilon = 1e-5;
  // As in PyTorch, this norm learns nothing by default.
  bool affine = false;
  bool channels_last = false;
  Initializer scale_initializer;
};

// Standardises each channel of each example of x [batch, channels, spatial...].
class InstanceNorm : public Layer {
 public:
  explicit InstanceNorm(const InstanceNormOptions& options = {});
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_NORMALIZATION_H_
