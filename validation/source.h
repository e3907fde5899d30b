// A run of a graph as a C++ program, with its arrays in it: for a bug report or a regression test.
// The program builds against the package. Custom ops must be linked into it.

#ifndef COTANGENT_VALIDATION_SOURCE_H_
#define COTANGENT_VALIDATION_SOURCE_H_

#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

// It builds the nodes that `outputs` need, runs them on the feeds, and prints the results. A graph
// with loops, branches or sizes that depend on values is embedded in its saved form instead.
std::string SourceOfRun(const Graph& graph, const Feeds& feeds,
                        const std::vector<SDVariable>& outputs);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_SOURCE_H_
