// Most of these give (x - mean) / sqrt(variance + epsilon) * scale + bias. They differ in where
// the mean and the variance come from.

#ifndef COTANGENT_OPS_NN_NORMALIZATION_H_
#define COTANGENT_OPS_NN_NORMALIZATION_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

struct NormalizationOptions {
  double epsilon = 1e-5;
  // The axes of x that the other inputs have, in ascending order.
  std::vector<int64_t> axes;
};

// From those axes of each example: by default the last, as many as `scale` has.
SDVariable LayerNorm(const Input& x, const Input& scale, const Input& bias,
                     const NormalizationOptions& options = {});
SDVariable LayerNorm(const Input& x, const Input& scale, const NormalizationOptions& options = {});

// x / sqrt(mean(x^2) + epsilon) * scale, along the same axes as `LayerNorm`.
SDVariable RmsNorm(const Input& x, const Input& scale, const NormalizationOptions& options = {});

// From the given statistics. By default x is [batch, channels, ...] and the others are [channels].
SDVariable BatchNorm(const Input& x, const Input& scale, const Input& bias, const Input& mean,
                     const Input& variance, const NormalizationOptions& options = {});

struct BatchNormTrainingOptions {
  double epsilon = 1e-5;
  // If given, variables that are not trainable, for `BatchNorm` to use later. Each training step
  // moves them this fraction of the way to the batch's mean and unbiased variance.
  SDVariable running_mean;
  SDVariable running_variance;
  double momentum = 0.1;
  // As for `BatchNorm`.
  std::vector<int64_t> axes;
};

struct BatchNormResult {
  SDVariable output;
  SDVariable mean;
  SDVariable variance;  // Divided by the count, not by one less.
};

// From the batch itself, over all axes but the channels.
BatchNormResult BatchNormTraining(const Input& x, const Input& scale, const Input& bias,
                                  const BatchNormTrainingOptions& options = {});

struct BatchNormLayerOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;
  std::vector<int64_t> axes;
};

// `BatchNormTraining` where `IsTraining` holds, and otherwise `BatchNorm` by the running statistics
// that training has moved. Only the one in use costs anything.
SDVariable BatchNormLayer(const Input& x, const Input& scale, const Input& bias,
                          const Input& running_mean, const Input& running_variance,
                          const BatchNormLayerOptions& options = {});

// The rest take x [batch, channels, ...] or, with the channels last, [batch, ..., channels].

struct GroupNormOptions {
  double epsilon = 1e-5;
  bool channels_last = false;
};

// From each group of adjacent channels of each example. `scale` and `bias` are [channels].
SDVariable GroupNorm(const Input& x, const Input& scale, const Input& bias, int64_t groups,
                     GroupNormOptions options = {});
// The same, with each channel as a group.
SDVariable InstanceNorm(const Input& x, const Input& scale, const Input& bias,
                        GroupNormOptions options = {});

struct LocalResponseNormOptions {
  double alpha = 1e-4;
  double beta = 0.75;
  double bias = 1;
  bool channels_last = false;
};

// x / (bias + alpha / size * sum(x^2))^beta, summing over `size` channels around each one. As in
// ONNX, an even size reaches one further up than down.
SDVariable LocalResponseNorm(const Input& x, int64_t size, LocalResponseNormOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_NORMALIZATION_H_
