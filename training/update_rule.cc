#include "cotangent/training/update_rule.h"

#include <limits>

#include "cotangent/core/message.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/unary.h"
#include "cotangent/training/samediff_rule.h"

namespace cotangent {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// A setting, checked to lie in [0, limit).
Attributes::value_type Setting(const char* name, double value, double limit) {
  if (!(value >= 0 && value < limit)) {
    Fail(ErrorCode::kInvalidArgument, "the updater's ", name, " must be at least 0 and below ",
         limit, ", not ", value, ".");
  }
  return {name, value};
}

UpdateRule Rule(const Sgd& sgd) {
  const auto apply = [sgd](const SDVariable& weight, const SDVariable& gradient, Variables& state,
                           const SDVariable& /*step*/) {
    if (state.empty()) return weight - sgd.learning_rate * gradient;
    state[0] = sgd.momentum * state[0] + gradient;
    return weight - sgd.learning_rate * state[0];
  };
  return {
      .name = "sgd",
      .settings = {Setting("learning_rate", sgd.learning_rate, kUnbounded),
                   Setting("momentum", sgd.momentum, 1)},
      .state = sgd.momentum > 0 ? std::vector<std::string>{"velocity"} : std::vector<std::string>{},
      .apply = apply,
  };
}

UpdateRule Rule(const Adam& adam) {
  const auto apply = [adam](const SDVariable& weight, const SDVariable& gradient, Variables& state,
                            const SDVariable& step) {
    // The corrections are moved out of the root and into two scalars, which saves a division.
    const SDVariable root = Sqrt(1 - Pow(adam.beta2, step));
    const SDVariable rate = adam.learning_rate * root / (1 - Pow(adam.beta1, step));
    const SDVariable epsilon = adam.epsilon * root;

    const SDVariable& m = state[0] = adam.beta1 * state[0] + (1 - adam.beta1) * gradient;
    const SDVariable& v = state[1] = adam.beta2 * state[1] + (1 - adam.beta2) * Square(gradient);
    return weight - Cast(rate, m.dtype()) * m / (Sqrt(v) + Cast(epsilon, m.dtype()));
  };
  return {
      .name = "adam",
      .settings = {Setting("learning_rate", adam.learning_rate, kUnbounded),
                   Setting("beta1", adam.beta1, 1), Setting("beta2", adam.beta2, 1),
                   Setting("epsilon", adam.epsilon, kUnbounded)},
      .state = {"m", "v"},
      .counts_steps = true,
      .apply = apply,
  };
}

}  // namespace

UpdateRule RuleOf(const Updater& updater) {
  return std::visit([](const auto& settings) { return Rule(settings); }, updater);
}

UpdateRule RuleOf(const TrainingConfig& config) {
  if (config.updater.starts_with(kSameDiffPrefix)) return SameDiffRule(config);
  const auto get = [&](const char* name) {
    const auto found = config.settings.find(name);
    if (found == config.settings.end() || TypeOf(found->second) != AttributeType::kFloat) {
      Fail(ErrorCode::kCorruptData, "the training configuration lacks ", Quoted(name), ".");
    }
    return std::get<double>(found->second);
  };
  if (config.updater == "sgd") return Rule(Sgd{get("learning_rate"), get("momentum")});
  if (config.updater == "adam") {
    return Rule(Adam{get("learning_rate"), get("beta1"), get("beta2"), get("epsilon")});
  }
  Fail(ErrorCode::kUnsupported, "there is no updater named ", Quoted(config.updater), ".");
}

}  // namespace cotangent
