#ifndef COTANGENT_COMPILER_SIMPLIFIER_H_
#define COTANGENT_COMPILER_SIMPLIFIER_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Computes the outputs of a primitive.
using Evaluator = HostKernel;

// Adds nodes whose sizes are known to a graph, unless something simpler gives the same values: it
// drops ops that do nothing, folds constants and merges repeated nodes. No rewrite changes a
// result, NaN and infinity included, except that a cube is rounded twice. The nodes that it makes
// needless stay behind, unused.
class Simplifier {
 public:
  Simplifier(Ir& ir, Evaluator evaluate) : ir_(ir), evaluate_(std::move(evaluate)) {}

  Variables Add(Node node, const std::string& name);

 private:
  const Node* FindTwin(const Node& node, size_t hash) const;
  // What can replace the output of a node that has just been added.
  std::optional<SDVariable> Simpler(const NodeView& op, const std::string& name);
  std::optional<NDArray> Folded(const NodeView& op) const;

  Ir& ir_;
  Evaluator evaluate_;
  std::unordered_multimap<size_t, NodeId> by_hash_;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_SIMPLIFIER_H_
