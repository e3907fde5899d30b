// A graph as training runs it. Internal.

#ifndef COTANGENT_TRAINING_STEP_FORWARD_PASS_H_
#define COTANGENT_TRAINING_STEP_FORWARD_PASS_H_

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

// A copy that shares the original's weights. Where the original selects by `IsTraining`, the copy
// has just the side for training, so that the other needs no gradient. A frozen batch norm has the
// side for inference. Layers that the losses spell out in small ops become fused ops, so that they
// get fused gradients.
class ForwardPass {
 public:
  struct Options {
    // The type in which the ops that multiply do so.
    std::optional<DataType> compute_type;
    // Each draws other random numbers from the same seed.
    int rank = 0;
    // What is to be differentiated, as variables of the original.
    Variables losses;
  };

  ForwardPass(const Graph& original, const Options& options);

  Graph& graph() { return graph_; }
  // One for each running statistic, or other state, that a step moves.
  const std::vector<StateUpdate>& updates() const { return updates_; }
  // What stands for a variable of the original.
  SDVariable Of(const SDVariable& original) const;

 private:
  // Goes on with a copy of `graph_`, in which `rewrite` says what stands for the outputs of each
  // node.
  void Rewrite(const std::function<Variables(const Node& original, Variables copies)>& rewrite);

  // From the original's computed values to the copy's.
  std::unordered_map<ValueId, ValueId> computed_;
  Graph graph_;
  std::vector<StateUpdate> updates_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_FORWARD_PASS_H_
