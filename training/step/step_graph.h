// A whole training step as one graph: the forward pass, the backward pass and the updater.
// Internal.

#ifndef COTANGENT_TRAINING_STEP_STEP_GRAPH_H_
#define COTANGENT_TRAINING_STEP_STEP_GRAPH_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/training/parallel/exchange.h"
#include "cotangent/training/step/counters.h"
#include "cotangent/training/step/guard.h"
#include "cotangent/training/step/update_rule.h"

namespace cotangent {

struct StepRequest {
  Variables losses;
  const TrainingRule& rule;
  const Counters& counters;
  // Variables, and gradients as "NAME.grad", that follow the loss among the outputs.
  std::vector<std::string> watched;
  // Null on one machine.
  const Exchange* exchange = nullptr;
  // False leaves out the checks, where something else refuses values that are not finite.
  bool is_guarded = true;
};

struct StepGraph {
  std::shared_ptr<const Ir> ir;
  // Takes a batch, and gives its loss and the watched values.
  GuardedRun main;

  // With accumulation, `main` only gathers the batch, and this makes the update without any feed.
  // The array counts the batches that are in.
  std::optional<GuardedRun> flush;
  std::optional<NDArray> batches_gathered;
  // The name of the placeholder for the batch's weight, if there is one. It is fed a negative
  // number for the default.
  std::optional<std::string> weight_input;

  // What the ranks exchange.
  std::vector<TensorType> buckets;
  // The arrays that it keeps, beside the model's variables and the counters.
  UpdaterState state;

  // Float64 scalars that need no feed.
  ValueId learning_rate;
  ValueId penalty;
};

// For the weights that are trainable now, going on from the state that `graph` keeps with them.
StepGraph BuildStep(const Graph& graph, const StepRequest& request);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_STEP_GRAPH_H_
