// The flags that `train` alone takes.

#ifndef COTANGENT_CLI_TRAIN_TRAIN_FLAGS_H_
#define COTANGENT_CLI_TRAIN_TRAIN_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/training/fit.h"
#include "cotangent/training/tuning/lora.h"
#include "cotangent/training/tuning/setting_changes.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace cotangent::cli {

// A setting that is not given stays as the model records it.
struct TrainFlags {
  std::optional<std::string> added_loss;
  std::string label = "label";

  std::optional<int64_t> lora_rank;
  LoraOptions lora;

  SettingChanges settings;

  std::vector<std::string> validation;  // Each is NAME=FILE or FILE.
  std::optional<int64_t> patience;
  FitOptions fit;
  bool alone = false;
};

void AddTrainFlags(CLI::App& app, TrainFlags& flags);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TRAIN_TRAIN_FLAGS_H_
