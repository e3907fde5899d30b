// The paths that PyTorch gave a model's weights and values, and loading its state by them.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

std::vector<std::string> PathsOf(const std::vector<SDVariable>& variables) {
  std::vector<std::string> paths;
  paths.reserve(variables.size());
  for (const SDVariable& x : variables) paths.push_back(x.path());
  return paths;
}

// The ModuleDict "model.towers" is not called, so the nodes' names lack it. "ln_1" is a module of
// its own, and "act_1" the second call of "act". The output layer shares the embedding table.
Graph TorchScriptModel() {
  return Deserialize(OnnxBytes(R"(g (int64[n] ids) => (float[n, 3] y) <
      float[3, 2] "emb.weight" = {1, 2, 3, 4, 5, 7},
      float[2, 2] "onnx::MatMul_1" = {1, 2, 3, 4}, float[2] "model.towers.text.mlp.0.bias" = {1, 2},
      float[2, 2] "onnx::MatMul_2" = {0, 1, 5, 2}, float[2] "ln.weight" = {2, 3},
      float[2] "ln_1.weight" = {4, 5}, float[2, 3] "onnx::MatMul_3" = {1, 3, 5, 2, 4, 7}> {
    ["/emb/Gather"] e = Gather("emb.weight", ids)
    ["/text/mlp/mlp.0/MatMul"] p = MatMul(e, "onnx::MatMul_1")
    ["/text/mlp/mlp.0/Add"] a = Add("model.towers.text.mlp.0.bias", p)
    ["/text/act/Relu"] r = Relu(a)
    ["/text/proj/MatMul"] q = MatMul(r, "onnx::MatMul_2")
    ["/text/act_1/Relu"] s = Relu(q)
    ["/ln/Mul"] t = Mul(s, "ln.weight")
    ["/ln_1/Mul"] u = Mul(t, "ln_1.weight")
    ["/out/MatMul"] y = MatMul(u, "onnx::MatMul_3")
  })",
                               20, "pytorch"));
}

// What PyTorch would save of that model.
NamedArrays State() {
  return {{"emb.weight", Array("[[1, 0], [0, 1], [1, 1]]")},
          {"model.towers.text.mlp.0.weight", Array("[[1, 2], [0, 1]]")},
          {"model.towers.text.mlp.0.bias", Array("[1, 0]")},
          {"model.towers.text.proj.weight", Array("[[1, 0], [3, 1]]")},
          {"ln.weight", Array("[1, 2]")},
          {"ln_1.weight", Array("[1, 1]")}};
}

NDArray OutputOf(const Graph& graph) {
  return Session(graph).Run({{"ids", Array("[1]", DataType::kInt64)}}).at("y");
}

using ModulePathsTest = FileFixture;

TEST_F(ModulePathsTest, ComeFromTorchScriptsNodesAndOutlastEveryCopy) {
  const Graph loaded = TorchScriptModel();
  SaveOnnx(loaded, Path("exported.onnx"));
  const auto check = [](Graph graph) {
    EXPECT_EQ(graph.Get("model.towers.text.mlp.0.weight").name(), "onnx::MatMul_1");
    EXPECT_EQ(graph.Get("onnx::MatMul_2").path(), "model.towers.text.proj.weight");
    EXPECT_EQ(graph.Get("out.weight").name(), "emb.weight");
    EXPECT_EQ(graph.Get("model.towers.text.mlp").name(), "a");
    EXPECT_EQ(graph.Get("model.towers.text").name(), "s");
    EXPECT_EQ(graph.Get("s").path(), "model.towers.text.act.s");
    EXPECT_EQ(graph.Get("ln_1").name(), "u");
    EXPECT_THAT(PathsOf(graph.Match("*.mlp.*")),
                ElementsAre("model.towers.text.mlp.0.weight", "model.towers.text.mlp.0.bias"));
    EXPECT_THAT(PathsOf(graph.Match("*.act")), ElementsAre("model.towers.text.act.s"));
    EXPECT_EQ(graph.Freeze("model.towers.text").size(), 3);
    EXPECT_THAT(PathsOf(graph.TrainableVariables()),
                ElementsAre("emb.weight", "ln.weight", "ln_1.weight"));
  };
  check(loaded.Clone());
  check(loaded.WithFloatType(DataType::kFloat64));
  check(Deserialize(Serialize(loaded)));
  check(Load(Path("exported.onnx")));
  EXPECT_REFUSED(loaded.Get("model.towers.text.proj.wieght"), kNotFound, "proj.weight");
}

TEST_F(ModulePathsTest, GiveWayToANameThatIsAddedLater) {
  Graph graph = TorchScriptModel();
  const SDVariable added = graph.Variable("out.weight", Array("[1]"));
  EXPECT_TRUE(graph.Get("out.weight").Is(added));
}

TEST_F(ModulePathsTest, FollowSurgeryAndGoWithTheValuesThatItDrops) {
  const Graph graph = TorchScriptModel();
  const Graph bypassed = ReplaceSubgraphs(graph, {"relu", {{"matmul"}}},
                                          [](Graph&, const Subgraph& x) { return x.inputs[0]; });
  EXPECT_FALSE(Deserialize(Serialize(bypassed)).Has("model.towers.text.proj"));

  const Graph rest = CutAt(graph, "ln_1");
  for (const char* name : {"ln_1", "u"})
    EXPECT_TRUE(IsClose(Session(rest).Run({{name, Array("[[1, 0]]")}}).at("y"), "[[1, 3, 5]]"));

  const Graph tied = WithLora(graph, {.rank = 1, .weights = {"out", "text"}});
  EXPECT_EQ(tied.Get("out.lora_B.weight").shape(), (Dims{3, 1}));
  EXPECT_EQ(tied.TrainableVariables().size(), 6);
  EXPECT_REFUSED(WithNewHead(WithLora(TorchScriptModel(), {.weights = {"proj"}}), 2,
                             {.head = "model.towers.text"}),
                 kInvalidArgument, "has a LoRA adapter");

  const Graph untied = WithNewHead(graph, 4, {.head = "out"});
  EXPECT_EQ(untied.Get("out.weight").shape(), (Dims{4, 2}));
  EXPECT_TRUE(Identical(untied.Get("emb.weight").value(), graph.Get("emb.weight").value()));
  EXPECT_THAT(
      PathsOf(WithLora(graph, {.weights = {"proj"}}).TrainableVariables()),
      ElementsAre("model.towers.text.proj.lora_A.weight", "model.towers.text.proj.lora_B.weight"));
}

TEST_F(ModulePathsTest, ChooseTheWeightsOfAGroup) {
  Graph graph = TorchScriptModel();
  const NDArray before = graph.Get("onnx::MatMul_1").value();
  Trainer trainer(
      graph, Sum(graph.Get("y")),
      {.updater = Sgd{0.01}, .groups = {{.weights = {"*.mlp.*"}, .learning_rate_scale = 0}}});
  trainer.Step({{"ids", Array("[1]", DataType::kInt64)}});
  EXPECT_TRUE(Identical(graph.Get("onnx::MatMul_1").value(), before));
  EXPECT_FALSE(IsClose(graph.Get("onnx::MatMul_2").value(), "[[0, 1], [5, 2]]"));
}

TEST_F(ModulePathsTest, ComeFromTheDefaultExportersMetadata) {
  Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] val_0 = {1, 2, 3, 4},
            float[2] "fc.bias" = {1, 2}, float[2] add = {3, 4}> {
          p = MatMul(x, val_0)
          linear = Add(p, "fc.bias")
          y = Mul(linear, add)
      })",
      {.kinds = {{"fc.weight", "PARAMETER"}, {"fc.bias", "PARAMETER"}, {"norm.gain", "PARAMETER"}},
       .folded_from = {{"val_0", "['fc.weight']"}, {"add", "['norm.gain']"}},
       .calls = {{"p", {"fc", "%x, %fc_weight, %fc_bias"}},
                 {"linear", {"fc", "%x, %fc_weight, %fc_bias"}},
                 {"y", {"norm", "%linear, %add"}}}}));
  EXPECT_THAT(PathsOf(graph.TrainableVariables()),
              ElementsAre("fc.weight", "fc.bias", "norm.gain"));
  EXPECT_EQ(graph.Get("fc").name(), "linear");

  // The exporter has added 1 to the gain, which the parameter itself cannot replace.
  const NamedArrays state = {{"fc.weight", Array("[[1, 2], [0, 1]]")},
                             {"fc.bias", Array("[0, 0]")},
                             {"norm.gain", Array("[0, 0]")}};
  EXPECT_REFUSED(SetWeights(graph, state), kNotFound, "computed from parameters: norm.gain");
  EXPECT_THAT(SetWeights(graph, state, {.partial = true}).missing, ElementsAre("add"));
  EXPECT_TRUE(IsClose(graph.Get("val_0").value(), "[[1, 0], [2, 1]]"));
}

TEST_F(ModulePathsTest, LoadAModulesStateTransposedWhereTheExporterTransposed) {
  Graph graph = TorchScriptModel();
  NamedArrays state = State();
  state["out.weight"] = state.at("emb.weight");
  state["pooler.dense.weight"] = Array("[1]");
  EXPECT_THAT(SetWeights(graph, state).unexpected, ElementsAre("pooler.dense.weight"));
  EXPECT_TRUE(IsClose(OutputOf(graph), "[[3, 20, 23]]"));
  SetWeights(graph, GetWeights(graph));
  EXPECT_TRUE(IsClose(OutputOf(graph), "[[3, 20, 23]]"));
}

TEST_F(ModulePathsTest, RefuseTheStateOfAnotherModel) {
  Graph graph = TorchScriptModel();
  const NDArray before = OutputOf(graph);
  const auto with = [](const char* name, const char* value) {
    NamedArrays state = State();
    state.insert_or_assign(name, Array(value));
    return state;
  };
  EXPECT_REFUSED(SetWeights(graph, with("model.towers.text.mlp.1.weight", "[1]")), kNotFound,
                 "1 unexpected: model.towers.text.mlp.1.weight");
  EXPECT_REFUSED(SetWeights(graph, with("ln.bias", "[1, 1]")), kNotFound, "unexpected: ln.bias");
  EXPECT_REFUSED(SetWeights(graph, with("out.weight", "[[1, 0], [0, 1], [1, 2]]")), kShapeMismatch,
                 "out.weight is tied");
  EXPECT_REFUSED(SetWeights(graph, with("model.towers.text.proj.weight", "[[1, 2]]")),
                 kShapeMismatch, "proj.weight is [2, 2] transposed");
  EXPECT_REFUSED(SetWeights(graph, with("temperature", "2")), kNotFound, "unexpected: temperature");
  EXPECT_REFUSED(SetWeights(graph, with("model.towers.text.act.mean", "[1, 2]")), kNotFound,
                 "unexpected: model.towers.text.act.mean");
  EXPECT_TRUE(Identical(OutputOf(graph), before));

  // An exporter merges a fresh norm with an equal one on the same input.
  EXPECT_NO_THROW(SetWeights(graph, with("other_norm.weight", "[1, 2]")));
  ASSERT_TRUE(IsClose(graph.Get("ln_1.weight").value(), "[1, 1]"));
  EXPECT_REFUSED(SetWeights(graph, with("other_norm.weight", "[1, 2]")), kNotFound, "other_norm");
}

TEST_F(ModulePathsTest, LoadShardsWithAPrefixFromHuggingFacesCache) {
  namespace fs = std::filesystem;
  fs::create_directories(Path("blobs"));
  fs::create_directories(Path("snapshots/main"));
  std::string entries;
  int count = 0;
  for (const auto& [name, array] : State()) {
    const std::string shard = std::to_string(count++) + ".safetensors";
    SaveArrays({{"bert." + name, array}}, Path("blobs") / shard);
    fs::create_symlink("../../blobs/" + shard, Path("snapshots/main") / shard);
    entries += (entries.empty() ? "\"bert." : ", \"bert.") + name + "\": \"" + shard + '"';
  }
  const fs::path index = Path("snapshots/main/model.safetensors.index.json");
  Write("blobs/index", R"({"metadata": {"total_size": 1}, "weight_map": {)" + entries + "}}");
  fs::create_symlink("../../blobs/index", index);
  Graph graph = TorchScriptModel();
  EXPECT_EQ(LoadWeights(graph, Path("snapshots/main")).loaded.size(), 6);
  EXPECT_TRUE(IsClose(OutputOf(graph), "[[3, 20, 23]]"));

  Write("blobs/index", R"({"weight_map": {"a": "../../blobs/0.safetensors"}})");
  EXPECT_REFUSED(LoadArrays(index), kCorruptData, "leads out of the model's folder");
  Write("blobs/index", R"({"weight_map": {"a": "0.safetensors"}})");
  EXPECT_REFUSED(LoadArrays(index), kNotFound, "lacks \"a\"");
  Write("blobs/index", R"({"weight_map": {"a": )");
  EXPECT_REFUSED(LoadArrays(index), kCorruptData, "not valid JSON");
}

TEST_F(ModulePathsTest, LoadARecurrentLayerInOnnxsOrderOfGates) {
  Graph graph = Deserialize(OnnxBytes(R"(g (float[t, 1, 1] x) => (float[t, 1, 1, 1] y) <
      float[1, 4, 1] "onnx::LSTM_1" = {1, 2, 3, 4}, float[1, 4, 1] "onnx::LSTM_2" = {5, 6, 7, 8},
      float[1, 8] "onnx::LSTM_3" = {1, 2, 3, 4, 5, 6, 7, 8}> {
    ["/rnn/LSTM"] y = LSTM<hidden_size = 1>(x, "onnx::LSTM_1", "onnx::LSTM_2", "onnx::LSTM_3")
  })",
                                      20, "pytorch"));
  SetWeights(graph, {{"rnn.weight_ih_l0", Array("[[1], [2], [3], [4]]")},
                     {"rnn.weight_hh_l0", Array("[[5], [6], [7], [8]]")},
                     {"rnn.bias_ih_l0", Array("[1, 2, 3, 4]")},
                     {"rnn.bias_hh_l0", Array("[5, 6, 7, 8]")}});
  EXPECT_TRUE(IsClose(graph.Get("rnn.weight_hh_l0").value(), "[[[5], [8], [6], [7]]]"));
  EXPECT_TRUE(IsClose(graph.Get("onnx::LSTM_3").value(), "[[1, 4, 2, 3, 5, 8, 6, 7]]"));
}

TEST_F(ModulePathsTest, DoNotLoadAConvolutionThatHasTakenInABatchNorm) {
  Graph graph = Deserialize(OnnxBytes(R"(g (float[n, 1, 3] x) => (float[n, 2, 3] y) <
      float[2, 1, 1] "onnx::Conv_1" = {1, 2}, float[2] "onnx::Conv_2" = {3, 4}> {
    ["/conv/Conv"] y = Conv(x, "onnx::Conv_1", "onnx::Conv_2")
  })",
                                      20, "pytorch"));
  EXPECT_THAT(PathsOf(graph.Match("conv.*")), UnorderedElementsAre("conv.weight", "conv.bias"));
  EXPECT_REFUSED(SetWeights(graph, {{"conv.weight", Array("[[[1]], [[1]]]")},
                                    {"bn.running_var", Array("[1, 1]")}}),
                 kNotFound, "do_constant_folding=False");
}

}  // namespace
}  // namespace cotangent
