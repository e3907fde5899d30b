// ONNX's layers reach the CPU's fused kernels.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {
namespace {

// `nodes` compute y from these inputs.
void ExpectKernel(const std::string& kernel, const std::string& nodes) {
  SCOPED_TRACE(nodes);
  const Graph graph = Deserialize(
      OnnxBytes("g (float[n, 4, 3, 8] x, float[8] row, float[4] channel, float[n, 3, 4] cos, "
                "float[n, 3, 4] sin, int64[n, 3, 8] labels) => (y) {" +
                    nodes + "}",
                23));
  const Feeds feeds = {
      {"x", NDArray::RandomNormal({2, 4, 3, 8}, 1)},
      {"row", NDArray::RandomNormal({8}, 2)},
      {"channel", NDArray::RandomUniform({4}, 3)},
      {"cos", NDArray::RandomNormal({2, 3, 4}, 4)},
      {"sin", NDArray::RandomNormal({2, 3, 4}, 5)},
      {"labels", NDArray::RandomUniform({2, 3, 8}, 6, {0, 3.9}).Cast(DataType::kInt64)}};
  const SDVariable y = graph.Get("y");
  const ScopedUnrolling as_kernels(PlanOptions::Unrolling::kNever);
  NDArray actual;
  EXPECT_THAT(KernelsOf([&] { actual = Session(graph).Eval(feeds, y); }),
              testing::Contains(kernel));
  const NDArray expected = Session(graph, {.device = Device::kReference}).Eval(feeds, y);
  EXPECT_EQ(DescribeDifference(actual, expected, {1e-5, 1e-6}), std::nullopt);
}

TEST(OnnxFusedLayersTest, Norms) {
  ExpectKernel("layer_norm", "y = LayerNormalization (x, row)");
  ExpectKernel("rms_norm", "y = RMSNormalization (x, row)");
  ExpectKernel("instance_norm", "y = InstanceNormalization (x, channel, channel)");
  ExpectKernel("group_norm", "y = GroupNormalization <num_groups = 2> (x, channel, channel)");
}

// That exporter stores the numbers in the code as initializers, like the parameters.
TEST(OnnxFusedLayersTest, AnRmsNormFromPyTorchsDefaultExporter) {
  const Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (float[n, 2] x) => (float[n, 2] y)
         <float[2] weight = {1, 3}, float val_0 = {2}, float val_1 = {0.25}, int64[1] axes = {-1}> {
           squares = Pow(x, val_0)
           mean = ReduceMean(squares, axes)
           sum = Add(mean, val_1)
           root = Sqrt(sum)
           inverse = Reciprocal(root)
           normal = Mul(x, inverse)
           y = Mul(weight, normal)
         })",
      {.kinds = {{"weight", "PARAMETER"}},
       .calls = {{"squares", {"", "%x, 2"}},
                 {"mean", {"", "%squares, [-1], True"}},
                 {"sum", {"", "%mean, 0.25"}},
                 {"root", {"", "%sum"}},
                 {"inverse", {"", "%root"}},
                 {"normal", {"", "%x, %inverse"}},
                 {"y", {"", "%weight, %normal"}}}}));
  EXPECT_EQ(graph.Get("val_1").kind(), VariableKind::kConstant);
  const Feeds feeds = {{"x", NDArray::Ones({3, 2})}};
  const ScopedUnrolling as_kernels(PlanOptions::Unrolling::kNever);
  EXPECT_THAT(KernelsOf([&] { Session(graph).Eval(feeds, graph.Get("y")); }),
              testing::ElementsAre("rms_norm"));
}

TEST(OnnxFusedLayersTest, RotaryEmbeddings) {
  ExpectKernel("rotary_embedding", "y = RotaryEmbedding (x, cos, sin)");
  ExpectKernel("rotary_embedding", "y = RotaryEmbedding <interleaved = 1> (x, cos, sin)");
}

TEST(OnnxFusedLayersTest, CrossEntropies) {
  ExpectKernel("softmax_cross_entropy", "y = SoftmaxCrossEntropyLoss (x, labels)");
  ExpectKernel("softmax_cross_entropy",
               "y = SoftmaxCrossEntropyLoss <ignore_index = 1> (x, labels, channel)");
  ExpectKernel("softmax_cross_entropy",
               "p = LogSoftmax <axis = 1> (x) "
               "y = NegativeLogLikelihoodLoss <ignore_index = -100> (p, labels)");
}

}  // namespace
}  // namespace cotangent
