// Updaters as graph code, so that they fuse with the rest of a step and run wherever it does.
// Internal.

#ifndef COTANGENT_TRAINING_STEP_UPDATE_RULE_H_
#define COTANGENT_TRAINING_STEP_UPDATE_RULE_H_

#include <functional>
#include <string>

#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/settings.h"
#include "cotangent/training/step/schedule_rule.h"

namespace cotangent {

// One weight in one step, as a formula sees it.
struct Update {
  // What is remembered under that name. The formula assigns the new value to the result.
  using Memory =
      std::function<SDVariable&(const std::string& name, const TensorType& type, double initial)>;

  // With the weight's shape; or as a float64 scalar.
  SDVariable& State(const std::string& name, double initial = 0) const {
    return memory(name, weight.type(), initial);
  }
  SDVariable& Scalar(const std::string& name, double initial = 0) const {
    return memory(name, clock.step.type(), initial);
  }
  // Moves a state towards x.
  const SDVariable& Average(const std::string& name, double decay, const SDVariable& x,
                            double initial = 0) const;
  // A float64 scalar in the weight's type.
  SDVariable Narrowed(const SDVariable& scalar) const;

  // Both have at least 32 bits, in which the squares of gradients and epsilon do not vanish.
  SDVariable weight;
  SDVariable gradient;
  Clock clock;
  Memory memory;
};

// How one weight is trained.
struct UpdateRule {
  std::string name;  // Its state is saved under this.
  // The new weight.
  std::function<SDVariable(Update update)> apply;
  // What its regularisation would add to the loss, as a float64 scalar.
  std::function<SDVariable(const SDVariable& weight, const Clock& clock)> penalty;
  // What must be moderate, beside the gradient and the state, for `apply` to give finite values:
  // see guard.h. It is null if no such condition is known.
  std::function<Variables(const SDVariable& weight, const Clock& clock)> screened;
};

// How a graph is trained.
struct TrainingRule {
  // What a graph records.
  std::string name;
  Attributes record;

  // Of these, the step itself reads the clipping, the accumulation and the compute type.
  TrainingSettings settings;
  std::function<SDVariable(const Clock& clock)> learning_rate;
  // For each of the weights, which are of one graph.
  std::function<std::vector<UpdateRule>(const Variables& weights)> rules_for;
};

// Each throws if a setting is out of range.
TrainingRule RuleOf(const TrainingSettings& settings);
TrainingRule RuleOf(const TrainingConfig& config);
TrainingRule WithLearningRate(const TrainingRule& rule, const Schedule& rate);

// l1 * sum(|weight|) + l2 * sum(weight^2) / 2, in float64.
SDVariable Penalty(const SDVariable& weight, const SDVariable& l1, const SDVariable& l2);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_UPDATE_RULE_H_
