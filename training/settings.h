// How gradients become new weights. A graph records these, and is saved with them.

#ifndef COTANGENT_TRAINING_SETTINGS_H_
#define COTANGENT_TRAINING_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/training/updaters.h"

namespace cotangent {

// None of these shows in the loss that a step returns.
struct Regularization {
  // Add l1 * sign(weight) and l2 * weight to the gradient, before the updater sees it. `l2` is what
  // PyTorch's optimisers other than AdamW call weight decay.
  Schedule l1 = 0;
  Schedule l2 = 0;
  // Bypasses the updater:  weight -= learning_rate * weight_decay * weight.
  Schedule weight_decay = 0;
  // If false, that formula has no learning rate.
  bool decay_with_rate = true;
};

// Applied to the gradients of the loss, by value first.
struct GradientClipping {
  // Limits each element to [-value, value].
  std::optional<double> value;
  // Scales all gradients down together to this 2-norm. A step whose norm is not finite is refused
  // as one whose loss is not, so infinity asks for that check alone.
  std::optional<double> norm;
};

// Weights that are trained differently. A weight belongs to the first group that names it.
struct WeightGroup {
  // Names or patterns, as for `Graph::Match`.
  std::vector<std::string> weights;
  std::optional<Updater> updater;
  double learning_rate_scale = 1;
  // Replaces the common one, and `AdamW::weight_decay` too.
  std::optional<Regularization> regularization;
};

// All that a `Trainer` does with the gradients.
struct TrainingSettings {
  Updater updater = Adam{};
  Regularization regularization;
  std::vector<WeightGroup> groups;
  GradientClipping clip;
  // How many batches make one update, as if they were one.
  int64_t accumulate = 1;
  // Accumulated batches, and those of several ranks, are averaged, which is right for a loss that
  // is a mean over rows. They are added if this is set, or if a loss has a size that is symbolic.
  bool loss_sums_rows = false;
  // Mixed precision: bfloat16 or float16 for matrix products, convolutions and attention, forward
  // and backward. The weights and all other ops keep their types. With float16 the loss is scaled,
  // and a batch whose gradients overflow is repeated at a smaller scale.
  std::optional<DataType> compute_type;
  // Climbs the loss instead.
  bool maximize = false;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_SETTINGS_H_
