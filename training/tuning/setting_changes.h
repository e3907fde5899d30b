// A `Trainer` from what a graph records and what its user changes, for the command and for Python.
// Internal.

#ifndef COTANGENT_TRAINING_TUNING_SETTING_CHANGES_H_
#define COTANGENT_TRAINING_TUNING_SETTING_CHANGES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cotangent/training/trainer.h"

namespace cotangent {

// A setting that is not given stays as the graph records it.
struct SettingChanges {
  std::optional<std::string> updater;
  std::optional<double> learning_rate;
  // These shape `learning_rate`, and count updates.
  std::optional<int64_t> warmup;
  std::optional<int64_t> cosine;
  std::optional<double> momentum;
  std::optional<double> l1;
  std::optional<double> l2;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  std::optional<double> clip_value;
  std::optional<int64_t> accumulate;
  bool summed_loss = false;
  // A type's name, or "none".
  std::optional<std::string> compute_type;
};

// It trains on the graph's losses.
Trainer TrainerWith(Graph& graph, const SettingChanges& changes, const SessionOptions& options);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_SETTING_CHANGES_H_
