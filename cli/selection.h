// From flags that name variables to the variables, with their defaults.

#ifndef COTANGENT_CLI_SELECTION_H_
#define COTANGENT_CLI_SELECTION_H_

#include <optional>
#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent::cli {

// Those named, or else the graph's outputs.
std::vector<SDVariable> ChooseOutputs(const Graph& graph, const std::vector<std::string>& names);

// The placeholders that `results` are computed from.
std::vector<SDVariable> InputsBehind(const std::vector<SDVariable>& results);

// The one named, or else the stored losses, or else the only float output. Throws, listing the
// candidates, if there is no such thing.
std::vector<SDVariable> ChooseLosses(const Graph& graph, const std::optional<std::string>& name);

// Those named, or else the trainable weights. Throws if there are none.
std::vector<SDVariable> ChooseWrt(const Graph& graph, const std::vector<std::string>& names);

// The gradients of the sum of what `ChooseLosses` gives.
std::vector<SDVariable> GradientsOfLoss(const Graph& graph, const std::optional<std::string>& name,
                                        const std::vector<SDVariable>& wrt);

// The same, each named NAME.grad. `asked` has the names that `wrt` were asked for by, or is empty.
std::vector<SDVariable> NamedGradients(const Graph& graph, const std::optional<std::string>& loss,
                                       const std::vector<SDVariable>& wrt,
                                       const std::vector<std::string>& asked);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_SELECTION_H_
