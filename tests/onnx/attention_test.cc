// Attention as ONNX files hold it: in the forms of PyTorch's exporters, as ONNX's own op, and as we
// export it.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

// The kernels that compute y, whose value must be that of the reference executor.
std::vector<std::string> KernelsFor(const std::string& body, int64_t key_heads, int opset = 20) {
  const Graph graph = Deserialize(OnnxBytes(
      "g (float[batch, 4, length, 8] q, float[batch, " + std::to_string(key_heads) +
          ", keys, 8] k, float[batch, " + std::to_string(key_heads) +
          ", keys, 8] v, bool[length, keys] mask) => (float[batch, 4, length, 8] y) {" + body + "}",
      opset));
  const Feeds feeds = {
      {"q", NDArray::RandomNormal({2, 4, 9, 8}, 1)},
      {"k", NDArray::RandomNormal({2, key_heads, 3, 8}, 2)},
      {"v", NDArray::RandomNormal({2, key_heads, 3, 8}, 3)},
      {"mask", NDArray::RandomUniform({9, 3}, 4, {0, 2}, DataType::kInt32).Cast(DataType::kBool)}};
  const SDVariable y = graph.Get("y");
  const ScopedUnrolling as_kernels(PlanOptions::Unrolling::kNever);
  NDArray actual;
  auto kernels = KernelsOf([&] { actual = Session(graph).Eval(feeds, y); });
  const NDArray expected = Session(graph, {.device = Device::kReference}).Eval(feeds, y);
  EXPECT_EQ(DescribeDifference(actual, expected, {1e-5, 1e-6}), std::nullopt);
  return kernels;
}

TEST(OnnxAttentionTest, AScaleFromTheShapeAndDropoutInTrainingMode) {
  EXPECT_THAT(KernelsFor(R"(
      shape = Shape(q)
      last = Constant <value = int64[1] {-1}> ()
      end = Constant <value = int64[1] {9223372036854775807}> ()
      width = Slice(shape, last, end)
      real_width = Cast <to = 1> (width)
      root = Sqrt(real_width)
      one = Constant <value = float[1] {1}> ()
      scale = Div(one, root)
      half_scale = Sqrt(scale)
      across = Transpose <perm = [0, 1, 3, 2]> (k)
      scaled_q = Mul(q, half_scale)
      scaled_k = Mul(across, half_scale)
      scores = MatMul(scaled_q, scaled_k)
      weights = Softmax <axis = -1> (scores)
      rate = Constant <value = float {0.25}> ()
      training = Constant <value = bool {1}> ()
      dropped, kept = Dropout(weights, rate, training)
      y = MatMul(dropped, v))",
                         4),
              ElementsAre(::testing::StartsWith("random_key"), "attention"));
}

TEST(OnnxAttentionTest, ABoolMaskAsABiasWithTheGuardAgainstNan) {
  EXPECT_THAT(KernelsFor(R"(
      zero = Constant <value = float {0}> ()
      hidden = Log(zero)
      bias = Where(mask, zero, hidden)
      across = Transpose <perm = [0, 1, 3, 2]> (k)
      scores = MatMul(q, across)
      masked = Add(scores, bias)
      weights = Softmax <axis = -1> (masked)
      undefined = IsNaN(weights)
      guarded = Where(undefined, zero, weights)
      y = MatMul(guarded, v))",
                         4),
              Contains("attention"));
}

TEST(OnnxAttentionTest, TheOpOfOpset23WithGroupedKeys) {
  for (const char* node : {"y = Attention(q, k, v)", "y = Attention <is_causal = 1> (q, k, v)",
                           "y = Attention <scale = 0.5> (q, k, v, mask)"}) {
    const std::vector<std::string> kernels = KernelsFor(node, 2, 23);
    EXPECT_THAT(kernels, Contains("attention")) << node;
    EXPECT_THAT(kernels, ::testing::Not(Contains("copy"))) << node;
  }
}

// That exporter stores numbers as initializers, and leaves no marks in a model without weights.
TEST(OnnxAttentionTest, TheNumbersOfPyTorchsDefaultExporterAreConstants) {
  const Graph graph = Deserialize(OnnxBytes(
      R"(g (float[3, 3] x) => (float[3, 3] y) <float[1] val_0 = {0.5}, float val_1 = {0}> {
           scaled = Mul(x, val_0)
           scores = MatMul(scaled, x)
           weights = Softmax(scores)
           undefined = IsNaN(weights)
           guarded = Where(undefined, val_1, weights)
           y = MatMul(guarded, x)
         })",
      20, "pytorch"));
  const Feeds feeds = {{"x", NDArray::Ones({3, 3})}};
  const ScopedUnrolling as_kernels(PlanOptions::Unrolling::kNever);
  EXPECT_THAT(KernelsOf([&] { Session(graph).Eval(feeds, graph.Get("y")); }),
              Contains("attention"));
}

using OnnxAttentionExportTest = FileFixture;

TEST_F(OnnxAttentionExportTest, GroupsAndASymbolicOffsetSurviveAndDropoutGoes) {
  Graph graph;
  const SDVariable q = graph.Placeholder("q", DataType::kFloat32, {4, "length", 8});
  const SDVariable k = graph.Placeholder("k", DataType::kFloat32, {2, "keys", 8});
  const SDVariable y =
      Attention(q, k, k, {.causal = true, .causal_offset = k.dim(1) - q.dim(1), .dropout = 0.5});
  graph.SetOutputs({y});
  SaveOnnx(graph, Path("m.onnx"));
  const Feeds feeds = {{"q", NDArray::RandomNormal({4, 3, 8}, 1)},
                       {"k", NDArray::RandomNormal({2, 7, 8}, 2)}};
  EXPECT_EQ(DescribeDifference(Session(Load(Path("m.onnx"))).Run(feeds).at(y.name()),
                               Session(graph).Eval(feeds, y), {1e-5, 1e-6}),
            std::nullopt);
}

}  // namespace
}  // namespace cotangent
