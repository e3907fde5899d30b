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

// The results of one branch, chosen by a bool scalar; the other does not run, and its sizes are not
// checked. Both return the same types and ranks. A size on which they do not agree, or which a
// branch computes, is in the result a new symbol that each run settles.
std::vector<SDVariable> Cond(const Input& condition, const Branch& if_true, const Branch& if_false);

// `while (condition(state)) state = body(state)`, returning the last state. The state keeps its
// types and ranks. If the body changes one of its sizes, the callbacks run again with a symbol for
// that size. Changing a slice of the state with `Put`, or appending to it with `Concat` along the
// first axis, costs as much as the slice.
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

// Runs `body` for each position along the first axis of `sequences`, carrying the state along,
// whose sizes may change as in `While`. The body may compute the sizes of its outputs, which have
// to be the same in every step.
ScanResult Scan(const std::vector<SDVariable>& initial, const std::vector<SDVariable>& sequences,
                const ScanBody& body, const ScanOptions& options = {},
                std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_CONTROL_FLOW_H_
