#ifndef COTANGENT_TRAINING_TRAINER_H_
#define COTANGENT_TRAINING_TRAINER_H_

#include <cstdint>
#include <memory>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/training/updaters.h"

namespace cotangent {

// Trains a graph's weights in place. Forward pass, backward pass and updater compile into one plan,
// built from the graph as it stands now and again if weights are frozen or unfrozen; none of their
// nodes are added to the graph itself.
//
// The loss, the updater's settings and its state are kept in the graph and saved with it. A trainer
// with the same kind of updater goes on from that state, and one of another kind starts afresh.
// The state is kept by weight, so trainers of different weights do not disturb each other.
class Trainer {
 public:
  // Minimises the sum of `loss`, over the trainable variables that it depends on.
  Trainer(Graph& graph, const SDVariable& loss, const Updater& updater,
          SessionOptions options = {});
  // Goes on as the graph records: with its losses, its updater and that updater's state. A graph
  // from SameDiff keeps SameDiff's formulas, schedules and regularisation.
  explicit Trainer(Graph& graph, SessionOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // Takes one step, and returns the loss from before it. If it throws, nothing has changed.
  // Sessions on other threads wait for it, and see all of a step or none.
  double Step(const Feeds& batch);

  // Counts a pass over the data, for the schedules by epoch that a graph from SameDiff may have.
  void EndEpoch();

  // By all trainers of this graph since it last changed its kind of updater, before a save too.
  int64_t steps_taken() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TRAINER_H_
