// From the `-i` and `--validate` flags of `train` to data sources.

#ifndef COTANGENT_CLI_TRAIN_TRAIN_DATA_H_
#define COTANGENT_CLI_TRAIN_TRAIN_DATA_H_

#include <optional>

#include "cotangent/cli/commands.h"
#include "cotangent/training/data/data_source.h"

namespace cotangent::cli {

struct TrainData {
  ArrayData training;
  std::optional<ArrayData> validation;
};

// `graph` must have its losses, which decide the inputs that training needs. It keeps the names
// of the columns and classes that tables give those inputs.
TrainData ReadTrainData(Graph& graph, const Arguments& arguments);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TRAIN_TRAIN_DATA_H_
