#include "cotangent/training/samediff_rule.h"

#include <charconv>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/sources.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

// One object of the JSON.
class Object {
 public:
  explicit Object(const Attributes& settings, std::string path = "")
      : settings_(&settings), path_(std::move(path)) {}

  Object operator[](std::string_view field) const {
    return Object(*settings_, Text(path_, field, '/'));
  }
  bool exists() const { return settings_->contains(path_ + "@class"); }

  template <typename T = double>
  const T& Get(std::string_view field) const {
    const auto found = settings_->find(Text(path_, field));
    if (found != settings_->end() && std::holds_alternative<T>(found->second))
      return std::get<T>(found->second);
    Fail(ErrorCode::kCorruptData, "the training configuration lacks ", Quoted(Text(path_, field)),
         ".");
  }

  // Its Java class, without the package.
  std::string Class() const {
    const auto& name = Get<std::string>("@class");
    return name.substr(name.rfind('.') + 1);
  }

  // The fields whose names are whole numbers.
  std::map<int64_t, double> Table() const {
    std::map<int64_t, double> table;
    for (const auto& [path, value] : *settings_) {
      int64_t key = 0;
      if (path.starts_with(path_) &&
          std::from_chars(&path[path_.size()], &path[path.size()], key).ec == std::errc()) {
        table[key] = Get(path.substr(path_.size()));
      }
    }
    return table;
  }

  [[noreturn]] void Refuse(std::string_view what) const {
    Fail(ErrorCode::kUnsupported, "SameDiff's ", what, ' ', Quoted(Class()),
         " is not supported. Give the Trainer a loss and an updater.");
  }

 private:
  const Attributes* settings_;
  std::string path_;
};

// Float64 scalars that count from 0.
struct Clock {
  SDVariable iteration;
  SDVariable epoch;

  SDVariable Constant(double value) const { return Full(iteration.ir(), iteration.type(), value); }
};

// Up, down, and then an annealing.
SDVariable Cycle(const Object& schedule, const SDVariable& i) {
  const double low = schedule.Get("initialLearningRate");
  const double high = schedule.Get("maxLearningRate");
  const double length = schedule.Get("cycleLength");
  const double annealing = schedule.Get("annealingLength");
  const double half = std::trunc((length - annealing) / 2);
  const SDVariable position = Mod(i, length);
  return Select(position < 2 * half, high - (high - low) * Abs(position - half) / half,
                low * Pow(schedule.Get("annealingDecay"), position - (length - annealing)));
}

SDVariable ValueOf(const Object& schedule, const Clock& clock) {
  const std::string kind = schedule.Class();
  if (kind == "FixedSchedule") return clock.Constant(schedule.Get("value"));
  if (kind == "RampSchedule") {
    return ValueOf(schedule["baseSchedule"], clock) *
           Minimum((clock.iteration + 1) / schedule.Get("numIter"), 1);
  }
  const auto time = [&] {
    return schedule.Get<std::string>("scheduleType") == "EPOCH" ? clock.epoch : clock.iteration;
  };
  if (kind == "CycleSchedule") return Cycle(schedule, time());
  if (kind == "MapSchedule") {
    SDVariable value = clock.Constant(schedule["values"].Get("0"));
    for (const auto& [from, next] : schedule["values"].Table())
      value = Select(time() >= from, next, value);
    return value;
  }
  const auto scaled = [&](const SDVariable& factor) {
    return schedule.Get("initialValue") * factor;
  };
  if (kind == "ExponentialSchedule") return scaled(Pow(schedule.Get("gamma"), time()));
  if (kind == "InverseSchedule")
    return scaled(Pow(1 + schedule.Get("gamma") * time(), -schedule.Get("power")));
  if (kind == "StepSchedule")
    return scaled(Pow(schedule.Get("decayRate"), Floor(time() / schedule.Get("step"))));
  if (kind == "SigmoidSchedule")
    return scaled(Sigmoid(schedule.Get("gamma") * (time() - schedule.Get("stepSize"))));
  if (kind == "PolySchedule") {
    // The plus sign is SameDiff's: this grows until it drops to 0.
    const SDVariable progress = time() / schedule.Get("maxIter");
    return scaled(Select(progress < 1, Pow(1 + progress, schedule.Get("power")), 0));
  }
  schedule.Refuse("schedule");
}

// What an updater's formula works with. It replaces each item of the state with its new value.
struct Update {
  // A setting, or the schedule that takes its place.
  SDVariable Scheduled(std::string_view field, std::string_view schedule) const {
    return updater[schedule].exists() ? ValueOf(updater[schedule], clock)
                                      : clock.Constant(updater.Get(field));
  }
  SDVariable rate() const { return Scheduled("learningRate", "learningRateSchedule"); }
  double epsilon() const { return updater.Get("epsilon"); }
  // 1 - beta^t.
  SDVariable Correction(std::string_view beta) const {
    return 1 - Pow(updater.Get(beta), clock.iteration + 1);
  }
  SDVariable Narrowed(const SDVariable& scalar) const { return Cast(scalar, g.dtype()); }

  // Moves an item of the state towards x.
  const SDVariable& Average(int item, std::string_view decay, const SDVariable& x) const {
    return state[item] = updater.Get(decay) * state[item] + (1 - updater.Get(decay)) * x;
  }

  // Unlike PyTorch's, this adds epsilon before it corrects for bias.
  SDVariable AdamStep(const SDVariable& m, const SDVariable& v) const {
    return Narrowed(rate() * Sqrt(Correction("beta2")) / Correction("beta1")) * m /
           (Sqrt(v) + epsilon());
  }

  Object updater;
  Clock clock;
  SDVariable g;
  Variables& state;
};

struct Formula {
  std::vector<std::string> state;  // By SameDiff's keys.
  // What is taken from the weight.
  SDVariable (*change)(const Update& u);
  bool starts_at_epsilon = false;
};

const std::map<std::string, Formula> kUpdaters = {
    {"NoOp", {{}, [](const Update& u) { return u.g; }}},
    {"Sgd", {{}, [](const Update& u) { return u.Narrowed(u.rate()) * u.g; }}},
    {"Nesterovs",
     {{"V"},
      [](const Update& u) {
        const SDVariable momentum = u.Narrowed(
            u.Scheduled("momentum", u.updater["momentumSchedule"].exists() ? "momentumSchedule"
                                                                           : "momentumISchedule"));
        const SDVariable carried = momentum * u.state[0];
        u.state[0] = carried - u.Narrowed(u.rate()) * u.g;
        return carried - (1 + momentum) * u.state[0];
      }}},
    {"Adam",
     {{"M", "V"},
      [](const Update& u) {
        const SDVariable& m = u.Average(0, "beta1", u.g);
        return u.AdamStep(m, u.Average(1, "beta2", Square(u.g)));
      }}},
    {"AMSGrad",
     {{"M", "V", "V_HAT"},
      [](const Update& u) {
        u.state[2] = Maximum(u.state[2], u.Average(1, "beta2", Square(u.g)));
        return u.AdamStep(u.Average(0, "beta1", u.g), u.state[2]);
      }}},
    {"AdaBelief",
     {{"M", "S"},
      [](const Update& u) {
        const SDVariable& m = u.Average(0, "beta1", u.g);
        u.state[1] = u.Average(1, "beta2", Square(u.g - m)) + u.epsilon();
        return u.AdamStep(m, u.state[1]);
      }}},
    {"AdaMax",
     {{"M", "V"},
      [](const Update& u) {
        u.state[1] = Maximum(u.updater.Get("beta2") * u.state[1], Abs(u.g)) + 1e-32;
        return u.Narrowed(u.rate() / u.Correction("beta1")) * u.Average(0, "beta1", u.g) /
               u.state[1];
      }}},
    {"Nadam",
     {{"M", "V"},
      [](const Update& u) {
        const double beta1 = u.updater.Get("beta1");
        const SDVariable ahead = beta1 * u.Average(0, "beta1", u.g) + (1 - beta1) * u.g;
        const SDVariable divisor = Sqrt(u.Average(1, "beta2", Square(u.g))) + u.epsilon();
        return u.Narrowed(u.rate() / u.Correction("beta1")) * ahead / divisor;
      }}},
    {"AdaGrad",
     {{"grad"},
      [](const Update& u) {
        u.state[0] += Square(u.g);
        return u.Narrowed(u.rate()) * u.g / (Sqrt(u.state[0]) + u.epsilon());
      },
      true}},
    {"RmsProp",
     {{"G"},
      [](const Update& u) {
        return u.Narrowed(u.rate()) * u.g /
               (Sqrt(u.Average(0, "rmsDecay", Square(u.g))) + u.epsilon());
      },
      true}},
    {"AdaDelta",
     {{"msg", "msdx"},
      [](const Update& u) {
        SDVariable change = u.g * Sqrt(u.state[1] + u.epsilon()) /
                            Sqrt(u.Average(0, "rho", Square(u.g)) + u.epsilon());
        u.Average(1, "rho", Square(change));
        return change;
      }}},
};

// L1 and L2 add to the gradient, and weight decay to what the updater makes of that.
SDVariable Stepped(const Object& config, const Formula& formula, const SDVariable& weight,
                   Update update) {
  Variables decays;
  for (int i = 0; config["regularization"][std::to_string(i)].exists(); ++i) {
    const Object term = config["regularization"][std::to_string(i)];
    const auto coefficient = [&](std::string_view field) {
      return ValueOf(term[field], update.clock);
    };
    if (term.Class() == "L1Regularization") {
      update.g += update.Narrowed(coefficient("l1")) * Sign(weight);
    } else if (term.Class() == "L2Regularization") {
      update.g += update.Narrowed(coefficient("l2")) * weight;
    } else if (term.Class() == "WeightDecay") {
      const bool has_rate =
          update.updater.Class() != "NoOp" && update.updater.Class() != "AdaDelta";
      decays.push_back(term.Get<bool>("applyLR") && has_rate ? coefficient("coeff") * update.rate()
                                                             : coefficient("coeff"));
    } else {
      term.Refuse("regularisation");
    }
  }
  SDVariable change = formula.change(update);
  for (const SDVariable& decay : decays) change += update.Narrowed(decay) * weight;
  return config.Get<bool>("minimize") ? weight - change : weight + change;
}

}  // namespace

UpdateRule SameDiffRule(const TrainingConfig& config) {
  const Object updater = Object(config.settings)["updater"];
  const auto found = kUpdaters.find(updater.Class());
  if (found == kUpdaters.end()) updater.Refuse("updater");
  const Formula& formula = found->second;

  const auto apply = [&formula, settings = config.settings](
                         const SDVariable& weight, const SDVariable& gradient, Variables& state,
                         const SDVariable& step) {
    const Object root(settings);
    const Clock clock = {step - 1, Full(step.ir(), step.type(), root.Get(kEpochCount))};
    return Stepped(root, formula, weight, {root["updater"], clock, gradient, state});
  };
  return {.name = config.updater,
          .settings = config.settings,
          .state = formula.state,
          .initial_state = formula.starts_at_epsilon ? updater.Get("epsilon") : 0,
          .apply = apply};
}

}  // namespace cotangent
