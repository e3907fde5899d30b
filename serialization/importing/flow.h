// The graphs of SameDiff and TensorFlow 1 have no branches or loops, but ops that steer values: a
// switch passes its input to one of two outputs, a merge passes on the input that it gets, and
// enter, exit and next_iteration move values between the iterations of a frame. This finds the
// structure that they stand for. Internal.

#ifndef COTANGENT_SERIALIZATION_IMPORTING_FLOW_H_
#define COTANGENT_SERIALIZATION_IMPORTING_FLOW_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/data_type.h"

namespace cotangent::importing {

// Variables and nodes refer to each other by their positions in `FlowGraph`'s lists.
inline constexpr int kNone = -1;

struct FlowVariable {
  std::string name;
  std::optional<DataType> dtype;  // If the file states it.
  int producer = kNone;
  std::vector<int> control_inputs;
};

struct FlowNode {
  std::string name;
  std::string op;     // Only "identity" and the ops that `Steers` matter here.
  std::string label;  // To put before an error.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // Variables that it waits for but does not read.
  std::vector<int> control_inputs;
  std::optional<int64_t> frame;  // That an enter node leads into.
};

// How the nodes of a file are connected, whatever its format.
struct FlowGraph {
  // Whether a node of that op computes the variable.
  bool IsResultOf(int variable, std::string_view op) const {
    return variables[variable].producer != kNone && ProducerOf(variable).op == op;
  }
  const FlowNode& ProducerOf(int variable) const { return nodes[variables[variable].producer]; }

  std::vector<FlowVariable> variables;
  std::vector<FlowNode> nodes;  // In no particular order.
};

// One of the conditions under which a node runs.
struct Guard {
  enum class Kind : uint8_t { kFalse, kTrue, kInLoop };

  Kind kind;
  int subject;  // A bool variable, or the number of a loop.

  friend bool operator==(const Guard&, const Guard&) = default;
};

struct Loop {
  // The variables that hold one item of the state.
  struct Item {
    int initial;  // Before the loop.
    int current;  // At the start of an iteration.
    int next;     // At its end.
    std::vector<int> results;
  };

  std::vector<Item> state;
  int predicate = kNone;
};

// A merge that ends a conditional.
struct Choice {
  int predicate;
  int if_true;
  int if_false;
};

struct Flow {
  // By the node: a place after everything that it needs.
  std::vector<int> ranks;
  // By the node: the variables that it needs. A loop's exit needs the whole loop, and the merge at
  // its head needs only the initial value.
  std::vector<std::vector<int>> needs;
  // By the variable: it has a value only where all of these hold.
  std::vector<std::vector<Guard>> guards;

  std::vector<Loop> loops;
  std::map<int, int> exits;       // The loop that each exit node leaves.
  std::map<int, Choice> choices;  // By the merge node.
};

// Whether it is one of the ops that steer values. Apart from exits and choices, each of them gives
// the first variable that it needs.
bool Steers(std::string_view op);

// Throws if they make neither branches nor loops.
Flow AnalyzeFlow(const FlowGraph& file);

}  // namespace cotangent::importing

#endif  // COTANGENT_SERIALIZATION_IMPORTING_FLOW_H_
