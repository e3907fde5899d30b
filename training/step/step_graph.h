// A whole training step as one graph: the forward pass, the backward pass and the updater.
// Internal.

#ifndef COTANGENT_TRAINING_STEP_STEP_GRAPH_H_
#define COTANGENT_TRAINING_STEP_STEP_GRAPH_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/training/parallel/exchange.h"
#include "cotangent/training/step/counters.h"
#include "cotangent/training/step/update_rule.h"

namespace cotangent {

// In the messages of the checks that end a step before it changes anything.
inline constexpr std::string_view kLossNotFinite = "the loss of this training step is not finite.";
inline constexpr std::string_view kGradientNotFinite =
    "a gradient of this training step is not finite.";

struct StepRequest {
  Variables losses;
  const TrainingRule& rule;
  const Counters& counters;
  // Variables, and gradients as "NAME.grad", that follow the loss among the outputs.
  std::vector<std::string> watched;
  // Null on one machine.
  const Exchange* exchange = nullptr;
  bool check_loss = true;
};

struct StepGraph {
  std::shared_ptr<const Ir> ir;
  std::vector<ValueId> outputs;
  std::vector<StateUpdate> updates;

  // With accumulation, a batch makes these updates and gives the outputs, and `updates` need no
  // feed. The array counts the batches that are in.
  std::vector<StateUpdate> gathering_updates;
  std::optional<NDArray> batches_gathered;
  // The name of the placeholder for the batch's weight, if there is one.
  std::optional<std::string> weight_input;

  bool sums_rows = false;
  // What the ranks exchange.
  std::vector<TensorType> buckets;

  // Float64 scalars that need no feed.
  ValueId learning_rate;
  ValueId penalty;
};

// For the weights that are trainable now. It leaves the updater's state with those of `graph`.
StepGraph BuildStep(Graph& graph, const StepRequest& request);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_STEP_GRAPH_H_
