// Settings that change as training goes: learning rates, momentum and coefficients.
//
//   Adam{.learning_rate = WithWarmup(100, CosineDecay{.initial = 1e-3, .length = 5000})}
//
// In the formulas, i counts the updates before this one, or with `ByEpoch` the finished epochs.

#ifndef COTANGENT_TRAINING_SCHEDULES_H_
#define COTANGENT_TRAINING_SCHEDULES_H_

#include <concepts>
#include <cstdint>
#include <map>
#include <utility>
#include <variant>

namespace cotangent {

// initial * gamma^i.
struct ExponentialDecay {
  double initial = 0;
  double gamma = 1;
};

// initial / (1 + gamma * i)^power.
struct InverseDecay {
  double initial = 0;
  double gamma = 0;
  double power = 1;
};

// initial * gamma^floor(i / every).
struct StepDecay {
  double initial = 0;
  double gamma = 0.1;
  int64_t every = 0;
};

// last + (initial - last) * (1 - i / length)^power, and `last` from `length` on.
struct PolynomialDecay {
  double initial = 0;
  int64_t length = 0;
  double power = 1;
  double last = 0;
};

// last + (initial - last) * (1 + cos(pi * i / length)) / 2. From `length` on it stays at `last`,
// unless it restarts.
struct CosineDecay {
  double initial = 0;
  int64_t length = 0;
  double last = 0;
  bool restarts = false;
};

// height / (1 + exp(-gamma * (i - midpoint))), which falls if gamma is negative.
struct SigmoidCurve {
  double height = 0;
  double gamma = 0;
  double midpoint = 0;
};

// The value at the greatest key that is at most i. One key must be 0.
struct Piecewise {
  std::map<int64_t, double> values;
};

// Repeats a straight rise from `low` to `high` and an equal fall. The last `annealing` counts of
// each cycle then go on below `low`, each `annealing_decay` times the one before.
struct Cycle {
  double low = 0;
  double high = 0;
  int64_t length = 0;
  int64_t annealing = 0;
  double annealing_decay = 0.1;
};

// A number or one of the curves above. Both convert to it.
class Schedule {
 public:
  using Curve = std::variant<double, ExponentialDecay, InverseDecay, StepDecay, PolynomialDecay,
                             CosineDecay, SigmoidCurve, Piecewise, Cycle>;

  Schedule(double constant = 0) : curve_(constant) {}
  template <typename T>
    requires std::is_class_v<T> && std::convertible_to<T, Curve>
  Schedule(T curve) : curve_(std::move(curve)) {}

  const Curve& curve() const { return curve_; }
  bool by_epoch() const { return by_epoch_; }
  int64_t warmup() const { return warmup_; }

  // Its value after that many updates and epochs. Throws if the curve makes no sense.
  double At(int64_t step, int64_t epoch = 0) const;

 private:
  friend Schedule ByEpoch(Schedule schedule);
  friend Schedule WithWarmup(int64_t steps, Schedule schedule);

  Curve curve_;
  bool by_epoch_ = false;
  int64_t warmup_ = 0;
};

// The same curve, over epochs and not over updates.
Schedule ByEpoch(Schedule schedule);

// Scales the first `steps` updates by 1 / steps, 2 / steps and so on. The curve runs meanwhile.
Schedule WithWarmup(int64_t steps, Schedule schedule);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_SCHEDULES_H_
