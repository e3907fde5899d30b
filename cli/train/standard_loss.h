// Giving a model that has no loss a standard one.

#ifndef COTANGENT_CLI_TRAIN_STANDARD_LOSS_H_
#define COTANGENT_CLI_TRAIN_STANDARD_LOSS_H_

#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent::cli {

std::vector<std::string> StandardLossNames();

// Adds the loss of that name on one of the model's outputs, with a new input for its labels. A
// model that already has both is left as it is, so that a command can be repeated on its own
// checkpoint.
SDVariable AddStandardLoss(Graph& graph, const std::string& kind,
                           const std::vector<std::string>& outputs, const std::string& label);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TRAIN_STANDARD_LOSS_H_
