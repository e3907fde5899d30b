// Branches and loops. Each callback runs once, while the graph is built, and what it builds becomes
// the body. A body may use any variable from around it. All three differentiate to any order.

#ifndef COTANGENT_OPS_CONTROL_CONTROL_FLOW_H_
#define COTANGENT_OPS_CONTROL_CONTROL_FLOW_H_

#include <functional>
#include <optional>
#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Builds one side of a `Cond`, and returns its results.
using Branch = std::function<std::vector<SDVariable>()>;

// The results of one branch, chosen by a bool scalar; the other does not run. Both return the same
// types and shapes. The shapes in both are checked for every run, so a condition cannot guard
// against a size or a fed axis that does not fit.
std::vector<SDVariable> Cond(const Input& condition, const Branch& if_true, const Branch& if_false);

// `while (condition(state)) state = body(state)`, returning the last state. The state keeps its
// types and shapes.
std::vector<SDVariable> While(
    const std::vector<SDVariable>& initial,
    const std::function<SDVariable(const std::vector<SDVariable>& state)>& condition,
    const std::function<std::vector<SDVariable>(const std::vector<SDVariable>& state)>& body,
    std::source_location location = std::source_location::current());

// From the body, one step's new state and outputs. From `Scan`, the last state and each output
// stacked along a new first axis.
struct ScanResult {
  std::vector<SDVariable> state;
  std::vector<SDVariable> outputs;
};

struct ScanOptions {
  // The number of steps. By default, the length of the sequences.
  std::optional<Dim> length;
  // Goes from the last element to the first. Outputs stay aligned with the elements.
  bool reverse = false;
};

// Builds one step, from the state and from one element of each sequence.
using ScanBody = std::function<ScanResult(const std::vector<SDVariable>& state,
                                          const std::vector<SDVariable>& elements)>;

// Runs `body` for each position along the first axis of `sequences`, carrying the state along.
ScanResult Scan(const std::vector<SDVariable>& initial, const std::vector<SDVariable>& sequences,
                const ScanBody& body, const ScanOptions& options = {},
                std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_CONTROL_FLOW_H_
