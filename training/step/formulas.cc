// The names of the states are part of the file format.

#include "cotangent/training/step/formulas.h"

#include <algorithm>
#include <cmath>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {
namespace {

using Rate = const SDVariable&;

// This weight's updates, from 1. It may have joined late, or belong to one of two trainers.
SDVariable Count(const Update& u) { return u.Scalar("step") += 1; }

SDVariable Velocity(const Update& u, const Schedule& momentum, const SDVariable& push) {
  if (IsZero(momentum)) return push;
  SDVariable& velocity = u.State("velocity");
  return velocity = u.Narrowed(ValueOf(momentum, u.clock)) * velocity + push;
}

// The corrections are moved out of the root and into two scalars, which saves a division.
SDVariable AdamChange(const auto& adam, const Update& u, Rate rate, const SDVariable& m,
                      const SDVariable& v) {
  const SDVariable t = Count(u);
  const SDVariable root = Sqrt(1 - Pow(adam.beta2, t));
  const SDVariable factor = u.Narrowed(rate * root / (1 - Pow(adam.beta1, t)));
  const SDVariable epsilon = u.Narrowed(adam.epsilon * root);
  return factor * m / (Sqrt(v) + epsilon);
}

SDVariable Change(const Sgd& sgd, const Update& u, Rate rate) {
  return u.Narrowed(rate) * Velocity(u, sgd.momentum, u.gradient);
}

SDVariable Change(const Nesterov& sgd, const Update& u, Rate rate) {
  const SDVariable momentum = u.Narrowed(ValueOf(sgd.momentum, u.clock));
  return u.Narrowed(rate) * (u.gradient + momentum * Velocity(u, sgd.momentum, u.gradient));
}

template <typename Kind>
  requires std::same_as<Kind, Adam> || std::same_as<Kind, AdamW>
SDVariable Change(const Kind& adam, const Update& u, Rate rate) {
  const SDVariable& m = u.Average("m", adam.beta1, u.gradient);
  return AdamChange(adam, u, rate, m, u.Average("v", adam.beta2, Square(u.gradient)));
}

SDVariable Change(const AmsGrad& adam, const Update& u, Rate rate) {
  SDVariable& greatest = u.State("greatest_v");
  greatest = Maximum(greatest, u.Average("v", adam.beta2, Square(u.gradient)));
  return AdamChange(adam, u, rate, u.Average("m", adam.beta1, u.gradient), greatest);
}

SDVariable Change(const AdaBelief& adam, const Update& u, Rate rate) {
  const SDVariable& m = u.Average("m", adam.beta1, u.gradient);
  u.Average("s", adam.beta2, Square(u.gradient - m));
  return AdamChange(adam, u, rate, m, u.State("s") += adam.epsilon);
}

SDVariable Change(const AdaMax& adam, const Update& u, Rate rate) {
  const SDVariable factor = u.Narrowed(rate / (1 - Pow(adam.beta1, Count(u))));
  SDVariable& bound = u.State("u");
  bound = Maximum(adam.beta2 * bound, Abs(u.gradient) + adam.epsilon);
  return factor * u.Average("m", adam.beta1, u.gradient) / bound;
}

SDVariable Change(const Nadam& adam, const Update& u, Rate rate) {
  const auto momentum = [&](const SDVariable& step) {
    return adam.beta1 * (1 - Pow(0.96, step * adam.momentum_decay) / 2);
  };
  const SDVariable t = Count(u);
  const SDVariable now = momentum(t);
  const SDVariable next = momentum(t + 1);
  const SDVariable product = u.Scalar("momentum_product", 1) *= now;
  const SDVariable root = Sqrt(1 - Pow(adam.beta2, t));
  const SDVariable of_gradient = rate * root * (1 - now) / (1 - product);
  const SDVariable of_m = rate * root * next / (1 - product * next);
  const SDVariable epsilon = adam.epsilon * root;

  const SDVariable& m = u.Average("m", adam.beta1, u.gradient);
  const SDVariable& v = u.Average("v", adam.beta2, Square(u.gradient));
  return (u.Narrowed(of_gradient) * u.gradient + u.Narrowed(of_m) * m) /
         (Sqrt(v) + u.Narrowed(epsilon));
}

SDVariable Change(const AdaGrad& ada, const Update& u, Rate rate) {
  const SDVariable& sum = u.State("sum", ada.initial_sum) += Square(u.gradient);
  return u.Narrowed(rate) * u.gradient / (Sqrt(sum) + ada.epsilon);
}

SDVariable Change(const RmsProp& rms, const Update& u, Rate rate) {
  SDVariable spread = u.Average("mean_square", rms.alpha, Square(u.gradient));
  // Rounding can take the variance of a steady gradient below zero.
  if (rms.centered) spread = Maximum(spread - Square(u.Average("mean", rms.alpha, u.gradient)), 0);
  return u.Narrowed(rate) * Velocity(u, rms.momentum, u.gradient / (Sqrt(spread) + rms.epsilon));
}

SDVariable Change(const AdaDelta& ada, const Update& u, Rate rate) {
  const SDVariable& square = u.Average("mean_square", ada.rho, Square(u.gradient));
  const SDVariable delta =
      Sqrt(u.State("mean_square_delta") + ada.epsilon) / Sqrt(square + ada.epsilon) * u.gradient;
  u.Average("mean_square_delta", ada.rho, Square(delta));
  return u.Narrowed(rate) * delta;
}

SDVariable Change(const NoOp& /*none*/, const Update& u, Rate rate) {
  return u.Narrowed(rate) * u.gradient;
}

}  // namespace

SDVariable ChangeBy(const Updater& updater, const Update& update, const SDVariable& rate) {
  return std::visit([&](const auto& kind) { return Change(kind, update, rate); }, updater);
}

// A moving average stays within the greatest of its terms, and a sum with coefficients of at most 1
// stops growing at 2^25 times that, where further terms are lost to rounding. So whatever a formula
// divides is at most 2^60, and the change is at most 2^60 times the rate over the least divisor.
// Taking less than 2^103, half the last step of float32, from a finite weight leaves it finite.
double SafeLearningRate(const Updater& updater) {
  const auto least_divisor = []<typename Kind>(const Kind& kind) {
    double divisor = 1;
    if constexpr (requires { kind.epsilon; }) divisor = std::min(kind.epsilon, 1.0);
    if constexpr (std::same_as<Kind, AdaBelief>) divisor = std::sqrt(divisor);
    if constexpr (requires { kind.beta2; }) divisor *= (1 - kind.beta1) * std::sqrt(1 - kind.beta2);
    // AdaDelta's change feeds its own numerator, and so has no such bound.
    return std::same_as<Kind, AdaDelta> ? 0 : divisor;
  };
  const double divisor = std::visit(least_divisor, updater);
  return divisor < 0x1p-64 ? 0 : 0x1p41 * divisor;
}

}  // namespace cotangent
