#ifndef COTANGENT_TRAINING_TRAINER_H_
#define COTANGENT_TRAINING_TRAINER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/training/parallel/communicator.h"
#include "cotangent/training/settings.h"

namespace cotangent {

struct StepOptions {
  // What this batch counts for where a mean is merged with those of other batches, by accumulation
  // or over ranks. By default its number of rows. Only a rank may give 0, and is then left out.
  std::optional<double> weight;
};

struct DistributeOptions {
  // Gradients are sent in buckets of about this size, each as soon as it is computed.
  int64_t bucket_bytes = 1 << 20;
};

// Trains a graph's weights in place. Forward pass, backward pass and updater compile into one plan,
// built from the graph as it stands now and again if weights are frozen or unfrozen; none of their
// nodes are added to the graph itself.
//
// The loss, the settings and the updater's state are kept in the graph and saved with it. A trainer
// with the same kind of updater goes on from that state. One of another kind starts afresh, and
// replaces the graph's counts and state with its first step; the history stays. The state is kept
// by weight, so trainers of different weights do not disturb each other.
class Trainer {
 public:
  // Minimises the sum of `loss`, over the trainable variables that it depends on.
  Trainer(Graph& graph, const SDVariable& loss, const Updater& updater,
          SessionOptions options = {});
  Trainer(Graph& graph, const SDVariable& loss, const TrainingSettings& settings,
          SessionOptions options = {});
  // The same for the sum of several, such as `Graph::Losses`.
  Trainer(Graph& graph, const std::vector<SDVariable>& losses, const TrainingSettings& settings,
          SessionOptions options = {});
  // Goes on as the graph records: with its losses, its settings and its updater's state. A graph
  // from SameDiff keeps SameDiff's formulas, schedules and regularisation.
  explicit Trainer(Graph& graph, SessionOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // Trains on one batch, and returns its loss from before. If it throws, nothing has changed. The
  // step is refused with `kNumerical` if the loss or a gradient is NaN or infinite, or if a weight,
  // the updater's state or a running statistic would be. Sessions on other threads wait for a step,
  // and see all of it or none.
  double Step(const Feeds& batch, const StepOptions& options = {});
  // The same, but returns nothing for a step that is refused, and `refusal` then says why.
  std::optional<double> TryStep(const Feeds& batch, const StepOptions& options = {});
  std::string refusal() const;

  // With accumulation, updates the weights from the batches that are in, however few.
  void Flush();

  // Counts a pass over the data, for schedules by epoch. `Fit` calls it.
  void EndEpoch();

  // Replaces the rate of the main updater, and keeps its state. The step is compiled again.
  void SetLearningRate(const Schedule& rate);

  // Has each step also give these variables, as they are before its update. "NAME.grad" is the
  // batch's gradient for a weight, before clipping.
  void Watch(const std::vector<std::string>& names);
  // Their values in the last step, or none if that failed.
  NamedArrays watched() const;

  // Makes this one rank of a job. Every rank calls it, on the same graph with the same settings,
  // and gets the weights of rank 0. From then on each calls `Step` with its own part of a batch,
  // and gets the loss of the whole batch; if one throws, all do.
  void Distribute(std::shared_ptr<Communicator> ranks, const DistributeOptions& options = {});

  // Updates and epochs by all trainers of this graph since it last changed its kind of updater,
  // before a save too.
  int64_t steps_taken() const;
  int64_t epochs_done() const;
  // Of the next update, by the main updater.
  double learning_rate() const;
  // What the regularisation would add to the loss:
  //   l1 * sum(|w|) + (l2 + weight_decay) * sum(w^2) / 2
  double Penalty() const;

  // What it was made with.
  Graph& graph() const;
  const SessionOptions& options() const;
  // Null unless it is distributed.
  Communicator* ranks() const;

  // A graph records the losses and settings of its latest trainer. This makes it record this one's
  // again, for `Save`. `Fit` calls it.
  void Record();

  // Takes over the variables, the settings and all progress of a saved copy of its graph.
  void Restore(const Graph& checkpoint);

 private:
  class State;
  std::unique_ptr<State> state_;
};

// The settings that a graph records. Nothing if it has not been trained, or has SameDiff's.
std::optional<TrainingSettings> RecordedSettings(const Graph& graph);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TRAINER_H_
