// Fills the current folder with files for a new version of the format. Those of a released version
// are never written again.
//
// Each NAME.ctg has NAME.expected.npz and, if it has inputs, NAME.feeds.npz. The results come from
// the graph before it was saved, on the reference executor.

#include "cotangent/core/message.h"
#include "cotangent/tests/training/fixture.h"
#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void Write(const std::string& name, const Graph& graph, const Feeds& feeds) {
  Save(graph, name + ".ctg");
  SaveNpz(feeds, name + ".feeds.npz");
  SaveNpz(Session(graph, {.device = Device::kReference}).Run(feeds), name + ".expected.npz");
}

void WriteModel() {
  Graph graph;
  const SDVariable images =
      graph.Placeholder("images", DataType::kFloat32, {"batch", 2, "side", "side"});
  const SDVariable filters = graph.Variable("filters", RandomWeights({4, 2, 3, 3}, kHeNormal, 1));
  const SDVariable scale = graph.Variable("scale", NDArray::Linspace(1, 2, 4, DataType::kBFloat16));
  const SDVariable maps = MaxPool(Relu(Conv2d(images, filters, {.pads = {1}})), {2});
  const SDVariable tokens =
      LayerNorm(SwapAxes(Reshape(maps, {images.dim(0), 4, -1}), 1, 2), Cast(scale, maps.dtype()));
  const SDVariable scores =
      Softmax(Mean(Attention(tokens, tokens, tokens, {.causal = true}), 1)).Rename("scores");
  const SDVariable names = graph.Constant("names", NDArray::FromStrings({4}, {"a", "b", "ç", "d"}));
  graph.SetOutputs({scores, Gather(names, ArgMax(scores, 1)).Rename("name"),
                    Gradient(At(scores, 0, 1), filters).Rename("slope"),
                    RandomUniform(graph, {3}).Rename("noise")});
  Write("model", graph, {{"images", NDArray::RandomNormal({3, 2, 4, 4}, 2)}});
}

void WriteControlFlow() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"steps"});
  const SDVariable axes = graph.Placeholder("axes", DataType::kInt64, {1});
  const auto step = [](const auto& state, const auto& element) {
    const SDVariable next = Cond(
        element[0] > 0, [&] { return std::vector{state[0] * element[0]}; },
        [&] { return std::vector{Sin(state[0]) + 1}; })[0];
    return ScanResult{{next}, {next}};
  };
  const ScanResult scanned = Scan({graph.Variable("start", NDArray::Scalar(1.5))}, {x}, step);
  const SDVariable grown = While(
      scanned.state, [](const auto& s) { return s[0] < 100; },
      [](const auto& s) { return std::vector{Square(s[0]) + 1}; })[0];
  graph.SetOutputs({grown.Rename("grown"), Sum(scanned.outputs[0], AsDims(axes)).Rename("total"),
                    Gradient(grown, x).Rename("slope")});
  Write("control_flow", graph,
        {{"x", ParseArray("[2, -1, 3]")}, {"axes", Array("[0]", DataType::kInt64)}});
}

// It is saved in the middle of an epoch and of an accumulation. What is expected are the variables
// at the end of the run.
void WriteCheckpoint() {
  Graph graph = Classifier({.noisy = true, .dtype = DataType::kFloat64});
  Trainer trainer(
      graph, graph.Losses(),
      {.updater = AdamW{WithWarmup(2, CosineDecay{0.05, 10})},
       .groups = {{.weights = {"b1"}, .updater = Nesterov{ByEpoch(StepDecay{0.1, 0.5, 1})}}},
       .clip = {.norm = 1},
       .accumulate = 2},
      {.device = Device::kReference});
  AfterEachStep save([&](const FitStatus& status) {
    if (status.epoch == 2 && status.rows_done == 4) Save(graph, "checkpoint.ctg");
    return kContinue;
  });
  const Feeds data = Examples(14);
  Fit(trainer, ArrayData(data), {.epochs = 3, .batch_size = 4, .seed = 5, .listeners = {save}});
  SaveNpz(data, "checkpoint.feeds.npz");
  SaveNpz(GetWeights(graph), "checkpoint.expected.npz");
}

// A small row of the case table for each op, with its gradients, on stored inputs.
void WriteEveryOp() {
  Graph graph;
  std::vector<SDVariable> outputs;
  std::set<std::string> done;
  for (const OpCase& row : AllOpCases()) {
    if (row.refusal || row.outputs.empty() || !done.insert(row.op).second) continue;
    const Graph::NameScope scope(graph, row.op);
    const bool has_doubles = std::ranges::count(row.types, DataType::kFloat64) > 0;
    std::vector<SDVariable> inputs;
    for (const Sample& sample : row.inputs) {
      const NDArray array = sample.Make(has_doubles ? DataType::kFloat64 : row.types.back(), 1);
      inputs.push_back(graph.Variable(Text("x", inputs.size()), array, {.trainable = false}));
    }
    std::vector<SDVariable> results = row.build(inputs);
    outputs.insert(outputs.end(), results.begin(), results.end());
    inputs = FloatsAmong(inputs);
    results = FloatsAmong(results);
    if (row.order == 0 || inputs.empty() || results.empty()) continue;
    for (const SDVariable& slope : Vjp(results, results, inputs)) outputs.push_back(slope);
  }
  graph.SetOutputs(outputs);
  Save(graph, "every_op.ctg");
  SaveNpz(Session(graph, {.device = Device::kReference}).Run({}), "every_op.expected.npz");
}

}  // namespace
}  // namespace cotangent

int main() {
  cotangent::WriteModel();
  cotangent::WriteControlFlow();
  cotangent::WriteCheckpoint();
  cotangent::WriteEveryOp();
}
