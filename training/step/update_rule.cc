#include "cotangent/training/step/update_rule.h"

#include <map>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/training/step/formulas.h"
#include "cotangent/training/step/guard.h"
#include "cotangent/training/step/record.h"
#include "cotangent/training/step/samediff_rule.h"

namespace cotangent {
namespace {

// Null for an updater without one.
template <typename MaybeConst>
auto* LearningRateIn(MaybeConst& updater) {
  using Result = std::conditional_t<std::is_const_v<MaybeConst>, const Schedule*, Schedule*>;
  const auto find = [](auto& kind) -> Result {
    if constexpr (requires { kind.learning_rate; }) return &kind.learning_rate;
    return nullptr;
  };
  return std::visit(find, updater);
}

const Schedule* MomentumIn(const Updater& updater) {
  const auto find = [](const auto& kind) -> const Schedule* {
    if constexpr (requires { kind.momentum; }) return &kind.momentum;
    return nullptr;
  };
  return std::visit(find, updater);
}

SDVariable RateOf(const Updater& updater, const Clock& clock) {
  const Schedule* rate = LearningRateIn(updater);
  return rate ? ValueOf(*rate, clock) : clock.Constant(1);
}

UpdateRule RuleFor(const TrainingSettings& settings, const WeightGroup& group) {
  const Updater updater = group.updater.value_or(settings.updater);
  const Regularization terms = group.regularization.value_or(settings.regularization);
  const AdamW* adamw = std::get_if<AdamW>(&updater);
  const Schedule own_decay = adamw && !group.regularization ? adamw->weight_decay : 0;

  const auto apply = [=, scale = group.learning_rate_scale,
                      maximize = settings.maximize](Update u) {
    const auto value = [&](const Schedule& schedule) { return ValueOf(schedule, u.clock); };
    const SDVariable rate = scale * RateOf(updater, u.clock);
    if (maximize) u.gradient = -u.gradient;
    if (!IsZero(terms.l1)) u.gradient += u.Narrowed(value(terms.l1)) * Sign(u.weight);
    if (!IsZero(terms.l2)) u.gradient += u.Narrowed(value(terms.l2)) * u.weight;
    SDVariable change = ChangeBy(updater, u, rate);
    if (!IsZero(terms.weight_decay) || !IsZero(own_decay)) {
      const SDVariable decay = value(terms.weight_decay);
      change +=
          u.Narrowed(rate * value(own_decay) + (terms.decay_with_rate ? rate * decay : decay)) *
          u.weight;
    }
    return u.weight - change;
  };
  const auto penalty = [=](const SDVariable& weight, const Clock& clock) {
    return Penalty(
        weight, ValueOf(terms.l1, clock),
        ValueOf(terms.l2, clock) + ValueOf(terms.weight_decay, clock) + ValueOf(own_decay, clock));
  };
  UpdateRule rule = {std::string(NameOf(updater)), apply, penalty};
  if (SafeLearningRate(updater) == 0) return rule;
  rule.screened = [=, scale = group.learning_rate_scale](const SDVariable& weight,
                                                         const Clock& clock) {
    Variables values;
    const auto limit = [&](const SDVariable& x, double most) {
      values.push_back(x * (kModerateGradient / most));
    };
    const SDVariable rate = scale * RateOf(updater, clock);
    limit(rate, SafeLearningRate(updater));
    if (const Schedule* momentum = MomentumIn(updater)) limit(ValueOf(*momentum, clock), 1);
    bool reads_weight = false;
    for (const Schedule& term : {terms.l1, terms.l2, terms.weight_decay, own_decay}) {
      if (!IsZero(term)) limit(ValueOf(term, clock), 1);
      reads_weight |= !IsZero(term);
    }
    if (reads_weight) values.push_back(weight);
    return values;
  };
  return rule;
}

std::vector<UpdateRule> RulesFor(const TrainingSettings& settings, const Variables& weights) {
  const Graph graph(weights.front().ir().shared_from_this());
  std::map<ValueId, const WeightGroup*> groups;
  for (const WeightGroup& group : settings.groups) {
    for (const std::string& pattern : group.weights) {
      Variables named = graph.Match(pattern);
      std::erase_if(named, [](const SDVariable& x) { return !x.ir().value(x.id()).array; });
      if (named.empty()) {
        Fail(ErrorCode::kNotFound, "a group of weights has ", Quoted(pattern),
             ", which names no weight.");
      }
      for (const SDVariable& weight : named) groups.emplace(weight.id(), &group);
    }
  }
  std::vector<UpdateRule> rules;
  for (const SDVariable& weight : weights) {
    const auto group = groups.find(weight.id());
    rules.push_back(RuleFor(settings, group == groups.end() ? WeightGroup{} : *group->second));
  }
  return rules;
}

}  // namespace

const SDVariable& Update::Average(const std::string& name, double decay, const SDVariable& x,
                                  double initial) const {
  SDVariable& mean = State(name, initial);
  return mean = decay * mean + (1 - decay) * x;
}

SDVariable Update::Narrowed(const SDVariable& scalar) const { return Cast(scalar, weight.dtype()); }

TrainingRule RuleOf(const TrainingSettings& settings) {
  return {
      .name = std::string(NameOf(settings.updater)),
      .record = RecordOf(settings),
      .settings = settings,
      .learning_rate = std::bind_front(RateOf, settings.updater),
      .rules_for = std::bind_front(RulesFor, settings),
  };
}

TrainingRule RuleOf(const TrainingConfig& config) {
  if (config.updater.starts_with(kSameDiffPrefix))
    return SameDiffRule(config.updater, config.settings);
  return RuleOf(SettingsOf(config.settings));
}

TrainingRule WithLearningRate(const TrainingRule& rule, const Schedule& rate) {
  if (rule.name.starts_with(kSameDiffPrefix)) {
    return SameDiffRule(rule.name, WithSameDiffRate(rule.record, rate));
  }
  TrainingSettings settings = rule.settings;
  Schedule* own = LearningRateIn(settings.updater);
  if (!own) Fail(ErrorCode::kInvalidArgument, "the updater ", rule.name, " has no learning rate.");
  *own = rate;
  return RuleOf(settings);
}

SDVariable Penalty(const SDVariable& weight, const SDVariable& l1, const SDVariable& l2) {
  const SDVariable wide = Cast(weight, DataType::kFloat64);
  return ChainMul(l1, Sum(Abs(wide))) + ChainMul(l2, Sum(Square(wide)) / 2);
}

}  // namespace cotangent
