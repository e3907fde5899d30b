// Freezing by pattern, for the command and for Python. Internal.

#ifndef COTANGENT_TRAINING_TUNING_FREEZING_H_
#define COTANGENT_TRAINING_TUNING_FREEZING_H_

#include <string_view>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

// Freezes or unfreezes the weights that a name, a module's path or a pattern stands for, and
// returns them. A pattern picks among the weights that can be trained, and a name may also be that
// of a constant. Throws if there are none.
std::vector<SDVariable> SetFrozen(const Graph& graph, std::string_view pattern, bool frozen);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_FREEZING_H_
