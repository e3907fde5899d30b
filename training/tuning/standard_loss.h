// Giving a model that has no loss a standard one, for the command and for Python. Internal.

#ifndef COTANGENT_TRAINING_TUNING_STANDARD_LOSS_H_
#define COTANGENT_TRAINING_TUNING_STANDARD_LOSS_H_

#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

std::vector<std::string> StandardLossNames();

// Adds the loss of that name on `output`, with a new input for its labels. A model that already has
// both is left as it is, so that a run can be repeated on its own checkpoint.
SDVariable AddStandardLoss(Graph& graph, const std::string& kind, const SDVariable& output,
                           const std::string& label);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_STANDARD_LOSS_H_
