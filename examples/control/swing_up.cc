// Swings the pole up with Ipopt, by multiple shooting. The cart has friction that the model does
// not know, so a network first learns it from measurements, and then is a part of the dynamics.
//
// Ipopt's derivative checker tests the Jacobian and the Hessian before the first iteration.

#include <iostream>
#include <limits>
#include <numbers>

#include "cotangent/examples/control/cart_pole.h"
#include "cotangent/examples/control/ipopt_solver.h"

namespace ct = cotangent;
namespace nn = cotangent::nn;

namespace examples {
namespace {

constexpr int64_t kIntervals = 40;
constexpr double kSecondsInInterval = 0.05;
constexpr double kGreatestForce = 15;
constexpr double kTrackEnd = 1;
constexpr int64_t kUpdates = 3000;

using Friction = std::function<SDVariable(const SDVariable& speed)>;

SDVariable TrueFriction(const SDVariable& speed) { return 0.8 * Tanh(3 * speed) + 0.3 * speed; }

// The trainer has a graph of its own, as if the network came from a file.
ct::Graph LearnFriction() {
  ct::Graph graph;
  const SDVariable speed = graph.Placeholder("speed", ct::DataType::kFloat64, {"batch"});
  const nn::Sequential net{nn::Dense(16), ct::Tanh, nn::Dense(1)};
  const SDVariable friction = At(net(ExpandDims(speed, {1})), 0, 1);
  const SDVariable measured = TrueFriction(speed) + RandomNormal(graph, speed.shape(), 0, 0.05);
  ct::Trainer trainer(
      graph, Mean(Square(friction - measured)),
      ct::Adam{.learning_rate = ct::CosineDecay{.initial = 0.03, .length = kUpdates}});
  for (int64_t update = 0; update < kUpdates; ++update)
    trainer.Step({{"speed", ct::NDArray::RandomUniform({256}, update, {-5, 5})}});
  graph.SetOutputs({friction});
  return graph;
}

// Each row of `knots` is a state, and the force until the next row.
SDVariable Defects(const SDVariable& knots, const Friction& friction) {
  const SDVariable states = Get(knots, {ct::kAll, ct::Range{0, 4}});
  const SDVariable forces = Get(knots, {ct::Range{0, -1}, 4});
  const auto rate = [&](const SDVariable& x) {
    return CartPole(x, forces - friction(At(x, 2, -1)));
  };
  return Advance(rate, Get(states, {ct::Range{0, -1}}), kSecondsInInterval) -
         Get(states, {ct::Range{1}});
}

// The pole starts hanging and ends upright, both at rest in the middle of the track.
void SetBounds(NonlinearProgram& program) {
  constexpr double kFree = std::numeric_limits<double>::infinity();
  program.guess = ct::NDArray::Zeros({kIntervals + 1, 5});
  program.guess.At(1, 1).Assign(ct::NDArray::Linspace(0, std::numbers::pi, kIntervals + 1));
  program.upper = ct::NDArray::From<double>({5}, {kTrackEnd, kFree, kFree, kFree, kGreatestForce})
                      .BroadcastTo(program.guess.shape())
                      .Dup();
  program.lower = -program.upper;
  for (const ct::NDArray& bound : {program.lower, program.upper}) {
    for (const int64_t end : {0, -1})
      bound.Put({end, ct::Interval{0, 4}}, program.guess.View({end, ct::Interval{0, 4}}));
  }
}

void Run() {
  const ct::ScopedDefaultFloatType wide(ct::DataType::kFloat64);
  ct::Graph graph;
  DefineFunction(graph, "friction", LearnFriction());
  const Friction learned = [&](const SDVariable& speed) {
    return Call(graph, "friction", {speed})[0];
  };

  const SDVariable knots = graph.Placeholder("knots", ct::DataType::kFloat64, {kIntervals + 1, 5});
  NonlinearProgram program = {.unknowns = knots,
                              .cost = kSecondsInInterval * Sum(Square(At(knots, 4, 1))),
                              .constraints = Defects(knots, learned)};
  SetBounds(program);
  // The checker takes forward differences with a step of 1e-8, which are off by a few times that.
  // For an entry near 0 it allows the square of its tolerance, which by default is only 1e-8 too.
  const IpoptOptions options = {{"derivative_test", "second-order"}, {"derivative_test_tol", 5e-4}};
  const ct::Feeds solution = {{"knots", SolveWithIpopt(graph, program, options)}};

  const auto worst = [&](const Friction& friction) {
    return ct::Session(graph).Eval(solution, Max(Abs(Defects(knots, friction)))).Item();
  };
  std::cout << "largest defect with the true friction: " << worst(TrueFriction) << '\n'
            << "and with none: " << worst([](const SDVariable& speed) { return 0 * speed; })
            << '\n';
}

}  // namespace
}  // namespace examples

int main() {
  try {
    examples::Run();
  } catch (const ct::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
