// Which elements of an op's results depend on which elements of its operands. Internal.

#ifndef COTANGENT_SPARSITY_RULES_H_
#define COTANGENT_SPARSITY_RULES_H_

#include <functional>
#include <span>
#include <vector>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/sparsity/traced.h"

namespace cotangent::sparsity {

// One run of a node.
struct Flow {
  const std::vector<SetId>& in(int i = 0) const { return inputs[i]->sets; }
  std::vector<SetId>& out(int i = 0) const { return outputs[i]->sets; }
  // Starts the first output as the first input. That costs nothing if nothing else needs the input,
  // so a loop that changes a slice of its state costs the slice.
  std::vector<SetId>& TakeFirst() const;

  IndexSets& sets;
  std::span<Traced* const> inputs;
  std::span<Traced* const> outputs;
  bool may_take_first;
};

// Writes the sets of a node's outputs. What does not change from one step of a loop to the next has
// been worked out by the rule that made it.
using Transfer = std::function<void(const Flow&)>;

struct Rule {
  OpHandle op;
  // Gives null if it cannot follow that node, as when an axis is fed.
  Transfer (*prepare)(const NodeView&);
};

using Rules = std::vector<Rule>;

// One for each file of rules.
Rules IndexingRules();
Rules MovementRules();
Rules ProductRules();
// For an op whose operands broadcast to its result.
Transfer ElementwiseTransfer(const NodeView& op);

// Null if the node has no rule of its own.
Transfer FindTransfer(const NodeView& op);
// Right for any node: every float that it gives depends on all that it reads.
Transfer DenseTransfer(const NodeView& op);

// For the first result of a node whose sizes are numbers, if it follows from the operands.
std::optional<Choices> ChoicesOf(const NodeView& op, std::span<Traced* const> inputs);

// Whether the sizes of the node's operands and results, and its attributes, are all numbers.
bool IsStatic(const NodeView& op);

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_RULES_H_
