// The names here are part of the file format.

#include "cotangent/training/step/record.h"

#include <concepts>
#include <vector>

#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

// `values` is the domain of the setting that a curve stands for.

void Describe(const Fields& f, double& constant, Domain values) { f.Number(constant, values); }

void Describe(const Fields& f, ExponentialDecay& curve, Domain values) {
  f["initial"].Number(curve.initial, values);
  f["gamma"].Number(curve.gamma, kNotNegative);
}

void Describe(const Fields& f, InverseDecay& curve, Domain values) {
  f["initial"].Number(curve.initial, values);
  f["gamma"].Number(curve.gamma, kNotNegative);
  f["power"].Number(curve.power, kNotNegative);
}

void Describe(const Fields& f, StepDecay& curve, Domain values) {
  f["initial"].Number(curve.initial, values);
  f["gamma"].Number(curve.gamma, kNotNegative);
  f["every"].Number(curve.every, kCount);
}

void Describe(const Fields& f, PolynomialDecay& curve, Domain values) {
  f["initial"].Number(curve.initial, values);
  f["length"].Number(curve.length, kCount);
  f["power"].Number(curve.power, kPositive);
  f["last"].Number(curve.last, values);
}

void Describe(const Fields& f, CosineDecay& curve, Domain values) {
  f["initial"].Number(curve.initial, values);
  f["length"].Number(curve.length, kCount);
  f["last"].Number(curve.last, values);
  f["restarts"].Item(curve.restarts);
}

void Describe(const Fields& f, SigmoidCurve& curve, Domain values) {
  f["height"].Number(curve.height, values);
  f["gamma"].Number(curve.gamma, kFinite);
  f["midpoint"].Number(curve.midpoint, kFinite);
}

void Describe(const Fields& f, Piecewise& curve, Domain values) {
  std::vector<std::pair<int64_t, double>> pieces(curve.values.begin(), curve.values.end());
  for (size_t i = 0, count = f.Resize(pieces); i < count; ++i) {
    f[Text(i)]["from"].Number(pieces[i].first, kNotNegative);
    f[Text(i)]["value"].Number(pieces[i].second, values);
  }
  curve.values = {pieces.begin(), pieces.end()};
  if (!curve.values.contains(0)) {
    Fail(ErrorCode::kInvalidArgument, "the setting ", f.path(), " needs a value from 0 on.");
  }
}

void Describe(const Fields& f, Cycle& curve, Domain values) {
  f["low"].Number(curve.low, values);
  f["high"].Number(curve.high, values);
  f["length"].Number(curve.length, kCount);
  f["annealing"].Number(curve.annealing, kNotNegative);
  f["annealing_decay"].Number(curve.annealing_decay, kNotNegative);
  if (curve.length - curve.annealing < 2) {
    Fail(ErrorCode::kInvalidArgument, "the setting ", f["length"].path(),
         " must be at least 2 more than the annealing, not ", curve.length, ".");
  }
}

void Describe(const Fields& f, Schedule& schedule, Domain values = kNotNegative) {
  static constexpr KindNames<Schedule::Curve> kKinds = {"constant", "exponential", "inverse",
                                                        "step",     "polynomial",  "cosine",
                                                        "sigmoid",  "piecewise",   "cycle"};
  Schedule::Curve curve = schedule.curve();
  std::string kind(kKinds[curve.index()]);
  bool by_epoch = schedule.by_epoch();
  int64_t warmup = schedule.warmup();
  f["kind"].Item(kind);
  f["by_epoch"].Item(by_epoch);
  f["warmup"].Number(warmup, kNotNegative);
  if (f.reading()) curve = KindNamed<Schedule::Curve>(kind, kKinds, "schedule");
  std::visit([&](auto& alternative) { Describe(f, alternative, values); }, curve);
  schedule = WithWarmup(warmup, by_epoch ? ByEpoch(curve) : curve);
}

// A field means the same in every updater that has it.
template <typename Kind>
void DescribeKind(const Fields& f, Kind& u) {
  if constexpr (requires { u.learning_rate; }) Describe(f["learning_rate"], u.learning_rate);
  if constexpr (requires { u.momentum; }) Describe(f["momentum"], u.momentum, kFraction);
  if constexpr (requires { u.weight_decay; }) Describe(f["weight_decay"], u.weight_decay);
  if constexpr (requires { u.beta1; }) f["beta1"].Number(u.beta1, kFraction);
  if constexpr (requires { u.beta2; }) f["beta2"].Number(u.beta2, kFraction);
  if constexpr (requires { u.alpha; }) f["alpha"].Number(u.alpha, kFraction);
  if constexpr (requires { u.rho; }) f["rho"].Number(u.rho, kFraction);
  if constexpr (requires { u.epsilon; }) f["epsilon"].Number(u.epsilon, kNotNegative);
  if constexpr (requires { u.initial_sum; }) f["initial_sum"].Number(u.initial_sum, kNotNegative);
  if constexpr (requires { u.centered; }) f["centered"].Item(u.centered);
  if constexpr (requires { u.momentum_decay; }) {
    f["momentum_decay"].Number(u.momentum_decay, kNotNegative);
  }
}

void Describe(const Fields& f, Updater& updater) {
  std::string kind(NameOf(updater));
  f["kind"].Item(kind);
  if (f.reading()) updater = ParseUpdater(kind);
  std::visit([&](auto& alternative) { DescribeKind(f, alternative); }, updater);
}

void Describe(const Fields& f, Regularization& terms) {
  Describe(f["l1"], terms.l1);
  Describe(f["l2"], terms.l2);
  Describe(f["weight_decay"], terms.weight_decay);
  f["decay_with_rate"].Item(terms.decay_with_rate);
}

void Describe(const Fields& f, WeightGroup& group) {
  for (size_t i = 0, count = f["weights"].Resize(group.weights); i < count; ++i) {
    f["weights"][Text(i)].Item(group.weights[i]);
  }
  if (f["updater"].Optional(group.updater)) Describe(f["updater"], *group.updater);
  f["learning_rate_scale"].Number(group.learning_rate_scale, kNotNegative);
  if (f["regularization"].Optional(group.regularization)) {
    Describe(f["regularization"], *group.regularization);
  }
}

void Describe(const Fields& f, TrainingSettings& settings) {
  Describe(f["updater"], settings.updater);
  Describe(f["regularization"], settings.regularization);
  for (size_t i = 0, count = f["groups"].Resize(settings.groups); i < count; ++i) {
    Describe(f["groups"][Text(i)], settings.groups[i]);
  }
  auto& [value, norm] = settings.clip;
  if (f["clip/value"].Optional(value)) f["clip/value"].Number(*value, kLimit);
  if (f["clip/norm"].Optional(norm)) f["clip/norm"].Number(*norm, kLimit);
  f["accumulate"].Number(settings.accumulate, kCount);
  f["loss_sums_rows"].Item(settings.loss_sums_rows);
  f["maximize"].Item(settings.maximize);
  if (std::optional<DataType>& dtype = settings.compute_type; f["compute_type"].Optional(dtype)) {
    f["compute_type"].Item(*dtype);
    if (dtype != DataType::kBFloat16 && dtype != DataType::kFloat16) {
      Fail(ErrorCode::kInvalidArgument,
           "the setting compute_type must be bfloat16 or float16, not ", *dtype, ".");
    }
  }
}

}  // namespace

Attributes RecordOf(TrainingSettings settings) {
  Attributes record;
  Describe({record, Fields::Direction::kWrite}, settings);
  return record;
}

TrainingSettings SettingsOf(Attributes record) {
  TrainingSettings settings;
  Describe({record, Fields::Direction::kRead}, settings);
  return settings;
}

void CheckSchedule(Schedule schedule) {
  Attributes record;
  Describe({record, Fields::Direction::kWrite, "schedule"}, schedule, kFinite);
}

}  // namespace cotangent
