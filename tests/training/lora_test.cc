// Low-rank adapters, and checkpoints that hold only those.

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

int64_t TrainableElements(const Graph& graph) {
  int64_t count = 0;
  for (const SDVariable& x : graph.TrainableVariables()) count += x.value().size();
  return count;
}

void Randomize(const Graph& graph) {
  uint64_t seed = 0;
  for (const SDVariable& x : graph.TrainableVariables())
    x.SetValue(NDArray::RandomNormal(ToShape(x.shape()), ++seed, {0, 0.3}, x.dtype()));
}

TEST(LoraTest, AddsAScaledProductAndStartsAsTheOriginal) {
  Graph model;
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"n", 2});
  Linear(x, model.Variable("fc/w", Array("[[1, 0, 2], [0, 1, 0]]")),
         model.Variable("fc/b", Array("[0, 0, 1]")))
      .Rename("y");
  const Graph tuned = WithLora(model, {.rank = 1, .alpha = 3});
  const Feeds feeds = {{"x", Array("[[1, 2]]")}};
  EXPECT_TRUE(IsClose(Session(tuned).Run(feeds).at("y"), "[[1, 2, 3]]"));
  EXPECT_EQ(TrainableElements(tuned), 5);
  EXPECT_EQ(LoraRank(tuned), 1);

  tuned.Get("fc/w/lora_A").SetValue(Array("[[1, 2]]"));
  tuned.Get("fc/w/lora_B").SetValue(Array("[[1], [0], [-1]]"));
  EXPECT_TRUE(IsClose(Session(tuned).Run(feeds).at("y"), "[[16, 2, -12]]"));
  const Graph merged = MergeLora(Reloaded(tuned));
  EXPECT_TRUE(IsClose(merged.Get("fc/w").value(), "[[4, 0, -1], [6, 1, -6]]"));
  EXPECT_EQ(merged.Summary(), model.Summary());
  EXPECT_EQ(LoraRank(merged), std::nullopt);
}

// A convolution, a table that the output layer shares, a matrix that is read both ways, one on the
// left of its product, and one within a loop.
Graph EveryUse() {
  const ScopedDefaultFloatType scope(DataType::kFloat64);
  Graph graph;
  const auto weight = [&](const char* name, const Shape& shape) {
    return graph.Variable(name, NDArray::Zeros(shape));
  };
  const SDVariable table = weight("table", {6, 4});
  const SDVariable both = weight("both", {4, 3});
  const SDVariable looped = weight("looped", {4, 4});
  SDVariable h = Gather(table, graph.Placeholder("ids", DataType::kInt64, {"n", 5}));
  h = Conv1d(h, weight("filters", {5, 5, 1}));
  h = MatMul(weight("left", {2, 5}), MatMul(Tanh(MatMul(h, both)), Transpose(both)));
  const SDVariable zero = graph.Constant(NDArray::Scalar(int64_t{0}));
  h = While(
      {h, zero}, [](const auto& s) { return s[1] < 2; },
      [&](const auto& s) { return std::vector{Tanh(MatMul(s[0], looped)), s[1] + 1}; })[0];
  graph.SetOutputs({MatMul(h, Transpose(table)).Rename("y")});
  Randomize(graph);
  return graph;
}

TEST(LoraTest, MergesToTheSameResultsWhateverReadsTheWeight) {
  const Graph model = EveryUse();
  const Graph tuned = WithLora(model, {.rank = 2, .weights = {"*"}, .alpha = 3, .dropout = 0.5});
  EXPECT_EQ(tuned.TrainableVariables().size(), 10);
  Randomize(tuned);
  const Feeds feeds = {{"ids", Array("[[0, 5, 2, 2, 1]]", DataType::kInt64)}};
  const NDArray expected = Session(tuned).Run(feeds).at("y");
  EXPECT_FALSE(AllClose(expected, Session(model).Run(feeds).at("y")));
  EXPECT_FALSE(AllClose(expected, Session(tuned, {.training = true}).Run(feeds).at("y")));

  const Graph merged = MergeLora(tuned);
  EXPECT_TRUE(AllClose(Session(merged).Run(feeds).at("y"), expected, {1e-12, 1e-12}));
  EXPECT_EQ(merged.Variables(VariableKind::kComputed).size(),
            model.Variables(VariableKind::kComputed).size());
  EXPECT_EQ(TrainableElements(merged), TrainableElements(model));
  const ValidationReport report =
      OpValidation::Validate(TestCase(tuned).Feed(feeds).CheckGradientsOf(tuned.Get("y")));
  EXPECT_TRUE(report.ok()) << report;
}

TEST(LoraTest, ByDefaultLeavesTablesFrozenWeightsAndANewHeadAlone) {
  const Graph every = WithLora(EveryUse(), {.rank = 1});
  EXPECT_TRUE(every.Has("filters/lora_A") && every.Has("both/lora_A"));
  EXPECT_FALSE(every.Has("table/lora_A"));

  const Graph model = Classifier();
  model.Get("w0").Freeze();
  EXPECT_EQ(TrainableElements(WithLora(model, {.rank = 1})), 16 + 3);
  EXPECT_EQ(TrainableElements(WithLora(model, {.rank = 1, .also_train = {"b1"}})), 16 + 3 + 3);
  EXPECT_EQ(TrainableElements(WithLora(WithNewHead(model, 2), {.rank = 1})), 4 + 16 + 32 + 2);
}

TEST(LoraTest, RefusesWhatItCannotDo) {
  const Graph model = Classifier();
  EXPECT_REFUSED(WithLora(model, {.rank = 0}), kInvalidArgument, "rank must be at least 1");
  EXPECT_REFUSED(WithLora(model, {.alpha = -1}), kInvalidArgument, "alpha must be positive");
  EXPECT_REFUSED(WithLora(model, {.dropout = 1}), kInvalidArgument, "below 1");
  EXPECT_REFUSED(WithLora(model, {.weights = {"b1"}}), kNotFound,
                 "no matrix fits the pattern \"b1\"");
  EXPECT_REFUSED(MergeLora(model), kNotFound, "no LoRA adapters");
  Graph tuned = WithLora(model);
  EXPECT_REFUSED(WithLora(tuned), kAlreadyExists, "merge them first");
  tuned.SetOutputs({Gradient(tuned.Get("loss"), tuned.Get("w0/lora_B"))});
  EXPECT_REFUSED(MergeLora(tuned), kInvalidArgument, "cannot be merged");
}

class AdapterFileTest : public FileFixture {
 protected:
  AdapterFileTest() {
    fs::create_directories(Path("run"));
    Save(Wide(1), Path("base.ctg"));
  }

  // Its weights take 160 kB.
  static Graph Wide(uint64_t seed) {
    Graph graph;
    SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", 4});
    for (const Shape& shape : {Shape{4, 200}, Shape{200, 200}, Shape{200, 3}}) {
      const std::string name = "w" + std::to_string(shape[0] + shape[1]);
      h = Tanh(MatMul(h, graph.Variable(name, RandomWeights(shape, kXavierNormal, seed))));
    }
    graph.SetOutputs({h.Rename("logits")});
    graph.SetLosses(
        {SoftmaxCrossEntropy(h, graph.Placeholder("labels", DataType::kInt64, {"batch"}))});
    return graph;
  }

  // Returns the trained graph.
  Graph Train(const char* out, FitOptions options = {}, const char* base = "base.ctg") const {
    Graph graph = WithLora(Load(Path(base)), {.rank = 1});
    Trainer trainer(graph, graph.Losses().front(), Adam{0.01});
    options.epochs = 2;
    options.batch_size = 4;
    options.show_progress = false;
    options.checkpoints.file = Path(out);
    Fit(trainer, ArrayData(Examples(16)), options);
    return graph;
  }

  bool IsSmall(const char* name) const { return fs::file_size(Path(name)) < 30'000; }
};

TEST_F(AdapterFileTest, ACheckpointHoldsOnlyTheAdaptersAndFindsItsBase) {
  const std::string whole = Serialize(Train("run/tuned.ctg", {.checkpoints = {.keep_last = 1}}));
  EXPECT_TRUE(IsSmall("run/tuned.ctg") && IsSmall("run/tuned.checkpoint-1.ctg"));
  EXPECT_EQ(Serialize(Load(Path("run/tuned.ctg"))), whole);

  fs::create_directories(Path("far/away"));
  fs::copy_file(Path("run/tuned.ctg"), Path("far/away/tuned.ctg"));
  EXPECT_EQ(Serialize(Load(Path("far/away/tuned.ctg"))), whole);
  fs::rename(Path("base.ctg"), Path("far/away/base.ctg"));
  EXPECT_EQ(Serialize(Load(Path("far/away/tuned.ctg"))), whole);
  EXPECT_REFUSED(Load(Path("run/tuned.ctg")), kNotFound, "--base");

  SaveOnnx(Load(Path("far/away/base.ctg")), Path("converted.onnx"));
  EXPECT_EQ(Serialize(Load(Path("run/tuned.ctg"), {.base = Path("converted.onnx")})), whole);
  Save(Wide(2), Path("base.ctg"));
  EXPECT_REFUSED(Load(Path("run/tuned.ctg")), kNotFound, "has the checksum of \"w204\"");
  EXPECT_REFUSED(Train("run/tuned.ctg"), kAlreadyExists, "another base model");
  EXPECT_REFUSED(Deserialize(Read(Path("run/tuned.ctg"))), kUnsupported, "loaded from a path");
}

TEST_F(AdapterFileTest, ARunGoesOnFromSuchACheckpointToTheSameBits) {
  const std::string unbroken = Serialize(Train("unbroken.ctg"));
  AfterEachStep fail([](const FitStatus& status) {
    if (status.epoch == 2 && status.rows_done == 8) throw Error(ErrorCode::kIo, "power cut");
    return kContinue;
  });
  EXPECT_REFUSED(Train("broken.ctg", {.listeners = {fail}}), kIo, "power cut");
  Graph resumed = Load(Path("broken.ctg"));
  Trainer trainer(resumed);
  Fit(trainer, ArrayData(Examples(16)),
      {.checkpoints = {.file = Path("broken.ctg")}, .show_progress = false});
  EXPECT_EQ(Serialize(resumed), unbroken);
  EXPECT_TRUE(IsSmall("broken.ctg"));
}

TEST_F(AdapterFileTest, IsWholeIfTheBaseCouldBeLost) {
  Train("whole.ctg", {.checkpoints = {.only_changes = false}});
  EXPECT_FALSE(IsSmall("whole.ctg"));

  fs::copy_file(Path("base.ctg"), Path("kept.checkpoint-1.ctg"));
  Train("kept.ctg", {.checkpoints = {.keep_last = 1}}, "kept.checkpoint-1.ctg");
  EXPECT_FALSE(IsSmall("kept.ctg"));

  fs::copy_file(Path("base.ctg"), Path("own.ctg"));
  Train("own.ctg", {}, "own.ctg");
  EXPECT_EQ(LoraRank(Deserialize(Read(Path("own.ctg")))), 1);

  AfterEachStep remove([&](const FitStatus&) {
    fs::remove(Path("base.ctg"));
    return kContinue;
  });
  Train("orphan.ctg", {.listeners = {remove}});
  EXPECT_FALSE(IsSmall("orphan.ctg"));
}

TEST_F(AdapterFileTest, SaveChangesKeepsAFrozenWeightThatWasSet) {
  Graph graph = Load(Path("base.ctg"));
  graph.Freeze();
  graph.Get("w204").SetValue(NDArray::Ones({4, 200}));
  SaveChanges(graph, Path("changes.ctg"));
  EXPECT_TRUE(IsSmall("changes.ctg"));
  EXPECT_EQ(Serialize(Load(Path("changes.ctg"))), Serialize(graph));
  EXPECT_REFUSED(SaveChanges(graph, Path("base.ctg")), kInvalidArgument,
                 "cannot replace their base");
  EXPECT_REFUSED(SaveChanges(graph, Path("a.ctg"), Path("changes.ctg")), kInvalidArgument,
                 "a whole model");
  EXPECT_REFUSED(SaveChanges(Wide(1), Path("a.ctg")), kInvalidArgument, "has to be named");
}

}  // namespace
}  // namespace cotangent
