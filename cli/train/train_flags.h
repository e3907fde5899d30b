// The flags that `train` alone takes.

#ifndef COTANGENT_CLI_TRAIN_TRAIN_FLAGS_H_
#define COTANGENT_CLI_TRAIN_TRAIN_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/training/fit.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace cotangent::cli {

// A setting that is not given stays as the model records it.
struct TrainFlags {
  std::optional<std::string> added_loss;
  std::string label = "label";

  std::optional<std::string> updater;
  std::optional<double> learning_rate;
  std::optional<int64_t> warmup;
  std::optional<int64_t> cosine;
  std::optional<double> momentum;
  std::optional<double> l1;
  std::optional<double> l2;
  std::optional<double> weight_decay;
  GradientClipping clip;
  std::optional<int64_t> accumulate;
  bool summed_loss = false;
  std::optional<std::string> compute_type;

  std::vector<std::string> validation;  // Each is NAME=FILE or FILE.
  std::optional<int64_t> patience;
  FitOptions fit;
  bool alone = false;
};

void AddTrainFlags(CLI::App& app, TrainFlags& flags);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TRAIN_TRAIN_FLAGS_H_
