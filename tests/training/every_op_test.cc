// A trainer copies the graph and builds a step of its own, so each op must come through that.

#include "cotangent/core/message.h"
#include "cotangent/tests/training/fixture.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// The row's floats are the weights. With the bias, even a row that has none can be trained.
Graph ModelOf(const OpCase& row) {
  Graph graph;
  std::vector<SDVariable> inputs;
  for (const Sample& sample : row.inputs) {
    const NDArray value = sample.Make(DataType::kFloat64, /*seed=*/inputs.size());
    const bool trainable = IsFloat(value.dtype()) && !sample.is_setting();
    inputs.push_back(graph.Variable(Text('w', inputs.size()), value, {.trainable = trainable}));
  }
  SDVariable loss = graph.Variable("bias", ParseArray("0"));
  for (const SDVariable& y : row.build(inputs)) {
    if (IsFloat(y.dtype())) loss = loss + Sum(Tanh(Cast(y, DataType::kFloat64)));
  }
  graph.SetLosses({loss});
  return graph;
}

void ExpectAStepDownTheGradient(const OpCase& row) {
  Graph graph = ModelOf(row);
  Graph plain = graph.Clone();
  std::vector<SDVariable> next = plain.TrainableVariables();
  const std::vector<SDVariable> gradients = Gradients(plain.Losses()[0], next);
  for (size_t i = 0; i < next.size(); ++i) next[i] = next[i] - gradients[i];
  const std::vector<NDArray> expected =
      Session(plain, {.device = Device::kReference, .training = true}).Eval({}, next);

  Trainer(graph, graph.Losses()[0], Sgd{.learning_rate = 1}).Step({});
  const std::vector<SDVariable> weights = graph.TrainableVariables();
  for (size_t i = 0; i < weights.size(); ++i) {
    EXPECT_EQ(DescribeDifference(weights[i].value(), expected[i], {1e-9, 1e-9}).value_or(""), "");
  }
}

TEST(EveryOpTest, TakesAStepDownItsGradient) {
  for (const OpCase& row : AllOpCases()) {
    if (row.outputs.empty() || row.order == 0 ||
        std::ranges::count(row.types, DataType::kFloat64) == 0)
      continue;
    SCOPED_TRACE(Text(row.op, ": ", row.name));
    EXPECT_EQ(Refusal([&] { ExpectAStepDownTheGradient(row); }), "");
  }
}

}  // namespace
}  // namespace cotangent
