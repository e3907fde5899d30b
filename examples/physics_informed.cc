// Solves the heat equation u_t = u_xx / 10 on the unit square, from u(x, 0) = sin(pi x) and with
// u = 0 at both ends. There is no data: the loss is the equation's residual, which holds
// derivatives of the net, and training differentiates those once more.

#include <cotangent/cotangent.h>

#include <iostream>
#include <numbers>

namespace ct = cotangent;
namespace nn = cotangent::nn;

namespace {

constexpr double kDiffusivity = 0.1;
constexpr int64_t kSteps = 2000;
using std::numbers::pi;

// Its form meets the initial and the boundary conditions, whatever the weights are.
ct::SDVariable Temperature(const ct::SDVariable& x, const ct::SDVariable& t) {
  const nn::Sequential net{nn::Dense(24), ct::Tanh, nn::Dense(24), ct::Tanh, nn::Dense(1)};
  return Sin(pi * x) + t * x * (1 - x) * net(ct::Concat({x, t}, 1) * 2 - 1);
}

ct::Feeds RandomPoints(int64_t count, uint64_t seed) {
  return {{"x", ct::NDArray::RandomUniform({count, 1}, 2 * seed)},
          {"t", ct::NDArray::RandomUniform({count, 1}, 2 * seed + 1)}};
}

}  // namespace

int main() {
  ct::Graph graph;
  const ct::SDVariable x = graph.Placeholder("x", ct::DataType::kFloat32, {"points", 1});
  const ct::SDVariable t = graph.Placeholder("t", ct::DataType::kFloat32, {"points", 1});
  const ct::SDVariable u = Temperature(x, t);
  // Each point's u depends on that point alone, so the gradient of their sum has every derivative.
  const ct::SDVariable residual = Gradient(u, t) - kDiffusivity * Gradient(Gradient(u, x), x);

  ct::Trainer trainer(
      graph, Mean(Square(residual)),
      ct::Adam{.learning_rate = ct::CosineDecay{.initial = 0.01, .length = kSteps}});
  for (int step = 1; step <= kSteps; ++step) {
    const double loss = trainer.Step(RandomPoints(256, step));
    if (step % 400 == 0) std::cout << "step " << step << ": mean squared residual " << loss << '\n';
  }

  const ct::SDVariable exact = Exp(-kDiffusivity * pi * pi * t) * Sin(pi * x);
  const double error = ct::Session(graph).Eval(RandomPoints(10'000, 0), Max(Abs(u - exact))).Item();
  std::cout << "largest error: " << error << '\n';
}
