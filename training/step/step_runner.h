// Internal.

#ifndef COTANGENT_TRAINING_STEP_STEP_RUNNER_H_
#define COTANGENT_TRAINING_STEP_STEP_RUNNER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/training/step/step_graph.h"

namespace cotangent {

// Runs a step's graph, with the screen where that is enough and otherwise with exact checks.
class StepRunner {
 public:
  // The outputs or, if there are none, why the step was refused. Nothing has changed then.
  struct Outcome {
    std::vector<NDArray> outputs;
    std::string refusal;
  };

  // `exchange` is null on one machine.
  StepRunner(const Backend& backend, const Ir& model, StepGraph step, Exchange* exchange);

  const StepGraph& step() const { return step_; }

  // The caller of these holds the model's `RecordLock`. See `StepOptions` for the weight.
  Outcome Run(const Feeds& batch, std::optional<double> weight);
  Outcome Flush();
  // For when the state has just become the model's, and has not changed in that.
  void KeepUp() { known_at_ = model_.weights().training_revision(); }

  double LearningRate() const { return learning_rate_.Run({}).front().Item(); }
  double Penalty() const { return penalty_.Run({}).front().Item(); }

 private:
  // Each is made when it is first needed.
  struct Runners {
    std::optional<GraphRunner> screened;
    std::optional<GraphRunner> exact;
  };
  using Call = absl::FunctionRef<std::vector<NDArray>(const GraphRunner&)>;

  Outcome RunGuarded(const GuardedRun& run, Runners& runners, Call call);
  Outcome Attempt(std::optional<GraphRunner>& runner, const std::vector<ValueId>& outputs,
                  const GuardedRun& run, Call call) const;

  const Backend& backend_;
  const Ir& model_;
  StepGraph step_;
  Exchange* exchange_;
  Runners main_;
  Runners flush_;
  GraphRunner learning_rate_;
  GraphRunner penalty_;

  // Whether the screen may be tried, as of that `WeightStore::training_revision`.
  bool is_moderate_ = false;
  std::optional<int64_t> known_at_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_STEP_RUNNER_H_
