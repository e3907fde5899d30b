// NaN and infinity in what training changes. Internal.

#ifndef COTANGENT_TRAINING_FIT_NON_FINITE_H_
#define COTANGENT_TRAINING_FIT_NON_FINITE_H_

#include <set>
#include <string>

#include "cotangent/graph/graph.h"

namespace cotangent {

// The variables that have any, and the arrays of their updater's state that do, as an error names
// them.
std::set<std::string> NonFiniteArrays(const Graph& graph);

// If any of the weight's updater state is not finite, sets all of that to 0. It does so in place,
// so a live `Trainer` goes on from there too.
void ZeroStateIfNonFinite(const SDVariable& weight);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_NON_FINITE_H_
