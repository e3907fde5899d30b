// Trains a small network to balance the pole, by differentiating through simulated runs, and writes
// it as C for a microcontroller. firmware.c is a program that calls it.
//
//   controller [FILE.c]

#include <iostream>
#include <numbers>

#include "cotangent/examples/control/cart_pole.h"

namespace ct = cotangent;
namespace nn = cotangent::nn;

namespace examples {
namespace {

using Values = std::vector<SDVariable>;

constexpr double kSecondsInStep = 0.02;
constexpr double kGreatestForce = 20;
constexpr int64_t kUpdates = 300;

// `error` is the state less that of the upright pole at rest. Gives it for each step.
SDVariable Simulate(const nn::Layer& policy, const SDVariable& error, const SDVariable& upright,
                    int64_t steps) {
  const auto step = [&](const Values& state, const Values&) {
    const SDVariable force = At(policy(state[0]), 0, -1);
    const auto rate = [&](const SDVariable& x) { return CartPole(x + upright, force); };
    const SDVariable next = Advance(rate, state[0], kSecondsInStep);
    return ct::ScanResult{{next}, {next}};
  };
  return ct::Scan({error}, {}, step, {.length = steps}).outputs[0];
}

ct::Feeds RandomStarts(uint64_t seed) {
  return {{"starts", ct::NDArray::RandomUniform({64, 4}, seed, {-0.3, 0.3})}};
}

void Run(const std::string& path) {
  ct::Graph graph;
  const auto to_newtons = [](const SDVariable& x) { return kGreatestForce * Tanh(x); };
  const nn::Sequential policy{nn::Dense(16, {.bias = false}), ct::Tanh,
                              nn::Dense(1, {.bias = false}), to_newtons};
  const SDVariable starts = graph.Placeholder("starts", ct::DataType::kFloat32, {"runs", 4});
  const SDVariable upright =
      graph.Constant(ct::NDArray::From<float>({4}, {0, std::numbers::pi_v<float>, 0, 0}));

  // Short runs come first, in which an untrained policy cannot yet drop the pole far.
  for (const int64_t steps : {20, 100}) {
    const SDVariable loss = Mean(Log1p(Sum(Square(Simulate(policy, starts, upright, steps)), -1)));
    ct::Trainer trainer(graph, loss,
                        {.updater = ct::Adam{.learning_rate = 0.01}, .clip = {.norm = 1}});
    for (int64_t update = 0; update < kUpdates; ++update) trainer.Step(RandomStarts(update));
  }
  const SDVariable last = At(Simulate(policy, starts, upright, 500), -1);
  std::cout << "largest error after ten seconds: "
            << ct::Session(graph).Eval(RandomStarts(kUpdates), Max(Abs(last))).Item() << '\n';

  const SDVariable error = graph.Placeholder("error", ct::DataType::kFloat32, {4});
  const SDVariable force = policy(error).Rename("force");
  const SDVariable gains = Gradient(force, error).Rename("gains");
  const ct::CFunction function =
      SaveC(graph, path, {.outputs = {force, gains}, .inputs = Values{error}});
  std::cout << "wrote " << path << ", which works in " << function.work_bytes << " bytes\n";
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  try {
    examples::Run(argc > 1 ? argv[1] : "controller.c");
  } catch (const ct::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
