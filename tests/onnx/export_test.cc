#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::Not;

class OnnxExportTest : public FileFixture {
 protected:
  Graph RoundTrip(const SaveOnnxOptions& options = {}) const {
    SaveOnnx(graph, path, options);
    EXPECT_EQ(OnnxObjection(path), "");
    return Load(path);
  }

  const std::filesystem::path path = Path("model.onnx");
  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 2});
  SDVariable target = graph.Placeholder("target", DataType::kFloat32, {"batch", 1});
  SDVariable w = graph.Variable("dense/w", Array("[[3], [4]]"));
  SDVariable y = MatMul(x, w).Rename("y");
  SDVariable loss = Sum(Square(y - target)).Rename("loss");
  Feeds feeds = {{"x", Array("[[1, 2]]")}, {"target", Array("[[10]]")}};
};

TEST_F(OnnxExportTest, KeepsNamesSymbolsAndTrainedWeights) {
  Trainer(graph, loss, Sgd{.learning_rate = 0.1}).Step(feeds);
  const Graph loaded = RoundTrip({.outputs = {y}});
  EXPECT_FALSE(loaded.Has("target"));
  EXPECT_EQ(loaded.Get("y").shape(), (Dims{"batch", 1}));
  EXPECT_TRUE(loaded.Get("dense/w").trainable());
  EXPECT_TRUE(IsClose(loaded.Get("dense/w").value(), "[[2.8], [3.6]]"));
}

TEST_F(OnnxExportTest, GradientsOfAnyOrderAreOutputsLikeOthers) {
  const SDVariable slope = Gradient(loss, w).Rename("slope");
  const SDVariable curvature = Gradient(slope, w).Rename("curvature");
  const Graph loaded = RoundTrip({.outputs = {slope, curvature}});
  const NamedArrays results = Session(loaded).Run(feeds);
  EXPECT_TRUE(IsClose(results.at("slope"), "[[2], [4]]"));
  EXPECT_TRUE(IsClose(results.at("curvature"), "[[6], [12]]"));
}

TEST_F(OnnxExportTest, AnInputOrAWeightMayBeAnOutput) {
  const NamedArrays results =
      Session(RoundTrip({.outputs = {x, w, x}})).Run({{"x", feeds.at("x")}});
  EXPECT_TRUE(IsClose(results.at("x"), "[[1, 2]]"));
  EXPECT_TRUE(IsClose(results.at("dense/w"), "[[3], [4]]"));
}

TEST_F(OnnxExportTest, LayersBecomeTheOpsThatRuntimesAreTunedFor) {
  const SDVariable images = graph.Placeholder("images", DataType::kFloat32, {"batch", 1, 4, 4});
  const SDVariable filters = graph.Variable("filters", NDArray::Ones({2, 1, 3, 3}));
  const SDVariable pooled = MaxPool(Relu(Conv2d(images, filters)), {2});
  RoundTrip({.outputs = {Softmax(Dropout(Flatten(pooled), 0.5))}});
  EXPECT_THAT(OnnxOpsOf(path), IsSupersetOf({"Conv", "Relu", "MaxPool", "Softmax"}));
  EXPECT_THAT(OnnxOpsOf(path), Not(Contains(testing::StartsWith("Random"))));
}

TEST_F(OnnxExportTest, AResizeByScalesKeepsItsPixelsAtAnySize) {
  const SDVariable line = graph.Placeholder("line", DataType::kFloat32, {"n"});
  const SDVariable image = graph.Placeholder("image", DataType::kFloat32, {"h", "w"});
  const SDVariable corners =
      Resize(line, {line.dim(0) / 2},
             {.axes = {0}, .coordinates = ResizeCoordinates::kAlignCorners, .scales = {{1, 2}}});
  const Dim& height = image.dim(0);
  const auto rounded = [&](const Dim& size) { return ((2 * size) + height) / (2 * height); };
  const SDVariable halved = Resize(image, {rounded(height), rounded(image.dim(1))},
                                   {.axes = {0, 1}, .scales = {{1, height}, {1, height}}});
  const Graph loaded = RoundTrip({.outputs = {corners.Rename("corners"), halved.Rename("halved")}});
  const NamedArrays results =
      Session(loaded).Run({{"line", Array("[0, 1, 2, 3, 4, 5, 6]")},
                           {"image", Array("[[0, 1, 2, 3, 4], [0, 1, 2, 3, 4]]")}});
  EXPECT_TRUE(IsClose(results.at("corners"), "[0, 2.4, 4.8]"));
  EXPECT_TRUE(IsClose(results.at("halved"), "[[0.5, 2.5, 4]]"));
}

TEST_F(OnnxExportTest, LargeArraysGoToASecondFile) {
  const NDArray table = NDArray::RandomNormal({2, 300}, /*seed=*/1);
  const SDVariable wide =
      MatMul(x, graph.Variable("a", table)) + MatMul(x, graph.Variable("b", table));
  const Graph loaded = RoundTrip({.outputs = {wide, y}, .max_inline_bytes = 1000});
  EXPECT_LT(file_size(path), 1000);
  EXPECT_TRUE(exists(Path("model.onnx.data")));
  EXPECT_TRUE(Identical(loaded.Get("a").value(), table));
  EXPECT_TRUE(Identical(loaded.Get("b").value(), table));
}

TEST_F(OnnxExportTest, TheOldModelAndItsDataStayWhicheverWriteFails) {
  const SDVariable table = graph.Variable("table", NDArray::Full({2, 512}, 1));
  // With these, the model is larger than its data, so that either file can be the one that fails.
  SDVariable result = MatMul(x, table);
  for (int i = 0; i < 200; ++i) result = Tanh(result);
  const SaveOnnxOptions options = {.outputs = {result}, .max_inline_bytes = 1000};
  SaveOnnx(graph, path, options);
  const auto model_bytes = static_cast<rlim_t>(file_size(path));
  ASSERT_GT(model_bytes, 4096);
  const auto files = [&] {
    return std::distance(std::filesystem::directory_iterator(folder()), {});
  };

  table.SetValue(NDArray::Full({2, 512}, 2));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const rlim_t bytes : {rlim_t{100}, rlim_t{4095}, rlim_t{4096}, model_bytes - 1}) {
    const rlimit small = {bytes, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const std::string refusal = Refusal([&] { SaveOnnx(graph, path, options); });
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_THAT(refusal, testing::HasSubstr("cannot write it")) << bytes;
    EXPECT_TRUE(Identical(Load(path).Get("table").value(), NDArray::Full({2, 512}, 1))) << bytes;
    EXPECT_EQ(files(), 2) << bytes;
  }
  std::signal(SIGXFSZ, handler);

  EXPECT_TRUE(Identical(RoundTrip(options).Get("table").value(), table.value()));
  EXPECT_TRUE(exists(Path("model.onnx.data")));
  EXPECT_EQ(files(), 2);
}

TEST_F(OnnxExportTest, BranchesComeBackUpTo64Deep) {
  const SDVariable flag = graph.Placeholder("flag", DataType::kBool, {});
  const std::function<std::vector<SDVariable>(int)> nest = [&](int left) {
    if (left == 0) return std::vector{-x};
    return Cond(flag, [&] { return nest(left - 1); }, [&] { return std::vector{x}; });
  };
  SaveOnnx(graph, path, {.outputs = {nest(64)[0].Rename("deep")}});
  const Feeds taken = {{"flag", NDArray::Scalar(true)}, {"x", feeds.at("x")}};
  EXPECT_TRUE(IsClose(Session(Load(path)).Run(taken).at("deep"), "[[-1, -2]]"));
  SaveOnnx(graph, path, {.outputs = nest(65)});
  EXPECT_REFUSED(Load(path), kLimitExceeded, "nest more than 64 deep");
}

TEST_F(OnnxExportTest, OneErrorCountsWhatCannotBeExpressedAndTheOldFileStays) {
  Write("model.onnx", "old");
  const SDVariable a = graph.Placeholder("a", DataType::kFloat32, {2, 2});
  const SDVariable factors = Cholesky(a) + Cholesky(a * 2);
  EXPECT_REFUSED(SaveOnnx(graph, path, {.outputs = {factors}}), kUnsupported, "cholesky (2)");
  EXPECT_REFUSED(SaveOnnx(Graph(), path), kInvalidArgument, "no outputs");
  EXPECT_EQ(Read(path), "old");
}

}  // namespace
}  // namespace cotangent
