// Values at the edges of ONNX's ops, which its own cases leave out.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

constexpr DataType kHalf = DataType::kFloat16;
constexpr Tolerance kHalfTolerance = {1e-3, 0};

NDArray Integers(const std::vector<int64_t>& values) {
  return NDArray::From({std::ssize(values)}, values);
}

Graph Imported(const std::string& text, int opset = 20) {
  return Deserialize(OnnxBytes(text, opset));
}

class OnnxValuesTest : public DeviceTest {
 protected:
  static NDArray Eval(const Graph& graph, const Feeds& feeds, const char* name = "y") {
    return Session(graph, options()).Eval(feeds, graph.Get(name));
  }

  // Resizes [0, 1, ..., size - 1]. The result must not depend on what is known before the run.
  static NDArray ResizedRamp(int64_t size, const std::string& scale, const std::string& attributes,
                             int opset = 19) {
    const std::string node =
        "{ y = Resize <" + attributes + "> (x, " + (opset < 11 ? "" : "r, ") + "s) }";
    const std::string stored = " => (float[?] y) <float[0] r = {}, float[1] s = {" + scale + "}> ";
    Feeds feeds = {{"x", NDArray::Arange(size).Cast(DataType::kFloat32)}};
    const NDArray fixed =
        Eval(Imported("g (float[" + std::to_string(size) + "] x)" + stored + node, opset), feeds);
    EXPECT_TRUE(Identical(Eval(Imported("g (float[n] x)" + stored + node, opset), feeds), fixed));
    feeds["s"] = Array("[" + scale + "]");
    const Graph fed =
        Imported("g (float[n] x, float[1] s) => (float[?] y) <float[0] r = {}> " + node, opset);
    EXPECT_TRUE(Identical(Eval(fed, feeds), fixed));
    return fixed;
  }
};

COTANGENT_ON_EACH_DEVICE(OnnxValuesTest);

TEST_P(OnnxValuesTest, ResizeScalesInFloat32) {
  const std::string floor =
      R"(coordinate_transformation_mode = "asymmetric", nearest_mode = "floor")";
  EXPECT_TRUE(IsClose(ResizedRamp(10, "0.7", floor), "[0, 1, 2, 4, 5, 7, 8]"));
  EXPECT_TRUE(IsClose(ResizedRamp(12, "0.33333334", floor), "[0, 3, 6, 9]"));
  EXPECT_EQ(ResizedRamp(20, "0.9", R"(mode = "linear")").size(), 18);
}

TEST_P(OnnxValuesTest, ResizeAlignsCornersAtTheRoundedSize) {
  EXPECT_TRUE(IsClose(
      ResizedRamp(9, "0.6", R"(mode = "linear", coordinate_transformation_mode = "align_corners")"),
      "[0, 2, 4, 6, 8]"));
}

TEST_P(OnnxValuesTest, ResizeCopiesAnImageWhoseShapeStays) {
  EXPECT_TRUE(IsClose(ResizedRamp(4, "1.2", R"(mode = "linear")"), "[0, 1, 2, 3]"));
}

TEST_P(OnnxValuesTest, ResizeFollowsOldOpsets) {
  EXPECT_TRUE(IsClose(ResizedRamp(4, "0.6", R"(mode = "nearest")", 10), "[0, 2]"));
  EXPECT_TRUE(IsClose(ResizedRamp(2, "1.5", R"(mode = "nearest")", 10), "[0, 0, 1]"));
  const std::string shifted = R"(coordinate_transformation_mode = "tf_half_pixel_for_nn")";
  EXPECT_TRUE(
      IsClose(ResizedRamp(6, "0.5", shifted + R"(, nearest_mode = "floor")", 11), "[1, 3, 5]"));
}

TEST_P(OnnxValuesTest, ResizeKeepsTheAspectRatioByOneScale) {
  const Graph graph = Imported(R"(
      g (float[2, 5] x) => (float[1, 3] y) <int64[2] sizes = {1, 9}> {
        y = Resize <mode = "linear", keep_aspect_ratio_policy = "not_larger"> (x, "", "", sizes)
      })");
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[[0, 1, 2, 3, 4], [0, 1, 2, 3, 4]]")}}),
                      "[[0.5, 2.5, 4]]"));
}

TEST_P(OnnxValuesTest, ACropFollowsItsRoundingMode) {
  const Graph graph = Imported(R"(
      g (int32[6] x) => (int32[4] y) <float[2] box = {0.1, 1.3}, int64[1] sizes = {4}> {
        y = Resize <coordinate_transformation_mode = "tf_crop_and_resize", nearest_mode = "ceil",
                    extrapolation_value = 9.0> (x, box, "", sizes)
      })");
  EXPECT_TRUE(
      IsClose(Eval(graph, {{"x", Array("[0, 1, 2, 3, 4, 5]", DataType::kInt32)}}), "[1, 3, 5, 9]"));
}

TEST_P(OnnxValuesTest, AGridPointFarAwayReadsTheBorder) {
  const Graph graph = Imported(R"(
      g (float[1, 1, 2, 2] x, float[1, 1, 2, 2] p) => (float[1, 1, 1, 2] y) {
        y = GridSample <padding_mode = "border"> (x, p)
      })");
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[[[[1, 2], [3, 4]]]]")},
                                   {"p", Array("[[[[3e8, -3e8], [-1e30, 1e30]]]]")}}),
                      "[[[[2, 3]]]]"));
}

TEST_P(OnnxValuesTest, HalfPrecisionCoordinatesAreComputedInFloat32) {
  const Graph graph = Imported(R"(
      g (float16[1, 1, 1, 4096] x, float16[1, 1, 1, 2] p, float16[1, 4] box, int64[1] example)
          => (float16[1, 1, 1, 1] y) {
        y = GridSample(x, p)
        pooled = RoiAlign <sampling_ratio = 1> (x, box, example)
      })");
  // The odd pixels are 1. The point is at 3071.5, and the box's centre at 3000.5.
  const NDArray stripes =
      Array("[0, 1]", kHalf).BroadcastTo({2048, 2}).Dup().Reshape({1, 1, 1, 4096});
  const Feeds feeds = {{"x", stripes},
                       {"p", Array("[[[[0.5, 0]]]]", kHalf)},
                       {"box", Array("[[3000, 0, 3002, 1]]", kHalf)},
                       {"example", Integers({0})}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds), "[[[[0.5]]]]"));
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "pooled"), "[[[[0.5]]]]"));
}

TEST_P(OnnxValuesTest, APointOutsideAnImageDoesNotSeeItsEdge) {
  const Feeds feeds = {{"x", Array("[[[[inf, nan], [3, 4]]]]")},
                       {"p", Array("[[[[-5, -5], [5, -5]]]]")}};
  for (const std::string mode : {"nearest", "linear", "cubic"}) {
    const Graph graph = Imported(
        "g (float[1, 1, 2, 2] x, float[1, 1, 2, 2] p) => (float[1, 1, 1, 2] y) {"
        "y = GridSample <mode = \"" +
        mode + "\"> (x, p) }");
    EXPECT_TRUE(IsClose(Eval(graph, feeds), "[[[[0, 0]]]]")) << mode;
  }
}

TEST_P(OnnxValuesTest, EachBoxOfRoiAlignCostsAndSpoilsOnlyItself) {
  const Graph graph = Imported(R"(
      g (float[1, 1, 4, 4] x, float[n, 4] boxes, int64[n] examples) => (float[n, 1, 1, 1] y) {
        y = RoiAlign(x, boxes, examples)
      })");
  const auto pooled = [&](const NDArray& boxes, const NDArray& examples) {
    return Eval(
               graph,
               {{"x", NDArray::Full({1, 1, 4, 4}, 4e12)}, {"boxes", boxes}, {"examples", examples}})
        .Reshape({boxes.shape()[0]});
  };
  // Of the third box's 10^12 samples, 5 by 5 lie on the image or within a pixel of it.
  const NDArray boxes = Array("[[0, 0, 3, 3], [0, 0, nan, 3], [0, 0, 1e6, 1e6], [0, 0, inf, 3]]");
  const ScopedRunLimits limits({.memory_bytes = 1 << 20});
  EXPECT_TRUE(IsClose(pooled(boxes, Integers({0, 0, 0, 0})), "[4e12, nan, 100, 0]"));
  EXPECT_EQ(pooled(NDArray::Zeros({0, 4}), NDArray::Zeros({0}, DataType::kInt64)).size(), 0);
  for (const int64_t example : {-1, 1})
    EXPECT_REFUSED(pooled(Array("[[0, 0, 3, 3]]"), Integers({example})), kOutOfRange,
                   "batch index");
}

TEST_P(OnnxValuesTest, HalfPrecisionSumsAreRoundedOnce) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Sum(x, x, less)", "[[20000, 20000]]"},
      {"Mean(x, x)", "[[40000, 40000]]"},
      {"ReduceLogSum(x)", "[[11.29]]"},
      {"Gemm <transB = 1, alpha = 1e-6> (x, x)", "[[3200]]"},
      {R"(Einsum <equation = "ij,ij,ik->ik"> (x, ones, small))", "[[80]]"},
  };
  const Feeds feeds = {{"x", Array("[[40000, 40000]]", kHalf)},
                       {"less", Array("-60000", kHalf)},
                       {"ones", Array("[[1, 1]]", kHalf)},
                       {"small", Array("[[0.001]]", kHalf)}};
  for (const auto& [node, expected] : cases) {
    const NDArray y = Eval(Imported("g (float16[1, 2] x, float16 less, float16[1, 2] ones, "
                                    "float16[1, 1] small) => (float16[?, ?] y) { y = " +
                                    node + " }"),
                           feeds);
    EXPECT_EQ(y.dtype(), kHalf) << node;
    EXPECT_TRUE(IsClose(y, expected, kHalfTolerance)) << node;
  }
}

TEST_P(OnnxValuesTest, AHalfPrecisionBatchNormKeepsItsFloat32Statistics) {
  const Graph graph = Imported(R"(
      g (float16[2, 1] x) => (float16[2, 1] y)
      <float[1] one = {1}, float[1] zero = {0}, float[1] variance = {1e6}> {
        y = BatchNormalization(x, one, zero, zero, variance)
        z, mean, moved = BatchNormalization <training_mode = 1> (x, one, zero, zero, variance)
      })");
  const Feeds feeds = {{"x", Array("[[2000], [-2000]]", kHalf)}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds), "[[2], [-2]]"));
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "moved"), "[1.3e6]"));
}

TEST_P(OnnxValuesTest, AnExponentKeepsItsParity) {
  const auto power = [](const std::string& type, DataType dtype, int64_t exponent) {
    return Eval(
        Imported("g (" + type + "[1] x, int64[1] n) => (" + type + "[1] y) { y = Pow(x, n) }"),
        {{"x", Array("[-1]", dtype)}, {"n", Integers({exponent})}});
  };
  EXPECT_TRUE(IsClose(power("float16", kHalf, 4097), "[-1]"));
  EXPECT_TRUE(IsClose(power("float", DataType::kFloat32, (1 << 24) + 1), "[-1]"));
}

TEST_P(OnnxValuesTest, NormsWithALargeMeanDoNotCancel) {
  const Graph graph = Imported(R"(
      g (float[1, 2, 1, 3] x) => (float[1, 2, 1, 3] y) <float[2] one = {1, 1}, float[2] zero = {0, 0}> {
        y = MeanVarianceNormalization(x)
        grouped = GroupNormalization <num_groups = 2, epsilon = 0.0> (x, one, zero)
      })",
                               18);
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[[[[19999, 20000, 20001]], [[0.1, 0.1, 0.1]]]]")}}),
                      "[[[[-1.224745, 0, 1.224745]], [[0, 0, 0]]]]"));
  EXPECT_TRUE(
      IsClose(Eval(graph, {{"x", Array("[[[[19999, 20000, 20001]], [[3, 2, 1]]]]")}}, "grouped"),
              "[[[[-1.224745, 0, 1.224745]], [[1.224745, 0, -1.224745]]]]"));
}

TEST_P(OnnxValuesTest, ALayerNormsScaleAndBiasBroadcast) {
  const Graph graph = Imported(R"(
      g (float[1, 2, 2] x) => (float[1, 2, 2] y) <float[2] scale = {1, 2}, float[1] bias = {10}> {
        y, mean, inverse = LayerNormalization <axis = 1, epsilon = 0.0> (x, scale, bias)
      })");
  const Feeds feeds = {{"x", Array("[[[1, 1], [5, 5]]]")}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds), "[[[9, 8], [11, 12]]]"));
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "mean"), "[[[3]]]"));
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "inverse"), "[[[0.5]]]"));
}

TEST_P(OnnxValuesTest, AnAxisMayTurnOutToBeEmpty) {
  const Graph graph = Imported(R"(
      g (float[n, 1] x, int32[n] k, float[a, b] z) => (float[1] y) <int64[1] axes = {0}> {
        y = ReduceMax <keepdims = 0> (x, axes)
        least = ReduceMin(k)
        shape = Shape(x)
        same = Reshape(z, shape)
      })");
  const Feeds feeds = {{"x", NDArray::Zeros({0, 1})},
                       {"k", NDArray::Zeros({0}, DataType::kInt32)},
                       {"z", NDArray::Zeros({3, 1})}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds), "[-inf]"));
  EXPECT_EQ(Eval(graph, feeds, "least").Item<int32_t>(), INT32_MAX);
  EXPECT_EQ(Eval(graph, feeds, "same").shape(), (Shape{3, 1}));
}

TEST_P(OnnxValuesTest, ASlicesFedBoundsMayBeTheExtremesOfInt64) {
  const Graph graph = Imported(R"(
      g (float[n] x, int64[1] start, int64[1] end, int64[1] step) => (float[?] y) {
        y = Slice(x, start, end, "", step)
      })");
  const auto sliced = [&](int64_t start, int64_t end, int64_t step) {
    return Eval(graph, {{"x", Array("[1, 2, 3]")},
                        {"start", Integers({start})},
                        {"end", Integers({end})},
                        {"step", Integers({step})}});
  };
  EXPECT_TRUE(IsClose(sliced(INT64_MIN, INT64_MAX, 2), "[1, 3]"));
  EXPECT_TRUE(IsClose(sliced(INT64_MAX, INT64_MIN, -1), "[3, 2, 1]"));
  EXPECT_TRUE(IsClose(sliced(1, INT64_MAX, INT64_MAX), "[2]"));
  EXPECT_TRUE(IsClose(sliced(-9, INT64_MIN, -1), "[1]"));
}

TEST_P(OnnxValuesTest, AWhileLoopHasTheLargestIntegerForItsLimit) {
  const Graph graph = Imported(R"(
      g (float x) => (float y) <int64 limit = {9223372036854775807}, bool start = {1}, float end = {50}> {
        y, all = Loop(limit, start, x) <
          body = b (int64 i, bool go, float s) => (bool more, float next, float each) {
            next = Mul(s, s)
            each = Identity(s)
            more = Less(next, end)
          }>
      })");
  const Feeds feeds = {{"x", Array("3")}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "all"), "[3, 9]"));
  Gradient(graph.Get("y"), graph.Get("x")).Rename("slope");
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "slope"), "108"));
}

TEST_P(OnnxValuesTest, NodesMayComeInAnyOrder) {
  const Graph graph = Imported(R"(
      g (bool c, float x) => (float y) {
        y = If(c) <
          then_branch = t () => (float b) { b = Neg(a) a = Add(h, x) },
          else_branch = e () => (float d) { d = Identity(x) }>
        h = local.fourfold(x)
      }
      <domain: "local", opset_import: ["": 20]>
      fourfold (p) => (r) { r = Add(q, q) q = Add(p, p) })");
  EXPECT_TRUE(IsClose(Eval(graph, {{"c", NDArray::Scalar(true)}, {"x", Array("2")}}), "-10"));
}

TEST_P(OnnxValuesTest, AnInitializerThatIsAnInputIsADefaultForOneRun) {
  const Graph graph = Imported(R"(
      g (float[1, 2] x, float[2, 2] w = {1, 0, 0, 1}) => (float[1, 2] y) <float[2] b = {0, 0}> {
        y = Gemm(x, w, b)
      })");
  const Session session(graph, options());
  const auto run = [&](Feeds feeds) {
    feeds["x"] = Array("[[1, 2]]");
    return session.Eval(feeds, graph.Get("y"));
  };
  EXPECT_TRUE(IsClose(run({}), "[[1, 2]]"));
  EXPECT_TRUE(IsClose(run({{"w", Array("[[0, 1], [1, 0]]")}}), "[[2, 1]]"));
  graph.Get("b").SetValue(Array("[10, 10]"));
  EXPECT_TRUE(IsClose(run({{"w", Array("[[2, 0], [0, 2]]")}}), "[[12, 14]]"));
  EXPECT_TRUE(IsClose(run({}), "[[11, 12]]"));
  EXPECT_REFUSED(run({{"w", Array("[1, 2]")}}), kShapeMismatch, R"("w" is float32[2, 2])");
  EXPECT_REFUSED(run({{"b", Array("[1, 2]")}}), kInvalidArgument, "only placeholders");
}

TEST_P(OnnxValuesTest, ADefaultMaySetASize) {
  const Graph graph = Imported(R"(
      g (float[4] x, int64[2] shape = {2, 2}) => (float[?, ?] y) { y = Reshape(x, shape) })");
  const NDArray x = NDArray::Zeros({4});
  EXPECT_EQ(Eval(graph, {{"x", x}}).shape(), (Shape{2, 2}));
  EXPECT_EQ(Eval(graph, {{"x", x}, {"shape", Integers({1, 4})}}).shape(), (Shape{1, 4}));
}

using OnnxDefaultsTest = FileFixture;

TEST_F(OnnxDefaultsTest, CanBeFedAfterASaveAndInTraining) {
  Graph graph = Imported(R"(
      g (float[1, 1] x, float scale = {2}, float[1, 1] w = {1}) => (float[1, 1] y) {
        h = MatMul(x, w)
        y = Mul(h, scale)
      })");
  const Feeds feeds = {{"x", Array("[[1]]")}, {"scale", Array("5")}};
  SaveOnnx(graph, Path("model.onnx"));
  EXPECT_EQ(OnnxObjection(Path("model.onnx")), "");
  EXPECT_TRUE(IsClose(Session(Load(Path("model.onnx"))).Run(feeds).at("y"), "[[5]]"));
  EXPECT_TRUE(IsClose(Session(Deserialize(Serialize(graph))).Run(feeds).at("y"), "[[5]]"));

  Trainer trainer(graph, Sum(graph.Get("y")), Sgd{.learning_rate = 1});
  trainer.Step(feeds);
  EXPECT_TRUE(IsClose(graph.Get("w").value(), "[[-4]]"));
  EXPECT_REFUSED(trainer.Step({{"x", Array("[[1]]")}, {"w", Array("[[3]]")}}), kInvalidArgument,
                 "Freeze it");
}

}  // namespace
}  // namespace cotangent
