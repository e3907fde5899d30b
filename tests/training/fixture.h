#ifndef COTANGENT_TESTS_TRAINING_FIXTURE_H_
#define COTANGENT_TESTS_TRAINING_FIXTURE_H_

#include <gmock/gmock.h>

#include <fstream>

#include "cotangent/cotangent.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {

// One line of a file in tests/training/data.
inline std::string Golden(const std::string& file, const std::string& name) {
  std::ifstream lines("tests/training/data/" + file + ".txt");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(name + ": ")) return line.substr(name.size() + 2);
  }
  throw Error(ErrorCode::kNotFound, "no golden value is named " + name);
}

inline Graph Reloaded(const Graph& graph) { return Deserialize(Serialize(graph)); }

// The model of golden/optimizers.py.
struct Line {
  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch", 3});
  SDVariable y = graph.Placeholder("y", DataType::kFloat64, {"batch"});
  SDVariable w = graph.Variable("w", ParseArray("[1, -2, 0.5]"));
  SDVariable b = graph.Variable("b", ParseArray("[0.25]"));
  SDVariable loss = MeanSquaredError(Tanh(MatMul(x, w) + b), y).Rename("loss");
  Feeds batch = {{"x", ParseArray("[[1, 2, 3], [-1, 0.5, 2]]")}, {"y", ParseArray("[1, -1]")}};
};

// All variables that are floats, in one vector.
inline NDArray Flat(const Graph& graph) {
  std::vector<double> all;
  for (const SDVariable& x : graph.Variables(VariableKind::kVariable)) {
    if (IsFloat(x.dtype()))
      std::ranges::copy(x.value().ToVector<double>(), std::back_inserter(all));
  }
  return NDArray::From({std::ssize(all)}, all);
}

struct ClassifierOptions {
  // With batch norm and dropout, whose results depend on the batch and on the step.
  bool noisy = false;
  uint64_t seed = 1;
  DataType dtype = DataType::kFloat32;
};

// From "x" [batch, 4] to "logits" of 3 classes, with "labels" and a "loss".
inline Graph Classifier(const ClassifierOptions& options = {}) {
  const ScopedDefaultFloatType scope(options.dtype);
  Graph graph;
  const SDVariable x = graph.Placeholder("x", options.dtype, {"batch", 4});
  const SDVariable labels = graph.Placeholder("labels", DataType::kInt64, {"batch"});
  SDVariable h = MatMul(x, graph.Variable("w0", RandomWeights({4, 16}, kHeNormal, options.seed)));
  if (options.noisy) {
    const SDVariable scale = graph.Variable("scale", NDArray::Ones({16}));
    const SDVariable shift = graph.Variable("shift", NDArray::Zeros({16}));
    const SDVariable mean = graph.Variable("mean", NDArray::Zeros({16}), {.trainable = false});
    const SDVariable variance =
        graph.Variable("variance", NDArray::Ones({16}), {.trainable = false});
    h = Dropout(BatchNormLayer(h, scale, shift, mean, variance), 0.2).Rename("dropped");
  }
  const SDVariable w1 =
      graph.Variable("w1", RandomWeights({16, 3}, kXavierUniform, options.seed + 1));
  const SDVariable logits =
      Linear(Tanh(h), w1, graph.Variable("b1", NDArray::Zeros({3}))).Rename("logits");
  graph.SetOutputs({logits});
  graph.SetLosses({SoftmaxCrossEntropy(logits, labels).Rename("loss")});
  return graph;
}

// The label is the greatest of the first three features.
inline Feeds Examples(int64_t rows, uint64_t seed = 1, DataType dtype = DataType::kFloat32) {
  const NDArray x = NDArray::RandomNormal({rows, 4}, seed, {0, 1}, dtype);
  const auto label = [](const SDVariable& features) {
    return ArgMax(Slice(features, 1, {0, 3}), 1);
  };
  return {{"x", x}, {"labels", Eager(label, x)}};
}

inline Feeds Rows(Feeds feeds, Interval rows) {
  for (auto& [name, array] : feeds) array = array.Slice(0, rows);
  return feeds;
}

// Calls a function after each batch.
class AfterEachStep final : public FitListener {
 public:
  explicit AfterEachStep(std::function<Verdict(const FitStatus&)> action,
                         std::vector<std::string> watches = {})
      : action_(std::move(action)), watches_(std::move(watches)) {}

  std::vector<std::string> Watches() const override { return watches_; }
  Verdict OnStep(const FitStatus& status) override { return action_(status); }

 private:
  std::function<Verdict(const FitStatus&)> action_;
  std::vector<std::string> watches_;
};

inline constexpr auto kContinue = FitListener::Verdict::kContinue;
inline constexpr auto kStop = FitListener::Verdict::kStop;

}  // namespace cotangent

#endif  // COTANGENT_TESTS_TRAINING_FIXTURE_H_
