// The checks that refuse a training step before it writes anything that is not finite. Internal.
//
// Checking each new value would mean computing all of them twice, or into copies, because the first
// weight cannot be written before the last has passed. So a step is first run with a *screen*: one
// pass over the gradients, which shows that they are of moderate size. From moderate gradients and
// moderate state, an updater cannot overflow; `SafeLearningRate` has the argument. Only a step that
// fails the screen is run again, with *exact* checks. Both runs compute the same values.

#ifndef COTANGENT_TRAINING_STEP_GUARD_H_
#define COTANGENT_TRAINING_STEP_GUARD_H_

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "cotangent/core/error.h"
#include "cotangent/training/step/step_memory.h"

namespace cotangent {

inline constexpr double kModerateGradient = 0x1p30;
inline constexpr double kModerateState = 0x1p60;

// Why a check has ended a step.
inline constexpr std::string_view kLossNotFinite = "the loss of this training step is not finite.";
inline constexpr std::string_view kGradientNotFinite =
    "a gradient of this training step is not finite.";
inline constexpr std::string_view kFailedScreen = "this training step needs exact checks.";

// `x`, after a check that refuses the step for that reason unless the condition holds everywhere.
SDVariable RefuseUnless(const SDVariable& x, const SDVariable& condition, std::string_view reason);
// The reason, if the error comes from such a check.
std::optional<std::string> RefusalIn(const Error& error);

// One run of a step's graph, in both forms.
struct GuardedRun {
  std::vector<ValueId> screened_outputs;
  // The same, and then a bool: whether the screen would have passed, and the new state is moderate.
  std::vector<ValueId> exact_outputs;
  std::vector<StateUpdate> updates;
};

// Collects what one run has to check.
class Guard {
 public:
  void Gradient(const SDVariable& weight, const SDVariable& gradient);
  // Declares that what is assigned to the weight and its state is finite if all of `values` are
  // within `kModerateGradient`. What is assigned to any other variable is always checked exactly.
  void Screen(const SDVariable& weight, const Variables& values);
  // These must be finite, whether or not this run makes them.
  void Watch(const std::vector<Assignment>& assignments);

  // The checks come before the first of `outputs`, and so before any update.
  GuardedRun Finish(const Variables& outputs, const std::vector<Assignment>& assignments) const;

 private:
  bool IsScreened(const SDVariable& weight) const {
    return screened_weights_.contains(weight.id());
  }
  SDVariable ScreenedChecks(SDVariable token) const;
  SDVariable ExactChecks(SDVariable token) const;
  SDVariable IsModerate(Ir& ir) const;

  std::vector<std::pair<SDVariable, SDVariable>> gradients_;
  Variables screened_values_;
  std::unordered_set<ValueId> screened_weights_;
  std::vector<Assignment> watched_;
};

// Whether all of the state is within `kModerateState`. It belongs to `graph`.
bool IsModerate(const Ir& graph, const UpdaterState& state);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_GUARD_H_
