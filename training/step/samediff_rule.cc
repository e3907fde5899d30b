#include "cotangent/training/step/samediff_rule.h"

#include <charconv>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/training/step/fields.h"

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

  int64_t Count(std::string_view field) const {
    const double count = Get(field);
    if (std::abs(count) < 0x1p53) return static_cast<int64_t>(count);
    Fail(ErrorCode::kCorruptData, "the training configuration has ", count, " for ",
         Quoted(Text(path_, field)), ".");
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

SDVariable ValueOf(const Object& schedule, const Clock& clock) {
  const std::string kind = schedule.Class();
  if (kind == "FixedSchedule") return clock.Constant(schedule.Get("value"));
  if (kind == "RampSchedule") {
    return ValueOf(schedule["baseSchedule"], clock) *
           Minimum((clock.step + 1) / schedule.Get("numIter"), 1);
  }
  const auto get = [&](std::string_view field) { return schedule.Get(field); };
  const auto time = [&] {
    return schedule.Get<std::string>("scheduleType") == "EPOCH" ? clock.epoch : clock.step;
  };
  const auto ours = [&](const Schedule& curve) { return ValueOf(curve, {time(), clock.epoch}); };

  if (kind == "ExponentialSchedule")
    return ours(ExponentialDecay{get("initialValue"), get("gamma")});
  if (kind == "InverseSchedule") {
    return ours(InverseDecay{get("initialValue"), get("gamma"), get("power")});
  }
  if (kind == "SigmoidSchedule") {
    return ours(SigmoidCurve{get("initialValue"), get("gamma"), get("stepSize")});
  }
  if (kind == "CycleSchedule") {
    return ours(Cycle{get("initialLearningRate"), get("maxLearningRate"),
                      schedule.Count("cycleLength"), schedule.Count("annealingLength"),
                      get("annealingDecay")});
  }
  if (kind == "MapSchedule") {
    schedule["values"].Get("0");
    return ours(Piecewise{schedule["values"].Table()});
  }
  // Its step may be a fraction.
  if (kind == "StepSchedule")
    return get("initialValue") * Pow(get("decayRate"), Floor(time() / get("step")));
  if (kind == "PolySchedule") {
    // The plus sign is SameDiff's: this grows until it drops to 0.
    const SDVariable progress = time() / get("maxIter");
    return get("initialValue") * Select(progress < 1, Pow(1 + progress, get("power")), 0);
  }
  schedule.Refuse("schedule");
}

// A setting, or the schedule that takes its place.
SDVariable Scheduled(const Object& updater, std::string_view field, std::string_view schedule,
                     const Clock& clock) {
  return updater[schedule].exists() ? ValueOf(updater[schedule], clock)
                                    : clock.Constant(updater.Get(field));
}

bool HasRate(const Object& updater) {
  return updater.Class() != "NoOp" && updater.Class() != "AdaDelta";
}

SDVariable RateOf(const Object& updater, const Clock& clock) {
  return HasRate(updater) ? Scheduled(updater, "learningRate", "learningRateSchedule", clock)
                          : clock.Constant(1);
}

// What an updater's formula works with. The states go by SameDiff's keys.
struct Step : Update {
  SDVariable rate() const { return RateOf(updater, clock); }
  double epsilon() const { return updater.Get("epsilon"); }
  // 1 - beta^t.
  SDVariable Correction(std::string_view beta) const {
    return 1 - Pow(updater.Get(beta), clock.step + 1);
  }
  const SDVariable& FirstMoment() const { return Average("M", updater.Get("beta1"), gradient); }
  const SDVariable& SecondMoment() const {
    return Average("V", updater.Get("beta2"), Square(gradient));
  }

  // Unlike PyTorch's, this adds epsilon before it corrects for bias.
  SDVariable AdamChange(const SDVariable& m, const SDVariable& v) const {
    return Narrowed(rate() * Sqrt(Correction("beta2")) / Correction("beta1")) * m /
           (Sqrt(v) + epsilon());
  }

  Object updater;
};

// What is taken from the weight.
using Formula = SDVariable (*)(const Step& u);

const auto& kUpdaters = *new std::map<std::string, Formula>{
    {"NoOp", [](const Step& u) { return u.gradient; }},
    {"Sgd", [](const Step& u) { return u.Narrowed(u.rate()) * u.gradient; }},
    {"Nesterovs",
     [](const Step& u) {
       const char* schedule =
           u.updater["momentumSchedule"].exists() ? "momentumSchedule" : "momentumISchedule";
       const SDVariable momentum = u.Narrowed(Scheduled(u.updater, "momentum", schedule, u.clock));
       SDVariable& v = u.State("V");
       const SDVariable carried = momentum * v;
       v = carried - u.Narrowed(u.rate()) * u.gradient;
       return carried - (1 + momentum) * v;
     }},
    {"Adam",
     [](const Step& u) {
       const SDVariable& m = u.FirstMoment();
       return u.AdamChange(m, u.SecondMoment());
     }},
    {"AMSGrad",
     [](const Step& u) {
       SDVariable& greatest = u.State("V_HAT");
       greatest = Maximum(greatest, u.SecondMoment());
       return u.AdamChange(u.FirstMoment(), greatest);
     }},
    {"AdaBelief",
     [](const Step& u) {
       const SDVariable& m = u.FirstMoment();
       u.Average("S", u.updater.Get("beta2"), Square(u.gradient - m));
       return u.AdamChange(m, u.State("S") += u.epsilon());
     }},
    {"AdaMax",
     [](const Step& u) {
       SDVariable& v = u.State("V");
       v = Maximum(u.updater.Get("beta2") * v, Abs(u.gradient)) + 1e-32;
       return u.Narrowed(u.rate() / u.Correction("beta1")) * u.FirstMoment() / v;
     }},
    {"Nadam",
     [](const Step& u) {
       const double beta1 = u.updater.Get("beta1");
       const SDVariable ahead = beta1 * u.FirstMoment() + (1 - beta1) * u.gradient;
       const SDVariable divisor = Sqrt(u.SecondMoment()) + u.epsilon();
       return u.Narrowed(u.rate() / u.Correction("beta1")) * ahead / divisor;
     }},
    {"AdaGrad",
     [](const Step& u) {
       const SDVariable& sum = u.State("grad", u.epsilon()) += Square(u.gradient);
       return u.Narrowed(u.rate()) * u.gradient / (Sqrt(sum) + u.epsilon());
     }},
    {"RmsProp",
     [](const Step& u) {
       const SDVariable& square =
           u.Average("G", u.updater.Get("rmsDecay"), Square(u.gradient), u.epsilon());
       return u.Narrowed(u.rate()) * u.gradient / (Sqrt(square) + u.epsilon());
     }},
    {"AdaDelta",
     [](const Step& u) {
       const double rho = u.updater.Get("rho");
       SDVariable change = u.gradient * Sqrt(u.State("msdx") + u.epsilon()) /
                           Sqrt(u.Average("msg", rho, Square(u.gradient)) + u.epsilon());
       u.Average("msdx", rho, Square(change));
       return change;
     }},
};

// Float64 scalars, each the sum over the terms of its kind. Without any, it is not `valid()`.
struct Coefficients {
  SDVariable l1;
  SDVariable l2;
  SDVariable decay;
  SDVariable applied_decay;  // With the learning rate, where a term asks for that.
};

Coefficients CoefficientsOf(const Object& config, const Clock& clock) {
  Coefficients sums;
  const auto add = [](SDVariable& sum, const SDVariable& x) { sum = sum.valid() ? sum + x : x; };
  for (int i = 0; config["regularization"][std::to_string(i)].exists(); ++i) {
    const Object term = config["regularization"][std::to_string(i)];
    if (term.Class() == "L1Regularization") {
      add(sums.l1, ValueOf(term["l1"], clock));
    } else if (term.Class() == "L2Regularization") {
      add(sums.l2, ValueOf(term["l2"], clock));
    } else if (term.Class() == "WeightDecay") {
      const SDVariable decay = ValueOf(term["coeff"], clock);
      add(sums.decay, decay);
      add(sums.applied_decay,
          term.Get<bool>("applyLR") ? decay * RateOf(config["updater"], clock) : decay);
    } else {
      term.Refuse("regularisation");
    }
  }
  return sums;
}

// L1 and L2 add to the gradient, and weight decay to what the updater makes of that.
SDVariable Stepped(const Attributes& record, Formula formula, Update u) {
  const Object config(record);
  const Coefficients c = CoefficientsOf(config, u.clock);
  if (c.l1.valid()) u.gradient += u.Narrowed(c.l1) * Sign(u.weight);
  if (c.l2.valid()) u.gradient += u.Narrowed(c.l2) * u.weight;
  SDVariable change = formula({u, config["updater"]});
  if (c.decay.valid()) change += u.Narrowed(c.applied_decay) * u.weight;
  return config.Get<bool>("minimize") ? u.weight - change : u.weight + change;
}

SDVariable Score(const Attributes& record, const SDVariable& weight, const Clock& clock) {
  const Coefficients c = CoefficientsOf(Object(record), clock);
  const auto or_zero = [&](const SDVariable& x) { return x.valid() ? x : clock.Constant(0); };
  return Penalty(weight, or_zero(c.l1), or_zero(c.l2) + or_zero(c.decay));
}

}  // namespace

TrainingRule SameDiffRule(const std::string& name, const Attributes& record) {
  const Object updater = Object(record)["updater"];
  const auto found = kUpdaters.find(updater.Class());
  if (found == kUpdaters.end()) updater.Refuse("updater");
  const UpdateRule rule = {name, std::bind_front(Stepped, record, found->second),
                           std::bind_front(Score, record)};
  return {
      .name = name,
      .record = record,
      .learning_rate =
          [record](const Clock& clock) { return RateOf(Object(record)["updater"], clock); },
      .rules_for = [rule](const Variables& weights) { return std::vector(weights.size(), rule); },
  };
}

Attributes WithSameDiffRate(Attributes record, const Schedule& rate) {
  const double* constant = std::get_if<double>(&rate.curve());
  if (!HasRate(Object(record)["updater"]) || !constant || rate.warmup() != 0) {
    Fail(ErrorCode::kUnsupported, "SameDiff's updater ", Object(record)["updater"].Class(),
         " cannot take that learning rate. Choose one of Cotangent's updaters.");
  }
  CheckSetting("updater/learning_rate", *constant, kNotNegative);
  std::erase_if(record, [](const auto& item) {
    return item.first.starts_with("updater/learningRateSchedule/");
  });
  record["updater/learningRate"] = *constant;
  return record;
}

}  // namespace cotangent
