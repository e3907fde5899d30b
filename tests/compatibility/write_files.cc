// Fills the current folder with files for the newest version of the format, which hold what that
// version has added. Those of a released version are never written again.
//
// Each NAME.ctg has NAME.expected.npz and, if it has inputs, NAME.feeds.npz. The results come from
// the graph before it was saved, on the reference executor.

#include "cotangent/graph/ir.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

void Write(const std::string& name, const Graph& graph, const Feeds& feeds) {
  Save(graph, name + ".ctg");
  SaveNpz(feeds, name + ".feeds.npz");
  SaveNpz(Session(graph, {.device = Device::kReference}).Run(feeds), name + ".expected.npz");
}

// It has the annotations of importers and tables, and the ops that mark kinks and mask scores.
void WriteModel() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch", 2});
  const SDVariable w = graph.Variable("w", ParseArray("[[0.5, -1], [2, 0.25]]"));
  graph.ir().annotations(x.id())["columns"] = NDArray::FromStrings({2}, {"length", "größe"});
  graph.ir().annotations(w.id()) = {{"input/optional", true},
                                    {"training/doubtful", true},
                                    {"training/reason", std::string("it has no telling name")}};
  const SDVariable tokens = ExpandDims(MatMul(x, w), {0});
  const SDVariable y = Sum(Cos(Abs(Attention(tokens, tokens, tokens) * x))).Rename("y");
  const SDVariable slope = Gradient(y, w).Rename("slope");
  graph.SetOutputs({y, slope, Gradient(Sum(Square(slope)), x).Rename("curvature")});
  Write("model", graph, {{"x", NDArray::RandomNormal({3, 2}, 2, {0, 1}, DataType::kFloat64)}});
}

// It has attention's grouped keys, offset and dropout, and the fused gradients of further ops.
void WriteLayers() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch", 4, 3, 4});
  const SDVariable w = graph.Variable("w", ParseArray("[0.5, -1, 2, 0.25]"));
  const SDVariable keys = Slice(RmsNorm(x, w), 1, {0, 2});
  const SDVariable attended = Attention(GroupNorm(x, w, w, 2), keys, keys,
                                        {.causal = true, .causal_offset = 1, .dropout = 0.25});
  const SDVariable taken = TakeAlongAxis(InstanceNorm(attended, w, w), ArgSort(x));
  const SDVariable images = Reshape(taken, {-1, 4, 12});
  const SDVariable pixels = Reshape(ArgSort(Slice(x, 1, {0, 1})), {1, -1, 12});
  const SDVariable sampled = WeightedGather(images, pixels, Cast(pixels, DataType::kFloat64) / 3);
  const SDVariable y = Sum(Prod(LogSumExp(sampled, -1), -1)).Rename("y");
  graph.SetOutputs({y, Gradient(y, x).Rename("dx"), Gradient(y, w).Rename("dw")});
  Write("layers", graph,
        {{"x", NDArray::RandomNormal({2, 4, 3, 4}, 3, {0, 1}, DataType::kFloat64)}});
}

// It has own sizes of outputs and of a loop's state, and the residuals of branches and loops.
void WriteLoops() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"size"});
  const auto step = [&](const Variables& s) {
    const Variables more = Cond(
        Sum(s[0]) > 4, [&] { return Variables{Compress(Sin(Exp(x)), x > 0)}; },
        [&] { return Variables{Exp(Cos(x))}; });
    return Variables{Concat({s[0], more[0]}, 0), Slice(s[1] * Sum(more[0]), 0, Range{1})};
  };
  const Variables last = While(
      {x, Concat({x, x}, 0)}, [](const Variables& s) { return At(ShapeOf(s[0]), 0) < 9; }, step);
  const SDVariable y = (Sum(Square(last[0])) + Sum(last[1])).Rename("y");
  graph.SetOutputs({last[0].Rename("list"), y, Gradient(y, x).Rename("dx")});
  Write("loops", graph, {{"x", ParseArray("[0.5, -1, 2]")}});
}

// It is saved in the middle of an epoch and of an accumulation, whose loss has two terms. It has a
// 16-bit weight, a frozen batch norm and early stopping. What is expected are the variables at the
// end of the run, with the data for its validation too.
void WriteCheckpoint() {
  Graph graph = Classifier({.noisy = true, .dtype = DataType::kFloat64});
  const SDVariable gain = graph.Variable("gain", NDArray::Ones({}, DataType::kBFloat16));
  const SDVariable logits = graph.Get("logits") * Cast(gain, DataType::kFloat64);
  for (const char* name : {"scale", "shift"}) graph.Get(name).Freeze();
  Trainer trainer(graph,
                  SoftmaxCrossEntropy(logits, graph.Get("labels"), {.ignored_label = 1}) +
                      0.01 * Sum(Square(logits)),
                  {.updater = Adam{0.002}, .accumulate = 2}, {.device = Device::kReference});
  AfterEachStep save([&](const FitStatus& status) {
    if (status.epoch == 2 && status.rows_done == 4) Save(graph, "checkpoint.ctg");
    return kContinue;
  });
  const Feeds rows = Examples(14);
  const ArrayData data(rows);
  Fit(trainer, data,
      {.epochs = 9,
       .batch_size = 4,
       .seed = 5,
       .validation = &data,
       .early_stopping = EarlyStopping{.patience = 2, .min_delta = 0.1},
       .checkpoints = {.file = "finished.ctg"},
       .listeners = {save}});
  std::filesystem::remove("finished.ctg");
  SaveNpz(rows, "checkpoint.feeds.npz");
  SaveNpz(GetWeights(graph), "checkpoint.expected.npz");
}

// It has paths, an imported op, metadata, a mode, and adapters whose frozen weight is in the base.
void WriteAdapters() {
  Graph base;
  const SDVariable x = base.Placeholder("x", DataType::kFloat32, {"batch", 8});
  const SDVariable w = base.Variable("w", NDArray::RandomNormal({8, 8}, 1));
  const SDVariable product = MatMul(x, w).Rename("product");
  const SDVariable y = Select(product > 0, product, product * base.Constant(Array("0.5")));
  base.SetOutputs({y.Rename("y"), IsTraining(base).Rename("mode")});
  ModelRecord& record = base.ir().record();
  record.paths.Add({"fc.weight", w.id(), PathRole::kTransposed});
  record.paths.Add({"fc", product.id(), PathRole::kOutput, "Linear"});
  record.imported_ops = {{"LeakyRelu", {{"alpha", 0.5}}, {product.id()}, {y.id()}}};
  record.exported_for_training = true;
  base.metadata()["licence"] = "Apache-2.0";
  Save(base, "adapters.base.ctg");

  const Graph tuned = WithLora(base, {.rank = 2, .alpha = 3});
  tuned.Get("fc.lora_B.weight").SetValue(NDArray::RandomNormal({8, 2}, 2));
  Write("adapters", tuned, {{"x", NDArray::RandomNormal({3, 8}, 3)}});
  SaveChanges(tuned, "adapters.ctg", "adapters.base.ctg");
}

// It has weights of 4, 8 and 16 bits, a quantised activation, and an adapter on packed codes.
void WriteNarrowed() {
  Graph graph;
  SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", 16});
  uint64_t seed = 0;
  for (const char* name : {"w8", "w4", "w16"})
    h = Tanh(MatMul(h, graph.Variable(name, NDArray::RandomNormal({16, 16}, ++seed, {0, 0.25}))));
  graph.SetOutputs({h.Rename("y")});
  const Feeds feeds = {{"x", NDArray::RandomNormal({3, 16}, 4)}};
  graph = Narrow(graph, {.except = {"w4", "w16"}, .feeds = feeds}).graph;
  graph = Narrow(graph, {.type = NarrowType::kInt4, .block_size = 6, .except = {"w16"}}).graph;
  graph = Narrow(graph, {.type = NarrowType::kFloat16}).graph;
  graph = WithLora(graph, {.rank = 2, .weights = {"w4"}});
  graph.Get("w4/lora_B").SetValue(NDArray::RandomNormal({16, 2}, 5));
  Write("narrowed", graph, feeds);
}

// It has the equations that solvers store, a special function, and a factorisation that may fail.
// The gradient is not saved, so that the loaded equations have to give it.
void WriteSolvers() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {2});
  const SDVariable root = FindRoot([&](const SDVariable& z) { return z + Exp(z) - x; }, x).x;
  const SDVariable least =
      Minimize([&](const SDVariable& z) { return Sum(Cosh(z) - z * x); }, x).value;
  const SDVariable y = (Sum(Digamma(2 + root)) + least + Sum(TryCholesky(Diag(x)).l)).Rename("y");
  const Feeds feeds = {{"x", ParseArray("[0.5, -1]")}};
  graph.SetOutputs({y});
  Save(graph, "solvers.ctg");
  SaveNpz(feeds, "solvers.feeds.npz");
  graph.SetOutputs({y, Gradient(y, x).Rename("dx")});
  SaveNpz(Session(graph, {.device = Device::kReference}).Run(feeds), "solvers.expected.npz");
}

}  // namespace
}  // namespace cotangent

int main() {
  cotangent::WriteModel();
  cotangent::WriteLayers();
  cotangent::WriteLoops();
  cotangent::WriteCheckpoint();
  cotangent::WriteAdapters();
  cotangent::WriteNarrowed();
  cotangent::WriteSolvers();
}
