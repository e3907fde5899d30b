// `Narrow`, and training what it gives.

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using enum NarrowType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

SDVariable Weight(Graph& graph, const char* name, const Shape& shape, double size = 0.2) {
  return graph.Variable(name, NDArray::RandomNormal(shape, graph.ir().value_count(), {0, size}));
}

// The ops from a value back to its array, along first inputs.
std::string FormOf(SDVariable x) {
  std::string form;
  for (; x.kind() == VariableKind::kComputed; x = x.inputs()[0]) form += Text(x.op(), ' ');
  return Text(form, x.type());
}

NDArray ValueOf(const Graph& graph, const char* name, const Feeds& feeds = {}) {
  return Session(graph).Eval(feeds, graph.Get(name));
}

double Distance(const NDArray& a, const NDArray& b) {
  return Eager([](const SDVariable& x) { return Max(Abs(x)); }, a - b).Item();
}

// A table that the last layer shares, a plain layer, and one that is laid out as PyTorch's are.
Graph Words() {
  Graph graph;
  const SDVariable table = Weight(graph, "table", {12, 40});
  SDVariable h = Gather(table, graph.Placeholder("ids", DataType::kInt64, {"batch"}));
  h = Tanh(Linear(h, Weight(graph, "up", {40, 24}), Weight(graph, "bias", {24})));
  const SDVariable down = Weight(graph, "onnx::7", {40, 24});
  graph.ir().record().paths.Add({"block.down.weight", down.id(), PathRole::kParameter});
  MatMul(MatMul(h, Transpose(down)), Transpose(table)).Rename("y");
  return graph;
}

const Feeds kIds = {{"ids", NDArray::Arange(12)}};

Graph Images() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 4, 6, 6});
  const SDVariable filters = Weight(graph, "filters", {8, 4, 3, 3});
  // The first filter is little but its bias.
  const NDArray values = filters.value();
  values.At(0).Fill(1e-12);
  filters.SetValue(values);
  const SDVariable bias = graph.Variable("bias", NDArray::Linspace(1, -1, 8));
  const SDVariable h = Relu(Conv2d(x, filters, bias).Rename("sums")).Rename("h");
  MatMul(Flatten(Tanh(h)), Weight(graph, "head", {128, 3})).Rename("y");
  return graph;
}

const Feeds kImages = {{"x", NDArray::RandomNormal({11, 4, 6, 6}, 1)}};

TEST(NarrowTest, StoresEachTypeInItsFormAndReportsTheTrueChange) {
  struct Row {
    NarrowOptions options;
    const char* form;
    int64_t bytes;
    double error;
  };
  const Graph model = Words();
  // There are 2400 weights with 76 output channels, in 112 blocks of 32 and 188 of 16.
  for (Row row :
       {Row{{.type = kFloat16}, "cast float16[40, 24]", 2400 * 2, 1e-3},
        Row{{.type = kBFloat16}, "cast bfloat16[40, 24]", 2400 * 2, 1e-2},
        Row{{.type = kInt8}, "dequantize int8[40, 24]", 2400 + 76 * 4 + 3, 2e-2},
        Row{{.type = kInt8, .block_size = 16}, "dequantize int8[40, 24]", 2400 + 188 * 4 + 3, 2e-2},
        Row{{.type = kInt4}, "transpose dequantize unpack_bits uint8[480]", 1200 + 112 * 5, 0.2}}) {
    SCOPED_TRACE(row.form);
    row.options.feeds = kIds;
    row.options.weights_only = true;
    const auto [graph, report] = Narrow(model, row.options);
    EXPECT_EQ(FormOf(graph.Consumers(graph.Get("bias"))[0].inputs()[1]), row.form);
    EXPECT_THAT(report.narrowed, ElementsAre("table", "up", "block.down.weight"));
    EXPECT_EQ(report.bytes_before, (2400 + 24) * 4);
    EXPECT_EQ(report.bytes_after, row.bytes + 24 * 4);
    EXPECT_TRUE(graph.Get("block.down.weight").Is(graph.Get("onnx::7")));
    EXPECT_THAT(NamesOf(graph.Outputs()), ElementsAre("y"));

    const NDArray y = ValueOf(graph, "y", kIds);
    const NDArray original = ValueOf(model, "y", kIds);
    EXPECT_TRUE(Identical(ValueOf(Reloaded(graph), "y", kIds), y));
    const NarrowReport::Change change = report.changes.at(0);
    EXPECT_NEAR(change.absolute, Distance(y, original), 1e-6);
    EXPECT_NEAR(change.relative, change.absolute / Distance(original, original * 0), 1e-6);
    EXPECT_GT(change.relative, 0);
    EXPECT_LT(change.relative, row.error);
  }
}

TEST(NarrowTest, ScalesGoByOutputChannelsAndBlocksAlongTheSum) {
  const auto scales = [](const NarrowOptions& options) {
    const Graph graph = Narrow(Words(), options).graph;
    return Text(graph.Get("table/scale").type(), graph.Get("up/scale").type(),
                graph.Get("onnx::7/scale").type());
  };
  EXPECT_EQ(scales({}), "float32[12]float32[24]float32[40]");
  EXPECT_EQ(scales({.block_size = 16}), "float32[12, 3]float32[3, 24]float32[40, 2]");
  EXPECT_EQ(scales({.type = kInt4}), "float32[12, 2]float32[24, 2]float32[40, 1]");
  const Graph images = Narrow(Images(), {.type = kInt4}).graph;
  EXPECT_EQ(FormOf(images.Get("filters")), "dequantize int8[8, 4, 3, 3]");
}

// Sixteen even steps over the whole range of 32 normal numbers leave an error of 0.08.
TEST(NarrowTest, FourBitsBeatEvenStepsOverTheRange) {
  Graph graph;
  const SDVariable w = Weight(graph, "w", {256, 64}, 1);
  MatMul(graph.Placeholder("x", DataType::kFloat32, {1, 256}), w);
  const NDArray error = ValueOf(Narrow(graph, {.type = kInt4}).graph, "w") - w.value();
  EXPECT_LT(Eager([](const SDVariable& x) { return Sqrt(Mean(Square(x))); }, error).Item(), 0.078);
}

TEST(NarrowTest, FindsWeightsInBodiesAndBehindViews) {
  using State = std::vector<SDVariable>;
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 16});
  const SDVariable captured = Weight(graph, "captured", {16, 16});
  const SDVariable in_branch = Weight(graph, "in_branch", {16, 16});
  const auto step = [&](const State& s, const State& layer) {
    const SDVariable h = Tanh(MatMul(MatMul(MatMul(s[0], layer[0]), captured), s[1]));
    const auto taken = [&] { return State{MatMul(h, Transpose(in_branch))}; };
    return ScanResult{{Cond(Max(h) < 2, taken, [&] { return State{h}; })[0], s[1]}, {}};
  };
  const SDVariable carried = Weight(graph, "carried", {16, 16});
  SDVariable h = Scan({x, carried}, {Weight(graph, "stack", {2, 16, 16})}, step).state[0];
  h = MatMul(h, Slice(Reshape(Weight(graph, "packed", {16, 2, 12}), {16, 24}), 1, {4, 20}));
  graph.SetOutputs({MatMul(Weight(graph, "left", {20, 16}), Transpose(h))});
  const auto [narrowed, report] =
      Narrow(graph, {.feeds = {{"x", NDArray::RandomNormal({5, 16}, 1)}}});
  EXPECT_THAT(narrowed.TrainableVariables(), IsEmpty());
  EXPECT_EQ(narrowed.Get("left/scale").dim(0), 20);
  EXPECT_EQ(report.activations_quantized, 2);
  EXPECT_LT(report.changes.at(0).relative, 0.03);
}

TEST(NarrowTest, FeedsGiveTheRangesOfActivations) {
  const Graph model = Images();
  const auto [graph, report] = Narrow(model, {.feeds = kImages, .batch_size = 4});
  EXPECT_EQ(report.activations_quantized, 3);
  EXPECT_LT(report.changes.at(0).relative, 0.03);
  const std::vector<SDVariable> operands = graph.Get("sums").inputs();
  EXPECT_EQ(FormOf(operands[0]), "dequantize quantize float32[batch, 4, 6, 6]");
  EXPECT_EQ(FormOf(operands[2]), "dequantize int32[8]");
  EXPECT_THAT(FormOf(graph.Get("h")), testing::StartsWith("dequantize quantize relu conv2d"));
  EXPECT_LT(Distance(ValueOf(graph, "bias"), model.Get("bias").value()), 1e-4);

  const NDArray h = ValueOf(model, "h", kImages);
  EXPECT_NEAR(graph.Get("h/scale").value().Item(), Distance(h, h * 0) / 255, 1e-7);
  EXPECT_EQ(graph.Get("h/zero_point").value().Item(), 0);
  EXPECT_GT(graph.Get("x/zero_point").value().Item(), 100);
}

TEST(NarrowTest, AProductThatWouldSumOverScalesKeepsFloatActivations) {
  Graph model;
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"batch", 24});
  const SDVariable tied = model.Variable("tied", NDArray::RandomNormal({24, 32}, 1));
  MatMul(Tanh(MatMul(x, tied)), Transpose(tied)).Rename("y");
  const auto [graph, report] = Narrow(model, {.feeds = {{"x", NDArray::RandomNormal({8, 24}, 2)}}});
  EXPECT_EQ(report.activations_quantized, 1);
  EXPECT_EQ(graph.Get("y").inputs().front().op(), "tanh");
}

TEST(NarrowTest, SplitsFeedsIntoTheBatchesThatTheModelTakes) {
  for (const Dim& batch : {Dim(2), Dim("batch")}) {
    Graph graph;
    MatMul(graph.Placeholder("x", DataType::kFloat32, {batch, 16}), Weight(graph, "w", {16, 16}));
    const NDArray rows = NDArray::Zeros({10, 16});
    rows.Set({9, 0}, 255.0);
    int64_t most = 0;
    const auto note = [&](const SDVariable&, const NDArray& y) {
      if (y.rank() == 2 && y.dim(0) != 16) most = std::max(most, y.dim(0));
    };
    const NarrowOptions options = {
        .feeds = {{"x", rows}}, .batch_size = 3, .session = {.listener = note}};
    EXPECT_EQ(Narrow(graph, options).graph.Get("x/scale").value().Item(), 1);
    EXPECT_EQ(most, batch.is_constant() ? 2 : 3);
  }
}

TEST(NarrowTest, RunsAllRowsAtOnceIfAnotherAxisHasThemToo) {
  for (const Dim& rows : {Dim(-1), Dim("batch")}) {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 16});
    const SDVariable state = graph.Placeholder("state", DataType::kFloat32, {2, rows, 16});
    MatMul(x + state, Weight(graph, "w", {16, 16}));
    const Feeds feeds = {{"x", NDArray::Ones({10, 16})},
                         {"state", NDArray::Full({2, 10, 16}, 254)}};
    EXPECT_EQ(Narrow(graph, {.feeds = feeds}).report.activations_quantized, 1);
  }
}

TEST(NarrowTest, KeepsAndReportsWhatDoesNotSuit) {
  Graph graph;
  SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", 16});
  for (const char* name : {"fine", "huge", "broken", "spared"})
    h = MatMul(h, Weight(graph, name, {16, 16}));
  MatMul(h * Sum(Weight(graph, "other", {16, 16})), Weight(graph, "tiny", {16, 2}));
  graph.Get("huge").SetValue(NDArray::Full({16, 16}, 7e4));
  graph.Get("broken").SetValue(NDArray::Full({16, 16}, NAN));
  const NarrowReport report = Narrow(graph, {.type = kFloat16, .except = {"spa*"}}).report;
  EXPECT_THAT(report.narrowed, ElementsAre("fine"));
  for (const char* text :
       {"\"huge\": it would overflow float16", "\"broken\": it has an element that is not finite",
        "\"spared\": that was asked for", "\"other\": no product", "were not compared"}) {
    EXPECT_THAT(Text(report), HasSubstr(text));
  }
  EXPECT_THAT(Narrow(graph).report.narrowed, ElementsAre("fine", "huge", "spared"));
}

TEST(NarrowTest, NarrowsSixteenBitsFurtherButRefusesToRepeatItself) {
  const Graph halves = Narrow(Words(), {.type = kFloat16}).graph;
  const Graph codes = Narrow(halves).graph;
  EXPECT_EQ(FormOf(codes.Get("block.down.weight")), "dequantize int8[40, 24]");
  EXPECT_EQ(codes.Get("up").dtype(), DataType::kFloat32);
  const Narrowed of_halves = Narrow(Words().WithFloatType(DataType::kFloat16), {.feeds = kIds});
  EXPECT_EQ(of_halves.graph.Get("y").dtype(), DataType::kFloat16);
  EXPECT_LT(of_halves.report.changes.at(0).relative, 0.03);

  EXPECT_REFUSED(Narrow(halves, {.type = kBFloat16}), kNotFound, "16 bits already");
  EXPECT_REFUSED(Narrow(codes, {.type = kInt4}), kNotFound, "quantised already");
  EXPECT_REFUSED(Narrow(Classifier()), kNotFound, "256 elements or more");
}

TEST(NarrowTest, AWeightWithADefaultDoesNotBecomeAnInputOfAnotherType) {
  const Graph model = Words();
  model.ir().annotations(model.Get("up").id())["input/optional"] = true;
  Feeds feeds = kIds;
  feeds["up"] = NDArray::Ones({40, 24});
  EXPECT_REFUSED(Session(Narrow(model, {.type = kFloat16}).graph).Run(feeds), kInvalidArgument,
                 "only placeholders can be fed");
  EXPECT_THAT(Text(Narrow(model, {.feeds = feeds}).report), HasSubstr("\"up\": it is fed"));
}

TEST(NarrowTest, RefusesBadRequests) {
  const Graph model = Images();
  EXPECT_REFUSED(Narrow(model, {.type = kFloat16, .block_size = 32}), kInvalidArgument,
                 "int8 and int4");
  EXPECT_REFUSED(Narrow(model, {.block_size = 0}), kInvalidArgument, "block size");
  EXPECT_REFUSED(Narrow(model, {.batch_size = 0}), kInvalidArgument, "batch size");
  EXPECT_REFUSED(Narrow(model, {.except = {"tail"}}), kNotFound, "fits the pattern");
  EXPECT_REFUSED(Narrow(model, {.feeds = Rows(kImages, {0, 0})}), kInvalidArgument, "no rows");
  EXPECT_REFUSED(Narrow(model, {.feeds = {{"x", NDArray::Full({1, 4, 6, 6}, NAN)}}}), kNumerical,
                 "no range");
  EXPECT_REFUSED(Narrow(WithLora(model)), kInvalidArgument, "Merge them first");
}

// Trains towards outputs of zero, and returns the last loss as a share of the first.
double Train(Graph& graph, const Feeds& feeds, FitOptions options = {.epochs = 30}) {
  options.show_progress = false;
  graph.SetOutputs({graph.Get("y")});
  const SDVariable loss = Mean(Square(graph.Get("y"))).Rename("loss");
  const double first = ValueOf(graph, "loss", feeds).Item();
  Trainer trainer(graph, loss, Adam{0.01});
  Fit(trainer, ArrayData(feeds), options);
  return ValueOf(graph, "loss", feeds).Item() / first;
}

TEST(NarrowTest, LeavesOutTheStateOfTraining) {
  Graph model = Words();
  Train(model, kIds, {.epochs = 1});
  const auto [graph, report] = Narrow(model);
  EXPECT_TRUE(report.dropped_training);
  EXPECT_FALSE(graph.ir().record().training);
  EXPECT_THAT(NamesOf(graph.Losses()), ElementsAre("loss"));
}

TEST(NarrowTest, TrainableWeightsLearnAndAreThenStoredAsTheyWereUsed) {
  for (const NarrowType type : {kInt8, kInt4}) {
    Graph graph = Narrow(Words(), {.type = type, .feeds = kIds, .trainable = true}).graph;
    const Narrowed at_once = Narrow(Words(), {.type = type, .feeds = kIds});
    EXPECT_LT(Distance(ValueOf(graph, "y", kIds), ValueOf(at_once.graph, "y", kIds)), 1e-5);
    EXPECT_EQ(graph.TrainableVariables().size(), 4);
    EXPECT_LT(Train(graph, kIds), 0.1);

    const auto [stored, report] = Narrow(Reloaded(graph), {.type = type, .feeds = kIds});
    EXPECT_LT(report.changes.at(0).absolute, 1e-5);
    EXPECT_EQ(report.bytes_after, at_once.report.bytes_after);
    for (const char* name : {"up", "block.down.weight"})
      EXPECT_EQ(FormOf(stored.Get(name)), FormOf(at_once.graph.Get(name)));
  }
}

using NarrowLoraTest = FileFixture;

TEST_F(NarrowLoraTest, AdaptersTrainOnEachTypeAndMergeIntoFloats) {
  for (const NarrowType type : {kFloat16, kInt8, kInt4}) {
    SCOPED_TRACE(NameOf(type));
    Save(Narrow(Words(), {.type = type}).graph, Path("base.ctg"));
    const Graph base = Load(Path("base.ctg"));
    EXPECT_THAT(NamesOf(WithLora(base).TrainableVariables()),
                ElementsAre("up/lora_A", "up/lora_B", "block.down.lora_A.weight",
                            "block.down.lora_B.weight"));
    Graph tuned = WithLora(base, {.rank = 4, .weights = {"up", "down", "tab*"}});
    EXPECT_EQ(tuned.TrainableVariables().size(), 6);
    EXPECT_EQ(Text(tuned.Get("up/lora_A").type()), "float32[4, 40]");
    EXPECT_LT(Distance(ValueOf(tuned, "y", kIds), ValueOf(base, "y", kIds)), 1e-6);
    const std::string file = Path(Text(NameOf(type), ".ctg"));
    EXPECT_LT(Train(tuned, kIds, {.epochs = 30, .checkpoints = {.file = file}}), 0.5);

    const NDArray y = ValueOf(tuned, "y", kIds);
    const Graph merged = MergeLora(Load(file));
    EXPECT_LT(Distance(ValueOf(merged, "y", kIds), y), type == kFloat16 ? 1e-3 : 1e-5);
    for (const char* name : {"table", "up", "block.down.weight"}) {
      EXPECT_TRUE(merged.Get(name).trainable()) << name;
      EXPECT_EQ(merged.Get(name).shape(), base.Get(name).shape());
    }
    EXPECT_EQ(merged.Variables(VariableKind::kConstant).size(), 0);
    std::filesystem::remove(Path("base.ctg"));
    EXPECT_REFUSED(Load(file), kNotFound, "since its base model");
  }
}

TEST_F(NarrowLoraTest, AdaptersTrainBetweenQuantisedActivations) {
  const Graph base = Narrow(Images(), {.feeds = kImages}).graph;
  Graph tuned = WithLora(base, {.rank = 2});
  EXPECT_EQ(Text(tuned.Get("filters/lora_A").type()), "float32[2, 4, 3, 3]");
  EXPECT_LT(Train(tuned, kImages), 0.5);
  EXPECT_EQ(WithNewHead(base, 5).Get("y").dim(1), 5);
}

// As a file has them whose blocks are padded, and whose scales are frozen variables.
TEST_F(NarrowLoraTest, AdaptersFindPaddedCodesAndHalfConstants) {
  Graph graph;
  const NDArray bytes = NDArray::RandomUniform({3, 4}, 1, {0, 255}, DataType::kUInt8);
  const SDVariable codes =
      UnpackBits(graph.Constant("fc.weight_Q4", bytes), 4, {3, 8}, DataType::kUInt8);
  const SDVariable scale =
      graph.Variable("fc.weight_scales", NDArray::Full({3, 2}, 0.1), {.trainable = false});
  const SDVariable padded =
      Dequantize(codes, scale, graph.Constant(Array("8", DataType::kUInt8)), {.block_size = 4});
  const SDVariable h = MatMul(graph.Placeholder("x", DataType::kFloat32, {"batch", 6}),
                              Transpose(Slice(padded, 1, {0, 6})));
  const SDVariable halves = graph.Constant("fc.out", NDArray::Ones({3, 2}, DataType::kFloat16));
  MatMul(h, Cast(halves, DataType::kFloat32)).Rename("y");

  Graph tuned = WithLora(graph, {.rank = 2, .weights = {"fc"}});
  EXPECT_EQ(tuned.TrainableVariables().size(), 4);
  const Feeds feeds = {{"x", NDArray::RandomNormal({8, 6}, 2)}};
  EXPECT_LT(Train(tuned, feeds), 0.5);
  const Graph merged = MergeLora(tuned);
  EXPECT_EQ(Text(merged.Get("fc.weight_Q4").type()), "float32[3, 6]");
  EXPECT_LT(Distance(ValueOf(merged, "y", feeds), ValueOf(tuned, "y", feeds)), 1e-5);
}

}  // namespace
}  // namespace cotangent
