// Trains a net on a robot arm's positions, and then uses its derivatives in two Newton solvers: the
// Jacobian to reach a point, and the Hessian to come nearest to one that is out of reach.

#include <cotangent/cotangent.h>

#include <iostream>

namespace ct = cotangent;
namespace nn = cotangent::nn;

namespace {

// Where the hand is, for rows of two joint angles. The arm's links have the lengths 1 and 0.7.
ct::SDVariable Hand(const ct::SDVariable& angles) {
  const ct::SDVariable upper = At(angles, 0, -1);
  const ct::SDVariable lower = upper + At(angles, 1, -1);
  return ct::Stack({Cos(upper) + 0.7 * Cos(lower), Sin(upper) + 0.7 * Sin(lower)}, -1);
}

void Train(ct::Graph& graph, const nn::Layer& net) {
  const ct::SDVariable poses = graph.Placeholder("poses", ct::DefaultFloatType(), {"batch", 2});
  ct::Trainer trainer(
      graph, MeanSquaredError(net(poses), Hand(poses)),
      ct::Adam{.learning_rate = ByEpoch(ct::CosineDecay{.initial = 0.01, .length = 200})});
  const ct::ArrayData data(
      {{"poses", ct::NDArray::RandomUniform({2048, 2}, /*seed=*/1, {-0.5, 2})}});
  const ct::History history = Fit(trainer, data, {.epochs = 200, .show_progress = false});
  std::cout << "trained to a mean squared error of " << history.epochs.back().at("loss") << '\n';
}

// Finds where `equations` are zero, given their derivative in `angles`.
ct::NDArray Newton(const ct::Graph& graph, const ct::SDVariable& angles,
                   const ct::SDVariable& equations, const ct::SDVariable& derivative,
                   ct::NDArray guess) {
  const ct::SDVariable size = Max(Abs(equations));
  const ct::SDVariable next = angles - Squeeze(Solve(derivative, ExpandDims(equations, {1})), {1});
  const ct::Session session(graph);
  for (int iteration = 0; iteration < 20; ++iteration) {
    const std::vector<ct::NDArray> results = session.Eval({{angles.name(), guess}}, {size, next});
    std::cout << "  iteration " << iteration << ": residual " << results[0].Item() << '\n';
    if (results[0].Item() < 1e-12) break;
    guess = results[1];
  }
  return guess;
}

}  // namespace

int main() {
  const ct::ScopedDefaultFloatType precise(ct::DataType::kFloat64);
  ct::Graph graph;
  // One set of weights serves a batch in training, and a single pose in the solvers.
  const nn::Sequential net{nn::Dense(32), ct::Tanh, nn::Dense(32), ct::Tanh, nn::Dense(2)};
  Train(graph, net);

  const ct::SDVariable angles = graph.Placeholder("angles", ct::DefaultFloatType(), {2});
  const auto point = [&](double x, double y) {
    return graph.Constant(ct::NDArray::From<double>({2}, {x, y}));
  };
  const auto distance = [&](const ct::NDArray& pose, const ct::SDVariable& target) {
    return ct::Session(graph)
        .Eval({{"angles", pose}}, Sqrt(Sum(Square(Hand(angles) - target))))
        .Item();
  };

  std::cout << "reaching (0.8, 1.2), by the Jacobian\n";
  const ct::SDVariable near = point(0.8, 1.2);
  const ct::SDVariable miss = net(angles) - near;
  const ct::NDArray reached =
      Newton(graph, angles, miss, Jacobian(miss, angles), ct::NDArray::Ones({2}));
  std::cout << "the real arm misses by " << distance(reached, near) << '\n';

  // The target is 2.5 away and the arm is 1.7 long, so 0.8 is the best there is.
  std::cout << "stretching towards (1.5, 2), by the Hessian\n";
  const ct::SDVariable far = point(1.5, 2);
  const ct::SDVariable cost = Sum(Square(net(angles) - far));
  const ct::NDArray stretched = Newton(graph, angles, Gradient(cost, angles), Hessian(cost, angles),
                                       ct::NDArray::Full({2}, 0.5));
  std::cout << "the real arm falls short by " << distance(stretched, far) << '\n';
}
