// A pole on a cart. The last axis of a state has the cart's position, the pole's angle from hanging
// down, and the rates of those two. Any axes before it are a batch.

#ifndef COTANGENT_EXAMPLES_CONTROL_CART_POLE_H_
#define COTANGENT_EXAMPLES_CONTROL_CART_POLE_H_

#include <functional>

#include "cotangent/cotangent.h"

namespace examples {

using cotangent::SDVariable;

// The rate of the state, for a cart of 1 kg with a mass of 0.1 kg on a pole of 0.5 m.
inline SDVariable CartPole(const SDVariable& state, const SDVariable& force) {
  const SDVariable sine = Sin(At(state, 1, -1));
  const SDVariable cosine = Cos(At(state, 1, -1));
  const SDVariable spin = At(state, 3, -1);
  const SDVariable mass = 1 + 0.1 * sine * sine;
  const SDVariable push = force + 0.1 * sine * (0.5 * spin * spin + 9.81 * cosine);
  const SDVariable torque =
      -force * cosine - 0.05 * spin * spin * cosine * sine - 1.1 * 9.81 * sine;
  return cotangent::Stack({At(state, 2, -1), spin, push / mass, torque / (0.5 * mass)}, -1);
}

// One step of the classical Runge-Kutta method.
inline SDVariable Advance(const std::function<SDVariable(const SDVariable&)>& rate,
                          const SDVariable& state, double seconds) {
  const SDVariable k1 = rate(state);
  const SDVariable k2 = rate(state + seconds / 2 * k1);
  const SDVariable k3 = rate(state + seconds / 2 * k2);
  const SDVariable k4 = rate(state + seconds * k3);
  return state + seconds / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
}

}  // namespace examples

#endif  // COTANGENT_EXAMPLES_CONTROL_CART_POLE_H_
