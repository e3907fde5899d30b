// What an export keeps of the file that a model came from, and the modes of both.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

class RoundTripTest : public FileFixture {
 protected:
  // Through a .ctg file, as after training.
  Graph Exported(const Graph& graph) const {
    SaveOnnx(Deserialize(Serialize(graph)), Path("exported.onnx"));
    EXPECT_EQ(OnnxObjection(Path("exported.onnx")), "");
    return Load(Path("exported.onnx"));
  }
  std::vector<std::string> ExportedOps() const { return OnnxOpsOf(Path("exported.onnx")); }
};

Graph ExportedForTraining() {
  return Deserialize(OnnxBytes(R"(g (float[n, 1] x) => (float[n, 1] normal, float[n, 1] y) <
      float[1] scale = {2}, float[1] bias = {1}, float[1] mean = {1}, float[1] var = {4}> {
    normal, m, v = BatchNormalization<training_mode = 1, epsilon = 0.0, momentum = 0.5>(
        x, scale, bias, mean, var)
    rate = Constant<value = float {0.5}>()
    drops = Constant<value = bool {1}>()
    y = Dropout(normal, rate, drops)
  })"));
}

TEST_F(RoundTripTest, AModelExportedForTrainingRunsAsItsFileSaysUnlessItIsTold) {
  const Feeds feeds = {{"x", Array("[[3], [7]]")}};
  for (const bool saved : {false, true}) {
    const Graph graph =
        saved ? Deserialize(Serialize(ExportedForTraining())) : ExportedForTraining();
    const NamedArrays plain = Session(graph).Run(feeds);
    EXPECT_TRUE(IsClose(plain.at("normal"), "[[-1], [3]]"));
    EXPECT_THAT(plain.at("y").ToVector<float>(),
                ElementsAre(testing::AnyOf(0, -2), testing::AnyOf(0, 6)));
    EXPECT_TRUE(IsClose(Session(graph, {.training = false}).Run(feeds).at("y"), "[[3], [7]]"));
    EXPECT_TRUE(IsClose(Session(Exported(graph)).Run(feeds).at("y"), "[[3], [7]]"));
    EXPECT_THAT(ExportedOps(), Not(Contains("RandomUniform")));
  }
}

TEST_F(RoundTripTest, ItEvaluatesByItsRunningStatisticsAndSoRunsOnceItIsTrained) {
  Graph graph = ExportedForTraining();
  graph.SetLosses({Mean(graph.Get("y"))});
  const Feeds feeds = {{"x", Array("[[3], [7]]")}};
  EXPECT_DOUBLE_EQ(Evaluate(graph, ArrayData(feeds), {.batch_size = 1}).at("loss"), 5);

  Trainer(graph, graph.Losses().front(), Sgd{0}).Step(feeds);
  EXPECT_TRUE(IsClose(graph.Get("mean").value(), "[3]"));
  EXPECT_TRUE(IsClose(Session(graph).Run(feeds).at("y"), "[[1], [5]]"));
  EXPECT_TRUE(IsClose(Session(Exported(graph)).Run(feeds).at("y"), "[[1], [5]]"));

  graph.Freeze();
  graph.SetLosses({Mean(graph.Get("normal") * graph.Variable("gain", Array("[1]")))});
  EXPECT_DOUBLE_EQ(
      Trainer(graph, graph.Losses().front(), Sgd{0}).Step({{"x", Array("[[3], [3]]")}}), 1);
}

TEST_F(RoundTripTest, AnExportKeepsTheFilesInputsInTheirOrderAndItsMetadata) {
  Graph graph = Deserialize(OnnxBytes(R"(scorer (float[2] gain, float[n, 2] b, int64[n] unused,
      float[n, 2] a) => (float[n, 2] y) <float[2] gain = {1, 2}> {
    s = Sub(a, b)
    y = Mul(s, gain)
  })"));
  graph.metadata()["licence"] = "Apache-2.0\nwith \"notice\"";
  const SDVariable label = graph.Placeholder("label", DataType::kFloat32, {"n", 2});
  graph.SetLosses({MeanSquaredError(graph.Get("y"), label)});
  const Graph again = Exported(Exported(graph));
  EXPECT_THAT(OnnxInputsOf(Path("exported.onnx")), ElementsAre("gain", "b", "unused", "a"));
  EXPECT_EQ(again.metadata(), graph.metadata());
  EXPECT_THAT(Read(Path("exported.onnx")), testing::HasSubstr("scorer"));
}

TEST_F(RoundTripTest, AnOpOfManyNodesIsWrittenAsThatOp) {
  const Graph graph = Deserialize(OnnxBytes(R"(g (float[t, 1, 1] x, float[1, 1, 2, 2] image,
      float[1, 1, 2, 2] grid) => (float[2, 1, 1] last, float[1, 1, 1, 2] sampled) <
      float[2, 3, 1] w = {1, 2, 3, 4, 5, 6}, float[2, 3, 1] r = {1, 0, 1, 2, 0, 1}> {
    "", last = GRU<hidden_size = 1, direction = "bidirectional", linear_before_reset = 1,
        activations = ["Sigmoid", "Tanh", "Sigmoid", "Relu"]>(x, w, r)
    sampled = GridSample<mode = "bicubic", align_corners = 1>(image, grid)
  })",
                                            16));
  const Feeds feeds = {{"x", Array("[[[0.1]], [[-0.3]]]")},
                       {"image", Array("[[[[1, 2], [3, 5]]]]")},
                       {"grid", Array("[[[[0.1, 0.2], [-0.5, 0.7]]]]")}};
  const NamedArrays exported = Session(Exported(graph)).Run(feeds);
  EXPECT_THAT(ExportedOps(), testing::UnorderedElementsAre("GRU", "GridSample"));
  for (const auto& [name, value] : Session(graph).Run(feeds))
    EXPECT_TRUE(Identical(exported.at(name), value)) << name;
}

TEST_F(RoundTripTest, AnOpWhoseWeightHasAnAdapterIsWrittenAgainOnceThatIsMerged) {
  const Graph graph = Deserialize(OnnxBytes(R"(g (float[n, 2] x) => (float[n, 2] y) <
      float[2, 2] w = {1, 2, 3, 4}> { y = Einsum<equation = "ni,oi->no">(x, w) })"));
  const Graph adapted = WithLora(graph, {.rank = 1, .weights = {"w"}});
  adapted.Get("w/lora_A").SetValue(Array("[[1, 0]]"));
  adapted.Get("w/lora_B").SetValue(Array("[[10], [20]]"));
  const Feeds feeds = {{"x", Array("[[1, 1]]")}};
  EXPECT_TRUE(IsClose(Session(Exported(adapted)).Run(feeds).at("y"), "[[13, 27]]"));
  EXPECT_TRUE(IsClose(Session(Exported(MergeLora(adapted))).Run(feeds).at("y"), "[[13, 27]]"));
  EXPECT_THAT(ExportedOps(), ElementsAre("Einsum"));
}

TEST_F(RoundTripTest, ExternalDataLoadsFromHuggingFacesCacheAndFromNoOtherLink) {
  namespace fs = std::filesystem;
  Graph graph;
  graph.SetOutputs({Sum(graph.Variable("w", NDArray::Ones({1000}))).Rename("y")});
  for (const char* name : {"blobs", "snapshots/main/onnx", "other/blobs"})
    fs::create_directories(Path(name));
  SaveOnnx(graph, Path("blobs/model.onnx"), {.max_inline_bytes = 0});
  fs::rename(Path("blobs/model.onnx"), Path("blobs/a1"));
  fs::rename(Path("blobs/model.onnx.data"), Path("blobs/b2"));
  const fs::path model = Path("snapshots/main/onnx/model.onnx");
  const fs::path data = Path("snapshots/main/onnx/model.onnx.data");
  fs::create_symlink("../../../blobs/a1", model);
  fs::create_symlink("../../../blobs/b2", data);
  EXPECT_TRUE(IsClose(Session(Load(model)).Run({}).at("y"), "1000"));

  fs::copy_file(Path("blobs/b2"), Path("other/blobs/b2"));
  fs::remove(data);
  fs::create_symlink(Path("other/blobs/b2"), data);
  EXPECT_REFUSED(Load(model), kCorruptData, "leads out of the model's folder");

  fs::remove(data);
  fs::create_symlink("../../../blobs/b2", data);
  fs::remove(model);
  fs::copy_file(Path("blobs/a1"), model);
  EXPECT_REFUSED(Load(model), kCorruptData, "leads out of the model's folder");
}

}  // namespace
}  // namespace cotangent
