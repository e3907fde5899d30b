// Updaters as graph code, so that they fuse with the rest of a step and run wherever it does.
// Internal.

#ifndef COTANGENT_TRAINING_UPDATE_RULE_H_
#define COTANGENT_TRAINING_UPDATE_RULE_H_

#include <functional>
#include <string>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/training/updaters.h"

namespace cotangent {

struct UpdateRule {
  // Returns the new weight, and replaces each item of `state` with its new value. `step` is a
  // float64 scalar that counts from 1 up: this weight's updates with `counts_steps`, and otherwise
  // the steps of training.
  using Apply = std::function<SDVariable(const SDVariable& weight, const SDVariable& gradient,
                                         Variables& state, const SDVariable& step)>;

  // What a saved graph records.
  std::string name;
  Attributes settings;
  // The arrays that it keeps for each weight. They have the weight's shape.
  std::vector<std::string> state;
  double initial_state = 0;
  bool counts_steps = false;
  Apply apply;
};

// Throws if a setting is out of range.
UpdateRule RuleOf(const Updater& updater);
// The rule that a graph has recorded.
UpdateRule RuleOf(const TrainingConfig& config);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_UPDATE_RULE_H_
