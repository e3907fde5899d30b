#include "cotangent/training/step/schedule_rule.h"

#include <numbers>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

using Time = const SDVariable&;

SDVariable Curve(double constant, Time i) { return Full(i.ir(), i.type(), constant); }

SDVariable Curve(const ExponentialDecay& c, Time i) { return c.initial * Pow(c.gamma, i); }

SDVariable Curve(const InverseDecay& c, Time i) {
  return c.initial * Pow(1 + c.gamma * i, -c.power);
}

SDVariable Curve(const StepDecay& c, Time i) {
  return c.initial * Pow(c.gamma, Floor(i / c.every));
}

SDVariable Curve(const PolynomialDecay& c, Time i) {
  return c.last + (c.initial - c.last) * Pow(1 - Minimum(i / c.length, 1), c.power);
}

SDVariable Curve(const CosineDecay& c, Time i) {
  const SDVariable position = c.restarts ? Mod(i, c.length) : Minimum(i, c.length);
  return c.last + (c.initial - c.last) / 2 * (1 + Cos(std::numbers::pi * (position / c.length)));
}

SDVariable Curve(const SigmoidCurve& c, Time i) {
  return c.height * Sigmoid(c.gamma * (i - c.midpoint));
}

SDVariable Curve(const Piecewise& c, Time i) {
  SDVariable value = Curve(0.0, i);
  for (const auto& [from, next] : c.values) value = Select(i >= from, next, value);
  return value;
}

SDVariable Curve(const Cycle& c, Time i) {
  const int64_t ramps = c.length - c.annealing;
  const int64_t half = ramps / 2;
  const SDVariable position = Mod(i, c.length);
  return Select(position < 2 * half, c.high - (c.high - c.low) * Abs(position - half) / half,
                c.low * Pow(c.annealing_decay, position - ramps));
}

}  // namespace

SDVariable Clock::Constant(double value) const { return Curve(value, step); }

SDVariable ValueOf(const Schedule& schedule, const Clock& clock) {
  const SDVariable& time = schedule.by_epoch() ? clock.epoch : clock.step;
  const SDVariable value =
      std::visit([&](const auto& curve) { return Curve(curve, time); }, schedule.curve());
  return schedule.warmup() > 0 ? value * Minimum((clock.step + 1) / schedule.warmup(), 1) : value;
}

bool IsZero(const Schedule& schedule) {
  const double* constant = std::get_if<double>(&schedule.curve());
  return constant && *constant == 0;
}

}  // namespace cotangent
