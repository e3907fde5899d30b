#include "cotangent/benchmarks/solvers/problem.h"

namespace cotangent::benchmarks {
namespace {

using V = const SDVariable&;

constexpr int64_t kHorizon = 50;
constexpr double kTimeStep = 0.02;

// The state is position, angle, speed and angular speed, along the last axis.
SDVariable CartPole(V state, V force) {
  const SDVariable angle = At(state, 1, -1);
  const SDVariable spin = At(state, 3, -1);
  const SDVariable sine = Sin(angle);
  const SDVariable cosine = Cos(angle);
  const SDVariable mass = 1.0 + 0.1 * sine * sine;
  const SDVariable push = force + 0.1 * sine * (0.5 * spin * spin + 9.81 * cosine);
  const SDVariable torque =
      -force * cosine - 0.05 * spin * spin * cosine * sine - 1.1 * 9.81 * sine;
  return Stack({At(state, 2, -1), spin, push / mass, torque / (0.5 * mass)}, -1);
}

SDVariable RungeKutta(V state, V force) {
  const SDVariable k1 = CartPole(state, force);
  const SDVariable k2 = CartPole(state + kTimeStep / 2 * k1, force);
  const SDVariable k3 = CartPole(state + kTimeStep / 2 * k2, force);
  const SDVariable k4 = CartPole(state + kTimeStep * k3, force);
  return state + kTimeStep / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
}

// `z` is a state and then a force.
SDVariable Stage(V z) { return RungeKutta(Slice(z, -1, Range{0, 4}), At(z, 4, -1)); }

enum class Form : uint8_t { kDense, kSparse, kBlocks };

// Multiple shooting, where z is (x0, u0, ..., x49, u49, x50). The results are the defects, their
// Jacobian and the Hessian of the Lagrangian: whole, as their nonzeros, or in blocks by hand.
Values MultipleShooting(Problem& p, Form form) {
  const SDVariable z = p.Input("z", Normal({5 * kHorizon + 4}, 1));
  const SDVariable multipliers = p.Input("multipliers", Normal({kHorizon, 4}, 2));
  const SDVariable stages = Reshape(Slice(z, 0, Range{0, 5 * kHorizon}), {kHorizon, 5});
  const SDVariable next = Slice(Reshape(Slice(z, 0, Range{4}), {kHorizon, 5}), 1, Range{1, 5});
  if (form != Form::kBlocks) {
    const SDVariable defects = Stage(stages) - next;
    const SDVariable lagrangian = Sum(Square(z)) + Sum(multipliers * defects);
    if (form == Form::kDense) return {defects, Jacobian(defects, z), Hessian(lagrangian, z)};
    return {defects, SparseJacobian(defects, z).values, SparseHessian(lagrangian, z).values};
  }
  const Values blocks = Vectorize({stages, multipliers}, [](const Values& one) {
    const SDVariable y = Stage(one[0]);
    return Values{y, Jacobian(y, one[0]), Hessian(Sum(Square(one[0])) + Sum(one[1] * y), one[0])};
  });
  return {blocks[0] - next, blocks[1], blocks[2]};
}

// Single shooting, as in iLQR.
Values Rollout(Problem& p, bool with_hessian) {
  const SDVariable start = p.Input("start", Normal({4}, 1));
  const SDVariable forces = p.Input("forces", Normal({kHorizon}, 2));
  const ScanResult path = Scan({start}, {forces}, [](const Values& state, const Values& force) {
    const SDVariable next = RungeKutta(state[0], force[0]);
    return ScanResult{{next}, {next}};
  });
  const SDVariable cost = Sum(Square(forces)) + Sum(Square(path.outputs[0]));
  return {with_hessian ? Hessian(cost, forces) : Gradient(cost, forces)};
}

// One step and its Jacobian, as in an extended Kalman filter.
Values OneStep(Problem& p) {
  const SDVariable z = p.Input("z", Normal({5}, 1));
  const SDVariable y = Stage(z);
  return {y, Jacobian(y, z)};
}

SDVariable JointTransform(V angle) {
  const SDVariable c = Cos(angle);
  const SDVariable s = Sin(angle);
  const SDVariable zero = ZerosLike(c);
  const SDVariable one = OnesLike(c);
  const Values rows = {Stack({c, zero, s, 0.1 * c}), Stack({s, zero, -c, 0.1 * s}),
                       Stack({zero, one, zero, 0.3 * one}), Stack({zero, zero, zero, one})};
  return Stack(rows);
}

// The tip of an arm with seven joints and its Jacobian, for a batch of poses.
Values Arm(Problem& p, int64_t poses) {
  constexpr int64_t kJoints = 7;
  return Vectorize({p.Input("angles", Normal({poses, kJoints}, 1))}, [](const Values& angles) {
    SDVariable transform = JointTransform(At(angles[0], 0));
    for (int64_t j = 1; j < kJoints; ++j)
      transform = MatMul(transform, JointTransform(At(angles[0], j)));
    const SDVariable tip = Get(transform, {Range{0, 3}, 3});
    return Values{tip, Jacobian(tip, angles[0])};
  });
}

// A learned model's value and Jacobian, and the Hessian of its Lagrangian.
Values Network(Problem& p) {
  const SDVariable x = p.Input("x", Normal({6}, 6));
  const SDVariable multipliers = p.Input("multipliers", Normal({4}, 7));
  const SDVariable first = Tanh(MatMul(x, p.Constant("w1", Normal({6, 32}, 1, 0.4))) +
                                p.Constant("b1", Normal({32}, 4)));
  const SDVariable second = Tanh(MatMul(first, p.Constant("w2", Normal({32, 32}, 2, 0.2))) +
                                 p.Constant("b2", Normal({32}, 5)));
  const SDVariable y = MatMul(second, p.Constant("w3", Normal({32, 4}, 3, 0.2)));
  return {y, Jacobian(y, x), Hessian(Sum(multipliers * y), x)};
}

// The least that a call costs.
Values LeastCall(Problem& p) {
  const SDVariable x = p.Input("x", NDArray::Scalar(1.0));
  return {Gradient(x * x, x)};
}

}  // namespace

Problems ControlProblems() {
  return {
      {"cartpole_dense", [](Problem& p) { return MultipleShooting(p, Form::kDense); }},
      {"cartpole_sparse", [](Problem& p) { return MultipleShooting(p, Form::kSparse); }},
      {"cartpole_blocks", [](Problem& p) { return MultipleShooting(p, Form::kBlocks); }},
      {"rollout_gradient", [](Problem& p) { return Rollout(p, /*with_hessian=*/false); }},
      {"rollout_hessian", [](Problem& p) { return Rollout(p, /*with_hessian=*/true); }},
      {"one_step", OneStep},
      {"arm_1", [](Problem& p) { return Arm(p, 1); }},
      {"arm_1000", [](Problem& p) { return Arm(p, 1000); }},
      {"mlp", Network},
      {"floor", LeastCall},
  };
}

}  // namespace cotangent::benchmarks
