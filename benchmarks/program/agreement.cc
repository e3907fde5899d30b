#include "cotangent/benchmarks/program/agreement.h"

#include <cmath>

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

// |actual - expected| / |expected|, in the Euclidean norm.
double RelativeError(const NDArray& actual, const NDArray& expected) {
  const std::vector<double> a = actual.ToVector<double>();
  const std::vector<double> b = expected.Reshape(actual.shape()).ToVector<double>();
  double difference = 0;
  double size = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    difference += (a[i] - b[i]) * (a[i] - b[i]);
    size += b[i] * b[i];
  }
  return std::sqrt(difference / size);
}

// The workloads' activations with kinks. Each passes its input on strictly between 0 and its cap.
struct Rectifier {
  const char* op;
  double cap;
};
const std::vector<Rectifier> kRectifiers = {{"relu", HUGE_VAL}, {"hard_tanh", 6}};

// The loss, the gradients, and the rectifiers' values under their own names.
NamedArrays Evaluate(const Graph& model, const NamedArrays& reference, SessionOptions options) {
  options.training = true;  // PyTorch's batch norms are in that mode.
  const Graph graph = model.Clone();
  Feeds batch;
  for (const char* name : {"x", "y"})
    batch[name] = reference.at(name).Cast(graph.Get(name).dtype());
  std::vector<std::string> names = {"loss"};
  for (const Rectifier& rectifier : kRectifiers) {
    for (const Subgraph& found : FindSubgraphs(graph, {rectifier.op}))
      names.push_back(found.output.name());
  }
  int count = 0;
  for (SDVariable& gradient : Gradients(graph.Get("loss"), graph.TrainableVariables())) {
    names.push_back(Identity(gradient).Rename("gradient" + std::to_string(count++)).name());
  }
  return Session(graph, options).Run(batch, names);
}

Graph OnTheSidesOf(const NamedArrays& taken, Graph graph) {
  for (const auto& [op, cap] : kRectifiers) {
    graph = ReplaceSubgraphs(graph, {op, {{}}}, [&](Graph& copy, const Subgraph& found) {
      const NDArray& y = taken.at(found.output.name());
      const SDVariable held = copy.Constant(y.Cast(found.output.dtype()));
      return Select(And(held > 0, held < cap), found.inputs[0], held);
    });
  }
  return graph;
}

double WorstGradient(const NamedArrays& actual, const NamedArrays& expected) {
  double worst = 0;
  for (const auto& [name, gradient] : actual) {
    if (!name.starts_with("gradient")) continue;
    const double error = RelativeError(gradient, expected.at(name));
    if (std::isnan(error) || error > worst) worst = error;
  }
  return worst;
}

void SetWeights(const Graph& graph, const NamedArrays& reference) {
  const std::vector<SDVariable> weights = graph.TrainableVariables();
  if (reference.at("weights").Item<size_t>() != weights.size()) {
    throw Error(ErrorCode::kInvalidArgument, "the reference has another number of weights.");
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i].SetValue(reference.at("weight" + std::to_string(i)).Cast(weights[i].dtype()));
  }
}

}  // namespace

Agreement CompareWithPyTorch(const Graph& graph, const NamedArrays& reference,
                             const SessionOptions& options) {
  SetWeights(graph, reference);
  const Graph wide = graph.WithFloatType(DataType::kFloat64);
  const NamedArrays single = Evaluate(graph, reference, options);
  const NamedArrays exact = Evaluate(wide, reference, options);
  const NamedArrays aligned = Evaluate(OnTheSidesOf(single, wide.Clone()), reference, options);
  const NDArray& loss = reference.at("loss");
  return {{RelativeError(exact.at("loss"), loss), WorstGradient(exact, reference)},
          {RelativeError(single.at("loss"), loss), WorstGradient(single, aligned)}};
}

}  // namespace cotangent::benchmarks
