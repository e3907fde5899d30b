// Parts of a graph that are handled as a whole: named functions, and regions to recompute.

#ifndef COTANGENT_OPS_CONTROL_FUNCTIONS_H_
#define COTANGENT_OPS_CONTROL_FUNCTIONS_H_

#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

// Makes `body` a function of `graph`, which is saved with it. Its placeholders are the parameters,
// in the order of their creation, and its outputs are the results. Its variables and constants are
// copied into `graph` under "name/", where all calls share them.
void DefineFunction(Graph& graph, std::string_view name, const Graph& body);

// In alphabetical order.
std::vector<std::string> FunctionNames(const Graph& graph);

// Adds a call. The function's named sizes take the arguments' sizes, anew for each call.
std::vector<SDVariable> Call(Graph& graph, std::string_view name,
                             const std::vector<SDVariable>& arguments,
                             std::source_location location = std::source_location::current());

// `body(inputs)`, but none of its intermediates is kept for the backward pass, which computes them
// again. With a deep net cut into k such parts, only one part's are alive at a time. The body may
// also use any variable from around it.
std::vector<SDVariable> Recompute(
    const std::vector<SDVariable>& inputs,
    const std::function<std::vector<SDVariable>(const std::vector<SDVariable>& inputs)>& body,
    std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_FUNCTIONS_H_
